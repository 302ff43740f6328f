"""How each judge of pairs behaves. docs/guides/relations.md defines the figures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from loco_ray.data.verdicts import Verdicts
from loco_ray.evaluation.checks import Check
from loco_ray.io.coded import numbered
from loco_ray.logic.bitwise import as_flags

_Z = 1.959964

Figures = dict[str, dict[str, Any]]


def judge_figures(verdicts: Verdicts) -> dict[str, Any]:
    """The figures of `all` the verdicts together, and of each judge `by_source`, the busiest first."""
    judge, one = verdicts.judge.codes, np.zeros(len(verdicts.share), int)
    names = verdicts.judge.values
    of_each = list(_checks(verdicts, judge))
    of_all = [*list(_checks(verdicts, one))[:-1], of_each[-1]] if names[1:] else of_each
    (together,) = _figures(of_all, one, verdicts.keys.group.codes)
    each = zip(names, _figures(of_each, judge, verdicts.keys.group.codes), strict=True) if any(names) else ()
    return {"all": together, "by_source": dict(sorted(each, key=lambda own: (-own[1]["failed"]["total"], own[0])))}


def _checks(verdicts: Verdicts, judge: np.ndarray) -> Iterator[Check]:
    """A check for each figure, which is the share of things that "fail". Each thing's unit is one of its verdicts."""
    share, rows = verdicts.share, np.flatnonzero(~np.isnan(verdicts.share))
    first, second = verdicts.entities
    lower, upper = np.minimum(first, second), np.maximum(first, second)
    margin = np.where(first < second, share - 0.5, 0.5 - share)

    def outcomes(rows: np.ndarray, *columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A row for each judge and pair, and whether by most of its votes the lower number won, tied or lost."""
        firsts, cell = numbered(*(column[rows] for column in (judge, lower, upper, *columns)))
        return rows[firsts], np.sign(np.bincount(cell, margin[rows]).round(9)).astype(int)

    shown, said = outcomes(rows[verdicts.is_ordered[rows]], first)
    firsts, pair = numbered(judge[shown], lower[shown], upper[shown])
    both_ways = np.bincount(pair) == 2
    yield Check.of("flips", shown[firsts[both_ways]], (np.bincount(pair, said) != 2 * said[firsts])[both_ways])
    pairs, said = outcomes(rows)
    won = pairs[said != 0]
    yield _cycles(won, judge[won], np.where(said[said != 0] > 0, [lower[won], upper[won]], [upper[won], lower[won]]))
    decided = rows[share[rows] != 0.5]
    for name, favoured in (("first", verdicts.is_ordered), ("longer", verdicts.longer)):
        own = decided[favoured[decided] != 0]
        yield Check.of(name, own, (share[own] - 0.5) * favoured[own] > 0)
    yield Check.of("ties", rows, share[rows] == 0.5)
    yield Check.of("failed", np.arange(len(share)), np.isnan(share))
    pair, votes = numbered(lower[pairs], upper[pairs])[1], np.eye(3, dtype=int)[said]
    others = np.stack([np.bincount(pair, column)[pair] for column in votes.T], 1) - votes
    is_commonest = others == others.max(1, keepdims=True)
    is_clear = is_commonest.sum(1) == 1
    yield Check.of("agreement", pairs[is_clear], (is_commonest & (votes > 0)).any(1)[is_clear])


def _cycles(rows: np.ndarray, judge: np.ndarray, ends: np.ndarray) -> Check:
    """Triples whose three pairs have a winner. `ends` has each pair's winner, and its loser."""
    places, nodes = numbered(np.tile(judge, 2), ends.ravel())
    beats = coo_array((np.ones(len(rows), int), tuple(nodes.reshape(2, -1))), (len(places),) * 2).tocsr()
    two_steps = beats @ beats
    around = two_steps.multiply(beats.T).sum(1)  # Each cycle is counted at its three nodes, and so a third is kept.
    units = np.tile(rows, 2)[places]
    order = np.argsort(connected_components(beats, directed=False)[1], kind="stable")
    in_cycles, in_order = (
        np.repeat(units[order], around[order])[::3],
        np.repeat(units, two_steps.multiply(beats).sum(1)),
    )
    return Check.of(
        "cycles", np.concatenate([in_cycles, in_order]), np.repeat([True, False], [len(in_cycles), len(in_order)])
    )


def _figures(checks: list[Check], judge: np.ndarray, group: np.ndarray) -> list[Figures]:
    """Wilson's 95% intervals, widened as far as the verdicts of one group go together."""
    firsts, cell = numbered(judge, group)
    figures: list[Figures] = [{} for _ in range(judge.max(initial=0) + 1)]

    def by_judge(of_cells: np.ndarray) -> np.ndarray:
        return np.bincount(judge[firsts], of_cells, len(figures))

    for check in checks:
        totals = np.bincount(cell[check.units], minlength=len(firsts))
        counts = np.bincount(cell[check.units], as_flags(check.violated, len(check.units)), len(firsts))
        count, total, groups = by_judge(counts), by_judge(totals), by_judge(totals > 0)
        with np.errstate(divide="ignore", invalid="ignore"):
            p = count / total
            spread = by_judge((counts - p[judge[firsts]] * totals) ** 2) * groups / (groups - 1).clip(min=1)
            size = total / np.fmax(1, np.where(spread > 0, spread / (count * (1 - p)), 1))
            reach = _Z * np.sqrt(p * (1 - p) * size + _Z**2 / 4)
            low, high = (((p * size + _Z**2 / 2 + way * reach) / (size + _Z**2)).round(6) + 0.0 for way in (-1, 1))
        for own, *numbers in zip(figures, *(each.tolist() for each in (p, low, high, count, total)), strict=True):
            shares = dict(zip(("value", "low", "high"), numbers[:3] if numbers[4] else [None] * 3, strict=True))
            own[check.metric] = shares | {"count": int(numbers[3]), "total": int(numbers[4])}
    return figures
