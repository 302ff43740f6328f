"""Solves the cases of a block together, on the circuit that they share."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np

from loco_ray.inference.parts import Part, Solved
from loco_ray.inference.reasons import EQUALLY_PROBABLE
from loco_ray.inference.solution import Solution
from loco_ray.logic.inference import log_of_likelier
from loco_ray.logic.programs import SETTLED
from loco_ray.rules.blocks import Block
from loco_ray.rules.graph import ABSENT

World = Mapping[str, bool]
"""A value for each proposition that a block's cases share."""

_PATTERNS_KEPT = 65_536
_NEGLIGIBLE = 1e-12


def solve_on_circuit(block: Block, part: Part, solution: Solution) -> None:
    """Puts the most probable answers to the block's rows into the solution.

    Given the propositions that they share, the cases are independent. So each of their values is tried in turn.
    """
    worlds, shares, best = _weighed_worlds(block, part, solution) if block.shared else ([{}], np.ones(1), 0)
    explain = lru_cache(_PATTERNS_KEPT)(_explainer(block, part, worlds[best]))
    given = {name: row for name, row in block.shared.items() if row != ABSENT}
    for name, row in given.items():
        solution.answers[row] = worlds[best][name]
        solution.posteriors[row] = shares @ [world[name] for world in worlds] if part.diagram else np.nan
    solution.log_shares[list(given.values())] = np.log(max(shares[best], _NEGLIGIBLE)) / max(1, len(given))
    unexplained = dict(compress(given.items(), solution.overruled(np.array(list(given.values()), np.int64))))
    for shard in _shards(block, part, solution.evidence):
        evidence = shard.given(worlds[best])
        solved = part.solve(shard.slots, evidence)
        solution.answers[shard.rows] = solved.answers[shard.case, shard.column]
        solution.log_shares[shard.rows] = 0
        solution.log_shares[shard.rows[shard.starts[:-1]]] = _log_shares(evidence, solved)
        if not solution.explains:
            continue
        solution.posteriors[shard.rows] = _posteriors(part, shard, solved, worlds, shares, best)
        overruled = solution.overruled(shard.rows)
        for case in np.unique(shard.case[overruled]).tolist():
            reasons = explain(*shard.pattern(case, solved, overruled))
            rows = shard.rows[shard.entries(case)][overruled[shard.entries(case)]]
            solution.give_reasons(rows, reasons, solved.is_optimal)
        for name, case in product(list(unexplained), range(len(evidence))):
            if name in unexplained and (reason := explain(*shard.pattern(case, solved, overruled), name)[0]):
                solution.give_reasons([unexplained.pop(name)], [reason], solved.is_optimal)
    solution.give_reasons(list(unexplained.values()), [EQUALLY_PROBABLE] * len(unexplained))


class _Shard(NamedTuple):
    """Some cases of a block. `rows`, `atom`, `case` and `column` run side by side."""

    rows: np.ndarray
    atom: np.ndarray
    case: np.ndarray
    column: np.ndarray
    starts: np.ndarray
    slots: np.ndarray
    """The circuit's, for each column: the atoms', and then the soft rules'."""
    evidence: np.ndarray
    """[cases, columns]"""
    shared_columns: dict[str, int]
    soft_rules: int

    def given(self, world: World) -> np.ndarray:
        """The evidence, with the world's values for the cases that have none of their own."""
        evidence = self.evidence.copy() if world else self.evidence
        for name, value in world.items():
            column = evidence[:, self.shared_columns[name]]
            column[column == 0] = SETTLED if value else -SETTLED
        return evidence

    def entries(self, case: int) -> slice:
        return slice(self.starts[case], self.starts[case + 1])

    def pattern(self, case: int, solved: Solved, overruled: np.ndarray) -> tuple[tuple, ...]:
        """All that a case's reasons depend on. Many cases break the rules in the same way."""
        own, answers = self.entries(case), solved.answers[case]
        parts = self.atom[own], answers[self.column[own]], overruled[own], answers[len(answers) - self.soft_rules :]
        return tuple(tuple(each.tolist()) for each in parts)


