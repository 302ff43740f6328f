"""The most probable answers about a group too large for a circuit: an integer program that grows as it is broken."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import LinearConstraint

from loco_ray.data.tables import ABSTAINED, Beliefs
from loco_ray.errors import InputError
from loco_ray.inference.negation_weight import evidence_of, weight_for
from loco_ray.inference.reasons import MAY_NOT_BE_BEST, reasons_in_group
from loco_ray.inference.solution import TIE_BREAK, Solution
from loco_ray.logic.deadline import Deadline
from loco_ray.logic.maxsat import literal_sums
from loco_ray.logic.orders import (
    cluster_numbers,
    fitted_scores,
    greedy_clusters,
    improved_places,
    reaches,
    topological_places,
)
from loco_ray.logic.programs import SETTLED, maximise
from loco_ray.progress import Bar, warn
from loco_ray.records import Limits
from loco_ray.rules.blocks import Block, blocks_in
from loco_ray.rules.graph import Graph
from loco_ray.rules.grounding import JoinedRules
from loco_ray.rules.lazy_sat import Clauses, ClauseSource, LazySolver, as_literals
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.traits import traits_of

_VARIABLES_AT_ONCE = 1000
_NUDGE = 1e-5


class Searched(NamedTuple):
    values: np.ndarray
    """For every atom. They obey the hard rules."""
    is_optimal: bool


def solve_by_search(blocks: list[Block], solution: Solution, limits: Limits) -> None:
    """The blocks are those of one connected part of the rules."""
    groups, unfinished = sum(block.size for block in blocks), 0
    with Bar("Correcting by search" if groups > 1 else "", groups, "groups") as bar:
        for block in blocks:
            assert isinstance(block.rules, JoinedRules)
            for span in block.spans():
                rows, atoms = block.rows[span], block.atom[span]
                log_odds = np.zeros(block.rules.graph.atom_count)
                log_odds[atoms] = solution.evidence[rows]
                values, is_optimal = _Search(block.component, block.rules, limits).best(log_odds)
                unfinished += not is_optimal
                solution.answers[rows], solution.posteriors[rows] = values[atoms], np.nan
                solution.share_out_one_by_one(rows)
                overruled = solution.overruled(rows)
                reasons = reasons_in_group(block.component, block.rules, values, atoms[overruled])
                solution.give_reasons(rows[overruled], reasons, is_optimal)
                bar.advance()
    if unfinished:
        warn(
            f"the search reached the time limit of {limits.seconds:g} s in {unfinished:,} of {groups:,} groups, under "
            f"{blocks[0].component.rules[0].name!r} and the rules connected to it. The answers obey the hard rules, "
            "and may not be the most probable ones. Raise compiler.seconds to search for longer."
        )


class _Search:
    """Searches in one group. They share one time limit, and each keeps the clauses that earlier ones met."""

    def __init__(self, rule_base: RuleBase, rules: JoinedRules, limits: Limits) -> None:
        self._rule_base, self._rules, self._limits = rule_base, rules, limits
        self._deadline = Deadline("Searching for the best answers", limits)
        self._source = ClauseSource(rule_base, rules, with_soft=True)
        self._clauses: list[Clauses] = []

    def best(self, log_odds: np.ndarray) -> Searched:
        """Each round's program has fewer constraints than the whole, so the first that breaks none is the best."""
        source, program, met = self._source, _Program(log_odds, self._limits), self._clauses[:]
        while broken := met or source.broken_by(program.values, self._deadline):
            obvious = source.obvious()
            self._clauses += obvious if met else broken + obvious
            met = []
            if not program.solve(broken, obvious, source.costs, self._deadline):
                return Searched(_good_enough(self._rule_base, self._rules, log_odds, program.values), False)
        return Searched(program.values, True)


def unsettled(component: RuleBase, beliefs: Beliefs) -> np.ndarray:
    """Which rows could as well have had the other answer, so that a solver chose theirs by the order of the rows."""
    evidence = evidence_of(beliefs, weight_for(beliefs, None))
    answers = beliefs.believed
    evidence = np.where(beliefs.known, np.where(answers, SETTLED, -SETTLED), evidence)
    found = (beliefs.answer == ABSTAINED) | (np.abs(evidence) < TIE_BREAK)
    rows = np.flatnonzero(~found & beliefs.keys.predicate.apply(component.predicates.__contains__))
    is_overruled = answers != (evidence > 0)
    is_unfinished = beliefs.reason.apply(lambda reason: reason.startswith(MAY_NOT_BE_BEST))
    for block in blocks_in(component, beliefs.keys, rows) if is_overruled[rows].any() else ():
        assert isinstance(block.rules, JoinedRules)
        seen: dict[bytes, np.ndarray] = {}
        for span in block.spans():
            own, atoms = block.rows[span], block.atom[span]
            weights = np.abs(evidence[own]).round(9)
            if is_unfinished[own].any():
                found[own] = ~beliefs.known[own]
            elif is_overruled[own].any() and len(np.unique(weights)) < len(own):  # Unlike weights leave no draw.
                log_odds, signs = np.zeros((2, block.rules.graph.atom_count))
                log_odds[atoms], signs[atoms] = evidence[own], np.where(answers[own], 1, -1)
                if (pattern := log_odds.tobytes() + signs.tobytes()) not in seen:
                    seen[pattern] = _varying(component, block.rules, log_odds, signs)
                found[own] = seen[pattern][atoms]
    return found


