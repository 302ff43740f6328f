"""Notices a model that is consistent only because it gives one answer."""

from collections.abc import Iterator, Sequence

from loco_ray.evaluation.metrics import Metrics, with_truth
from loco_ray.records import Belief, Facts

_NEARLY_ALL = 0.9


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


def ignores_subject(facts: Facts, beliefs: Sequence[Belief]) -> Iterator[str]:
    """The same for a stage that gives each predicate one answer, whoever is asked about."""
    truths: dict[str, set[bool]] = {}
    answers: dict[str, set[bool]] = {}
    for belief, truth in with_truth(facts, beliefs):
        if not belief.abstained:
            truths.setdefault(belief.predicate, set()).add(truth)
            answers.setdefault(belief.predicate, set()).add(belief.believed)
    constant = [len(answers[name]) == 1 for name, seen in truths.items() if len(seen) == 2]
    if constant and sum(constant) >= _NEARLY_ALL * len(constant):
        yield (
            f"gives every subject the same answer on {sum(constant):,} of the {len(constant):,} predicates "
            "where subjects differ"
        )
