"""Whether answers are right, stay the same under rewriting, and change when the meaning does."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from loco_ray.english.symmetry import RULES
from loco_ray.evaluation.rates import Rate
from loco_ray.problems.pairs import Pair
from loco_ray.problems.problem import Problem

_NEARLY_ALL = 0.8
_BEYOND_THE_LABELS = 0.1


def invariance_metrics(
    originals: Sequence[Problem], pairs: Sequence[Pair], controls: Sequence[Pair], predict: Mapping[Problem, str | None]
) -> dict[str, Any]:
    """Problems that `predict` lacks are left out, with their pairs.

    A prediction of None never helps: it is wrong, it contradicts its partner, and it is no change on a control.
    """

    def answered(some: Sequence[Pair]) -> list[Pair]:
        return [pair for pair in some if pair.original in predict and pair.rewritten in predict]

    def accuracy(problems: Iterable[Problem]) -> dict[str, Any]:
        return _rate(predict[problem] == problem.label for problem in problems if problem.label is not None)

    def answers(pair: Pair) -> set[str | None]:
        return {predict[pair.original], predict[pair.rewritten]}

    def contradictions(some: Iterable[Pair]) -> dict[str, Any]:
        return _rate(None in given or len(given) == 2 for given in map(answers, some))

    originals = [problem for problem in originals if problem in predict]
    pairs, controls = answered(pairs), answered(controls)
    asked = {*originals, *(problem for pair in (*pairs, *controls) for problem in (pair.original, pair.rewritten))}
    labels = _shares([problem.label for problem in originals])
    predicted = _shares([predict[problem] for problem in originals])
    present = {pair.rule for pair in pairs}
    rules = [rule for rule in RULES if rule in present] + sorted(present.difference(RULES))
    return {
        "accuracy": accuracy(originals),
        "accuracy_rewrites": accuracy(pair.rewritten for pair in pairs),
        "contradiction_rate": contradictions(pairs),
        "chance_contradiction_rate": _by_chance([(predict[p.original], predict[p.rewritten]) for p in pairs]),
        "control_change_rate": _rate(None not in given and len(given) == 2 for given in map(answers, controls)),
        "by_rule": {rule: contradictions(pair for pair in pairs if pair.rule == rule) for rule in rules},
        "majority_baseline": max(labels.values(), default=None),
        "label_shares": labels,
        "predicted_shares": dict.fromkeys(labels, 0.0) | predicted,
        "invalid": sum(predict[problem] is None for problem in asked),
        "collapsed": bool(labels)
        and any(
            share >= _NEARLY_ALL and share - labels.get(label, 0) > _BEYOND_THE_LABELS
            for label, share in predicted.items()
        ),
    }


def _by_chance(answers: Sequence[tuple[str | None, str | None]]) -> float | None:
    """The contradiction rate if each side kept its shares of the answers, and drew them without reading."""
    if not answers:
        return None
    first, second = (Counter(side) for side in zip(*answers, strict=True))
    return 1 - sum(first[label] * second[label] for label in first if label is not None) / len(answers) ** 2


def _rate(outcomes: Iterable[bool]) -> dict[str, Any]:
    return Rate.of(outcomes).as_share()


def _shares(labels: Iterable[str | None]) -> dict[str, float]:
    counts = Counter(label for label in labels if label is not None)
    return {label: counts[label] / counts.total() for label in sorted(counts)}