def _varying(component: RuleBase, rules: JoinedRules, log_odds: np.ndarray, signs: np.ndarray) -> np.ndarray:
    """The atoms that differ from `signs` in answers that are as good. Each search is nudged towards a new one."""
    varying, is_free = np.zeros(len(signs), bool), (signs != 0) & (np.abs(log_odds) < SETTLED)
    search = _Search(component, rules, component.limits)
    while True:
        values, is_optimal = search.best(log_odds - _NUDGE * signs * (is_free & ~varying))
        differs = is_free & (values != (signs > 0))
        if not is_optimal:
            return is_free
        if not (differs & ~varying).any() or abs(log_odds[differs] @ signs[differs]) > TIE_BREAK:
            return varying
        varying |= differs


class _Program:
    def __init__(self, log_odds: np.ndarray, limits: Limits) -> None:
        self._log_odds, self._limits = log_odds, limits
        self._clauses: list[np.ndarray] = []
        self.values = (log_odds > 0).astype(np.int8)

    def solve(self, broken: list[Clauses], others: list[Clauses], costs: list[float], deadline: Deadline) -> bool:
        """Whether the best values were found in time. Only the parts that hold a broken clause are solved again."""
        self._clauses += [clauses.literals for clauses in broken + others]
        gains = np.concatenate([self._log_odds, -np.array(costs)])
        lengths = np.concatenate([np.full(len(each), each.shape[1]) for each in self._clauses])
        sums, bounds = literal_sums(np.concatenate([each.ravel() for each in self._clauses]), lengths, len(gains))
        matrix = sums.tocsr()
        first_columns = matrix.indices[matrix.indptr[:-1]]
        parts = cluster_numbers(len(gains), np.repeat(first_columns, np.diff(matrix.indptr)), matrix.indices)
        batch_of = _batches(parts, np.concatenate([np.abs(clauses.literals[:, 0]) - 1 for clauses in broken]))
        row_order, column_order = (
            np.argsort(batch_of[first_columns], kind="stable"),
            np.argsort(batch_of, kind="stable"),
        )
        edges = np.arange(batch_of.max() + 2)
        row_starts = np.searchsorted(batch_of[first_columns][row_order], edges)
        column_starts = np.searchsorted(batch_of[column_order], edges)
        matrix, bounds = matrix[row_order][:, column_order], bounds[row_order]
        for batch in edges[:-1]:
            rows, span = slice(*row_starts[batch : batch + 2]), slice(*column_starts[batch : batch + 2])
            if not self._solve(LinearConstraint(matrix[rows, span], bounds[rows]), column_order[span], gains, deadline):
                return False
        return True

    def _solve(self, constraint: LinearConstraint, columns: np.ndarray, gains: np.ndarray, deadline: Deadline) -> bool:
        deadline.report()
        if not (seconds := deadline.left):
            return False
        found = maximise(gains[columns], constraint, np.ones(len(columns)), self._limits._replace(seconds=seconds))
        if found.values is not None:
            are_atoms = columns < len(self.values)
            self.values[columns[are_atoms]] = found.values[are_atoms]
        return found.is_optimal


def _batches(parts: np.ndarray, touched: np.ndarray) -> np.ndarray:
    """For each variable, the program that it is solved in, or -1. Small parts share one, and come first."""
    sizes = np.bincount(parts)
    due = np.unique(parts[touched])
    due = due[np.argsort(sizes[due], kind="stable")]
    batches = np.full(len(sizes), -1)
    batches[due] = np.unique(sizes[due].cumsum() // _VARIABLES_AT_ONCE, return_inverse=True)[1]
    return batches[parts]


def _good_enough(rule_base: RuleBase, rules: JoinedRules, log_odds: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Values that obey the hard rules, for when time is up: a good order or good clusters, and the rest to fit them."""
    graph, values = rules.graph, values.copy()
    settled: list[int] = []
    for relation in traits_of(rule_base).transitive:
        span = graph.spans[relation]
        values[span] = _made_transitive(rule_base, graph, relation, log_odds[span], values[span] == 1)
        settled += as_literals(np.arange(span.start, span.stop), values[span])
    solver = LazySolver(rule_base, rules)
    solver.prefer(values)
    known = np.flatnonzero(np.abs(log_odds) >= SETTLED)
    for given in (settled, []):
        if (found := solver.solve(as_literals(known, log_odds[known] > 0) + given)) is not None:
            return found
    names = "; ".join(rule.name for rule in solver.conflict()[0])
    raise InputError(f"{rule_base.source}: no answers about {graph.size:,} entities can obey these rules: {names}")


def _made_transitive(
    rule_base: RuleBase, graph: Graph, relation: str, log_odds: np.ndarray, accepted: np.ndarray
) -> np.ndarray:
    traits, sources, targets = traits_of(rule_base), graph.sources, graph.targets
    if relation in traits.equivalences:
        clusters = greedy_clusters(graph.size, sources, targets, log_odds)
        return clusters[sources] == clusters[targets]
    if relation in traits.orders:
        is_total = relation in traits.total
        gains = log_odds if is_total else log_odds.clip(min=0)
        scores = fitted_scores(graph.size, sources, targets, gains - gains[graph.reverses])
        places = improved_places(
            topological_places(sources[accepted], targets[accepted], scores), sources, targets, gains
        )
        accepted = (places[sources] < places[targets]) & (is_total | (log_odds > 0))
    return reaches(graph.size, sources[accepted], targets[accepted], sources, targets)