def _shards(block: Block, part: Part, evidence: np.ndarray) -> Iterator[_Shard]:
    weights = _soft_weights(block, part)
    shared = [block.atoms.index(name) for name in block.shared]
    for span in block.spans(part.rows_at_once):
        first, rows, atom = block.case[span.start], block.rows[span], block.atom[span]
        case, used = block.case[span] - first, np.union1d(atom, np.array(shared, np.int64))
        column, count = np.searchsorted(used, atom), int(case[-1]) + 1
        table = np.zeros((count, len(used)))
        table[case, column] = evidence[rows]
        slots = part.slots_of([block.atoms[number] for number in used.tolist()])
        shared_columns = dict(zip(block.shared, np.searchsorted(used, shared).tolist(), strict=True))
        table = np.hstack([table, weights[first : first + count]])
        starts = np.searchsorted(case, np.arange(count + 1))
        yield _Shard(rows, atom, case, column, starts, slots, table, shared_columns, len(part.indicators))


def _soft_weights(block: Block, part: Part) -> np.ndarray:
    """[cases, soft rules]. A rule of shared propositions alone counts once, so its cases divide its weight."""
    weights = np.broadcast_to([each.weight for each in part.indicators], (block.size, len(part.indicators)))
    for column, indicator in enumerate(part.indicators):
        names = block.rules.rules[indicator.number].predicates
        if block.shared.keys() >= set(names):
            sharing = np.ones(block.size, bool)
            sharing[block.case[np.isin(block.atom, list(map(block.atoms.index, names)))]] = False
            weights = weights.copy()
            weights[sharing, column] /= max(1, sharing.sum())
    return weights


def _weighed_worlds(block: Block, part: Part, solution: Solution) -> tuple[list[World], np.ndarray, int]:
    """The worlds, the probability of each, and the place of the one that holds the most probable answers."""
    values = np.array(list(product((False, True), repeat=len(block.shared))))
    worlds: list[World] = [dict(zip(block.shared, each, strict=True)) for each in values.tolist()]
    own = np.array([[0 if row == ABSENT else solution.evidence[row] for row in block.shared.values()]])
    costs = _given_up(own, values)
    log_totals = -costs
    for shard in _shards(block, part, solution.evidence):
        for place in np.flatnonzero(np.isfinite(costs)).tolist():
            evidence = shard.given(worlds[place])
            solved = part.solve(shard.slots, evidence)
            cost = _given_up(evidence, solved.answers).sum()
            costs[place] += cost
            log_totals[place] += solved.inference.log_probability().sum() if solved.inference else -cost
    shares = np.where(np.isfinite(costs), np.exp(log_totals - log_totals[np.isfinite(costs)].max()), 0)
    return worlds, shares / shares.sum(), int(costs.argmin())


def _given_up(evidence: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """For each case, the log-odds that its answers go against. Infinite if they go against what is settled."""
    weights = np.where(np.abs(evidence) < SETTLED, np.abs(evidence), np.inf)
    return np.where(answers == (evidence > 0), 0, weights).sum(1)


def _log_shares(evidence: np.ndarray, solved: Solved) -> np.ndarray:
    """Each case's log probability of its answers, given the rules. With no circuit it is understated."""
    log_shares = np.where(evidence == 0, 0, log_of_likelier(evidence)).sum(1) - _given_up(evidence, solved.answers)
    return (log_shares - (solved.inference.log_probability() if solved.inference else 0)).clip(max=0)


def _posteriors(
    part: Part, shard: _Shard, solved: Solved, worlds: list[World], shares: np.ndarray, best: int
) -> np.ndarray | float:
    if not solved.inference:
        return np.nan
    marginals = shares[best] * solved.inference.marginals()
    for place in np.flatnonzero(shares > _NEGLIGIBLE).tolist():
        if place != best:
            marginals += shares[place] * part.inference(shard.slots, shard.given(worlds[place])).marginals()
    return marginals[shard.case, shard.column].clip(0, 1)


def _explainer(block: Block, part: Part, world: World) -> Callable[..., list[str]]:
    def explain(atoms: tuple, answers: tuple, overruled: tuple, kept: tuple, shared: str = "") -> list[str]:
        """A reason for each overruled atom; or for a `shared` proposition, the one that this case gives, if any."""
        names = list(map(block.atoms.__getitem__, atoms))
        fixed: dict[Any, bool] = {**world, **dict(zip(names, answers, strict=True))}
        fixed |= dict.fromkeys(compress(part.indicators, kept), True)
        if not shared:
            return part.explainer.why(list(compress(names, overruled)), fixed)
        (reason,) = [EQUALLY_PROBABLE] if shared in names else part.explainer.why([shared], fixed)
        return ["" if reason == EQUALLY_PROBABLE else reason]

    return explain
