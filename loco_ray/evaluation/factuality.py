"""How well answers agree with the facts, with true as the positive class."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from loco_ray.evaluation.answers import NEITHER, NO, YES, Answers

PREDICATE_SCORES = ("precision", "recall", "f1")


def factuality(answers: Answers) -> dict[str, Any]:
    counts = {}
    for key, rows in f1_rows(answers).items():
        counts[key] = {cell: int((rows & having).sum()) for cell, having in answers.outcomes.items()}
    overall = _scores(counts["f1"])
    per_predicate = _per_predicate(answers)
    each_f1 = [scores["f1"] for scores in per_predicate.values() if scores["f1"] is not None]
    exact, judged = exact_matches(answers)
    return {
        **{key: _scores(counted)["f1"] for key, counted in counts.items()},
        "precision": overall["precision"],
        "recall": overall["recall"],
        "balanced_accuracy": _balanced_accuracy(counts["f1"]),
        "macro_f1": fmean(each_f1) if each_f1 else None,
        "exact_match": _share(int(exact.sum()), int(judged.sum())),
        "f1_counts": counts,
        "per_predicate": per_predicate,
    }


def f1_rows(answers: Answers) -> dict[str, np.ndarray]:
    """Which rows count towards each F1 score."""
    in_t2 = np.array([name in answers.layout.rule_base.t2_predicates for name in answers.predicates], bool)
    contested = (answers.by_predicate(answers.truth == YES) > 0) & (answers.by_predicate(answers.truth == NO) > 0)
    predicates = {"f1": np.ones_like(in_t2), "f1_t1": ~in_t2, "f1_t2": in_t2, "f1_contested": contested}
    return {key: counted[answers.predicate] for key, counted in predicates.items()}


def exact_matches(answers: Answers) -> tuple[np.ndarray, np.ndarray]:
    """Which subjects have every labelled answer right, and which have a labelled answer at all."""
    labelled = answers.truth != NEITHER
    not_right = labelled & (answers.believed != answers.truth)
    judged = answers.having(labelled)
    if (not_right & answers.layout.for_all).any():
        return np.zeros_like(judged), judged
    return judged & (answers.by_unit(not_right) == 0), judged


def _per_predicate(answers: Answers) -> dict[str, dict[str, Any]]:
    """The scores and counts of each predicate that has a fact, by name."""
    columns = {cell: answers.by_predicate(rows).tolist() for cell, rows in answers.outcomes.items()}
    found = {}
    for number in np.flatnonzero(answers.by_predicate(answers.truth != NEITHER)).tolist():
        counts = {cell: column[number] for cell, column in columns.items()}
        found[answers.predicates[number]] = {**_scores(counts), "support": counts["tp"] + counts["fn"], **counts}
    return dict(sorted(found.items()))


def _scores(counts: Mapping[str, int]) -> dict[str, float | None]:
    tp, fp, fn = counts["tp"], counts["fp"], counts["fn"]
    return {"precision": _share(tp, tp + fp), "recall": _share(tp, tp + fn), "f1": _share(2 * tp, 2 * tp + fp + fn)}


def _balanced_accuracy(counts: Mapping[str, int]) -> float | None:
    true, false = counts["tp"] + counts["fn"], counts["tn"] + counts["fp"]
    return (counts["tp"] / true + counts["tn"] / false) / 2 if true and false else None


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


class Confusion(NamedTuple):
    missed: str
    given: str
    subjects: int
    example: str
    """The first of those subjects."""


def commonest_confusions(answers: Answers, most: int) -> list[Confusion]:
    """The pairs of a missed true predicate and a wrongly given one that the most subjects have."""
    from scipy.sparse import csc_array

    def table(outcome: str) -> csc_array:
        rows = answers.outcomes[outcome]
        cells = (answers.unit[rows], answers.predicate[rows])
        return csc_array((np.ones(rows.sum(), np.int64), cells), (len(answers.units), len(answers.predicates)))

    missed = table("fn")
    given = table("fp")
    pairs = (missed.T @ given).tocoo()
    found = []
    for pair in np.lexsort((pairs.col, pairs.row, -pairs.data))[:most]:
        first, second = pairs.row[pair], pairs.col[pair]
        example = np.intersect1d(missed[:, [first]].indices, given[:, [second]].indices)[0]
        names = answers.predicates[first], answers.predicates[second]
        found.append(Confusion(*names, int(pairs.data[pair]), answers.units[example]))
    return found
