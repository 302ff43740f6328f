"""Whether a run is good enough to ship, by the limits in its config."""

from collections.abc import Iterator, Mapping
from typing import Any

from loco_ray.config.sections import GateConfig
from loco_ray.evaluation.metrics import CONSISTENCY_KEYS, F1_KEYS, Metrics
from loco_ray.evaluation.rates import value_of

GATED_KEYS = (*F1_KEYS, *CONSISTENCY_KEYS, "equiv", "label_mass")


def judge(gate: GateConfig, stages: Mapping[str, Metrics]) -> dict[str, Any]:
    """A metric that is undefined fails: a model that believes nothing has not shown that it is consistent."""
    model = "tuned" if "tuned" in stages else "base"
    stage = gate.stage or model
    checks = [
        _check(name, value_of(stages[stage].get(name)), "at least", limit)
        for name, limit in _floors(gate, stages[stage])
    ]
    if gate.max_perplexity_rise is not None:
        rise = stages[model]["perplexity"] / stages["base"]["perplexity"] - 1
        checks.append(_check("perplexity_rise", rise, "at most", gate.max_perplexity_rise))
    return {"passed": all(check["passed"] for check in checks), "stage": stage, "checks": checks}


def verdict(gate: Mapping[str, Any]) -> str:
    """In one line, with the checks that decided it."""
    told = (
        f"{check['name']} is {'undefined' if check['value'] is None else format(check['value'], '.4f')} "
        f"({check['kind']} {check['limit']:g})"
        for check in gate["checks"]
        if check["passed"] == gate["passed"]
    )
    return f"The {gate['stage']} model {'passed' if gate['passed'] else 'failed'} the gate: {', '.join(told)}."


def _floors(gate: GateConfig, metrics: Metrics) -> Iterator[tuple[str, float]]:
    if gate.min_f1 is not None:
        yield "f1", gate.min_f1
    if gate.min_consistency is not None:
        # Giving one answer to everything can keep every rule, but never a negation pair.
        yield "neg", gate.min_consistency
        if metrics["rules"]["applicable"]:
            yield "rules", gate.min_consistency
    yield from gate.at_least.items()


def _check(name: str, value: float | None, kind: str, limit: float) -> dict[str, Any]:
    passed = value is not None and (value >= limit if kind == "at least" else value <= limit)
    return {"name": name, "value": value, "limit": limit, "kind": kind, "passed": passed}
