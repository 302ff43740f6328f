"""Where a model is wrong: its worst predicates, and those that it takes for each other."""

from typing import Any, NamedTuple

from loco_ray.evaluation.answers import Answers
from loco_ray.evaluation.factuality import Confusion, commonest_confusions
from loco_ray.evaluation.metrics import Metrics

_TOP = 10


class Mistakes(NamedTuple):
    stage: str
    scored: int
    """The predicates that have an F1."""
    worst: dict[str, dict[str, Any]]
    confusions: list[Confusion]


def mistakes(stage: str, metrics: Metrics, answers: Answers) -> Mistakes | None:
    """None where no answer is wrong."""
    scored = {name: each for name, each in metrics.get("per_predicate", {}).items() if each["f1"] is not None}
    imperfect = [name for name, each in scored.items() if each["f1"] < 1]
    if not imperfect:
        return None
    imperfect.sort(key=lambda name: (scored[name]["f1"], -scored[name]["fp"] - scored[name]["fn"], name))
    worst = {name: scored[name] for name in imperfect[:_TOP]}
    confusions = [] if "per_rule" in metrics else commonest_confusions(answers, _TOP)
    return Mistakes(stage, len(scored), worst, confusions)
