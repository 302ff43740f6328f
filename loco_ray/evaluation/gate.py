"""Whether a run is good enough to ship, by the limits in its config."""

from collections.abc import Iterator, Mapping
from typing import Any

from loco_ray.config.sections import GateConfig
from loco_ray.errors import InputError, suggest
from loco_ray.evaluation.across_forms import FORM_KEYS, worst_form_in_words
from loco_ray.evaluation.agreement import QUESTION_KEYS
from loco_ray.evaluation.collapse import LEAST_VARIED, varied_answers
from loco_ray.evaluation.metrics import SCORE_KEYS, Metrics, metric_value, named_predicate
from loco_ray.rules.rulebase import RuleBase

GATED_KEYS = (*SCORE_KEYS, *FORM_KEYS, *QUESTION_KEYS, "unrelated", "equiv", "label_mass")
_UNCORRECTED_KEYS = ("worst_form", *FORM_KEYS, "unrelated")
"""No corrector stands behind a chat, so these are the model's own at a corrected stage too."""


def check_metric_names(gate: GateConfig) -> None:
    for name in gate.at_least:
        if name not in GATED_KEYS and not named_predicate(name):
            known = f" Known: {', '.join(GATED_KEYS)}, and f1:PREDICATE, precision:PREDICATE or recall:PREDICATE."
            hint = known if ":" in name else suggest(name, GATED_KEYS) or known
            raise InputError(f"gate.at_least: unknown metric {name!r}.{hint}")


def check_predicate_names(gate: GateConfig, rule_base: RuleBase) -> None:
    for name in gate.at_least:
        if (predicate := named_predicate(name)) and not rule_base.find(predicate):
            hint = suggest(predicate, rule_base.predicates)
            raise InputError(f"gate.at_least: the predicate {predicate!r} is not in {rule_base.source}.{hint}")


def judge(gate: GateConfig, stages: Mapping[str, Metrics]) -> dict[str, Any]:
    """The gate's checks, and whether all passed.

    A metric that is undefined fails: a model that believes nothing has not shown that it is consistent.
    """
    model = next(stage for stage in ("tuned", "base", "hosted") if stage in stages)
    stage = gate.stage or model
    uncorrected = {key: value for key, value in stages[model].items() if key in _UNCORRECTED_KEYS}
    metrics = {"varied_answers": varied_answers(stages[stage]).as_share()} | uncorrected | stages[stage]
    checks = [_check(name, metric_value(metrics, name), "at least", limit) for name, limit in _floors(gate, metrics)]
    if gate.max_perplexity_rise is not None:
        rise = stages[model]["perplexity"] / stages["base"]["perplexity"] - 1
        checks.append(_check("perplexity_rise", rise, "at most", gate.max_perplexity_rise))
    forms = {key: metrics[key] for key in ("worst_form", *FORM_KEYS) if key in metrics}
    return {"passed": all(check["passed"] for check in checks), "stage": stage, "checks": checks, **forms}


def verdict(gate: Mapping[str, Any]) -> str:
    """The gate's outcome in one line, with the checks that decided it."""
    told = (
        f"{check['name']} is {'undefined' if check['value'] is None else format(check['value'], '.4f')} "
        f"({check['kind']} {check['limit']:g})"
        for check in gate["checks"]
        if check["passed"] == gate["passed"]
    )
    decided = f"The {gate['stage']} model {'passed' if gate['passed'] else 'failed'} the gate: {', '.join(told)}."
    return f"{decided} {worst_form_in_words(gate)}".rstrip()


def _floors(gate: GateConfig, metrics: Metrics) -> Iterator[tuple[str, float]]:
    if gate.min_f1 is not None:
        yield "f1", gate.min_f1
    if gate.min_consistency is not None:
        # Giving one answer to everything can keep every rule, but never a negation pair.
        asks_negations = metric_value(metrics, "neg") is not None
        if asks_negations:
            yield "neg", gate.min_consistency
        # A head, and a model with no facts to answer to, must show directly that their answers depend on the subject.
        if not asks_negations or not metrics.get("per_predicate", True):
            yield "varied_answers", LEAST_VARIED
        if metrics["rules"]["applicable"]:
            yield "rules", gate.min_consistency
    yield from gate.at_least.items()


def _check(name: str, value: float | None, kind: str, limit: float) -> dict[str, Any]:
    passed = value is not None and (value >= limit if kind == "at least" else value <= limit)
    return {"name": name, "value": value, "limit": limit, "kind": kind, "passed": passed}
