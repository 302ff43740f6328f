"""The most probable answers where the rules allow an entity one pair at most: a sparse assignment."""

import numpy as np

from loco_ray.inference.reasons import would_break
from loco_ray.inference.solution import Solution
from loco_ray.io.coded import numbered
from loco_ray.logic.matchings import best_matching
from loco_ray.logic.programs import SETTLED
from loco_ray.rules.exclusions import Exclusions
from loco_ray.rules.groups import MOST_IN_A_CIRCUIT
from loco_ray.rules.keys import Keys


def solve_by_assignment(exclusions: Exclusions, keys: Keys, rows: np.ndarray, solution: Solution) -> np.ndarray:
    """Solves the rows that an assignment suits, and returns the others.

    The others are the groups that fit a circuit, which gives posteriors, and those whose pairs do not have two sides.
    """
    group, names = keys.group.codes[rows], (keys.subject + keys.object).codes.reshape(2, -1)[:, rows]
    ends = numbered(np.tile(group, 2), names.ravel())[1].reshape(2, -1) if keys.has_groups else names
    group_of = np.full(ends.max() + 1, -1)
    group_of[ends] = group
    is_left = np.bincount(group_of[group_of >= 0]) <= MOST_IN_A_CIRCUIT
    if exclusions.keys() - {"subject", "object"}:
        is_left[group[np.isin(ends[0], ends[1])]] = True
    own, ends = rows[~is_left[group]], ends[:, ~is_left[group]]
    sides = {side: nodes for side, nodes in zip(("subject", "object"), ends, strict=True) if side in exclusions}
    evidence = solution.evidence[own]
    known = evidence >= SETTLED
    is_free = ~np.any([np.isin(nodes, nodes[known]) for nodes in sides.values()], axis=0)
    left, right = (sides.get(side, np.arange(len(own))) for side in ("subject", "object"))
    answers = known | best_matching(left, right, evidence * is_free)
    solution.answers[own], solution.posteriors[own] = answers, np.nan
    solution.share_out_one_by_one(own)
    overruled = solution.overruled(own)
    taken = np.column_stack([np.isin(nodes, nodes[answers]) for nodes in sides.values()])
    for pattern in ([True, False], [False, True], [True, True]) if len(sides) > 1 else ([True],):
        broken = [name for side, is_taken in zip(sides, pattern, strict=True) if is_taken for name in exclusions[side]]
        solution.give_reasons(own[overruled & (taken == pattern).all(1)], [would_break(broken)])
    return rows[is_left[group]]
