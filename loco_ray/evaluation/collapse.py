"""Notices a model that is consistent only because it gives one answer."""

from collections.abc import Iterator

from loco_ray.evaluation.metrics import Metrics
from loco_ray.evaluation.rates import Rate

_NEARLY_ALL = 0.9
LEAST_VARIED = 0.1
"""The share of predicates with varied answers at which a model is taken to ignore the subject."""


def one_answer(metrics: Metrics) -> Iterator[str]:
    """What a stage does that makes its consistency empty, as the end of a sentence about it."""
    counts = metrics.get("f1_counts", {}).get("f1", {})
    total = sum(counts.values())
    for word, right, wrong, missed in (("yes", "tp", "fp", "fn"), ("no", "tn", "fn", "fp")) if total else ():
        given, deserved = (counts[right] + counts[wrong]) / total, (counts[right] + counts[missed]) / total
        # Where the facts are lopsided too, so are the right answers.
        if given >= _NEARLY_ALL and 1 - given < (1 - deserved) / 2:
            yield f"answers “{word}” to {given:.0%} of the statements, where that is right for {deserved:.0%}"
    for name, measured in metrics.get("problems", {}).items():
        if measured["collapsed"]:
            label, share = max(measured["predicted_shares"].items(), key=lambda entry: entry[1])
            right_for = measured["label_shares"].get(label, 0)
            yield f"answers “{label}” to {share:.0%} of the problems in {name}, where that is right for {right_for:.0%}"


def varied_answers(metrics: Metrics) -> Rate:
    """Of the predicates whose facts differ between subjects, those whose answers differ too."""
    return Rate.of(
        bool(counts["tp"] + counts["fp"] and counts["tn"] + counts["fn"])
        for counts in metrics.get("per_predicate", {}).values()
        if counts["tp"] + counts["fn"] and counts["tn"] + counts["fp"]
    )


def ignores_subject(metrics: Metrics) -> Iterator[str]:
    """As `one_answer`, for a stage that gives each predicate one answer, whoever is asked about."""
    varied = varied_answers(metrics)
    if varied.total and varied.count / varied.total <= LEAST_VARIED:
        yield (
            f"gives every subject the same answer on {varied.total - varied.count:,} of the {varied.total:,} "
            "predicates where subjects differ"
        )
