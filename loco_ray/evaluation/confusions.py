"""Which predicates a model gives in place of which."""

from typing import NamedTuple

import numpy as np

from loco_ray.evaluation.answers import Answers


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
