"""Asks about a class only where the classes above it may be true. docs/guides/speed.md has the method."""

from collections.abc import Sequence
from heapq import nsmallest

import numpy as np

from loco_ray.inference.negation_weight import evidence_of, weight_for
from loco_ray.logic.formula import as_implication, as_literal, conjuncts
from loco_ray.rules.rulebase import RuleBase
from loco_ray.scorers.scored import Request, Scored, Scorer, as_beliefs

UNASKED_LOG_ODDS = -20.0
"""What stands for the model's answer about a class that it was not asked. The hard rules can still overrule it."""
_DOUBTFUL_KEPT = 3


class Hierarchy:
    """What the hard rules of the form `a -> b` put above each predicate. Equivalent ones are asked together."""

    def __init__(self, rule_base: RuleBase) -> None:
        import networkx as nx  # It is slow to import.

        graph = nx.DiGraph()
        graph.add_nodes_from(rule_base.predicates)
        for rule in rule_base.of_one.rules:
            if rule.weight is None and (sides := as_implication(rule.formula)) and _is_affirmed(sides[0]):
                graph.add_edges_from((above, sides[0]) for above in conjuncts(sides[1]) if _is_affirmed(above))
        # A plain proposition has one answer for all subjects, so it is asked whatever this one is.
        graph.remove_edges_from([*graph.in_edges(rule_base.propositions), *graph.out_edges(rule_base.propositions)])
        alike = nx.condensation(graph)
        depths = {node: depth for depth, nodes in enumerate(nx.topological_generations(alike)) for node in nodes}
        self.depth = {name: depths[alike.graph["mapping"][name]] for name in graph}
        self.parents = {
            name: [above for above in graph.predecessors(name) if self.depth[above] < self.depth[name]]
            for name in graph
        }
        self.children: dict[str, list[str]] = {name: [] for name in graph}
        for name, parents in self.parents.items():
            for parent in parents:
                self.children[parent].append(name)


def _is_affirmed(formula: object) -> bool:
    return as_literal(formula) == (formula, True)


class TopDownScorer:
    """A scorer that asks level by level. Its scores are NaN for the predicates that were not worth asking."""

    def __init__(self, scorer: Scorer, hierarchy: Hierarchy, negation_weight: float | None) -> None:
        self._scorer, self._hierarchy, self._negation_weight = scorer, hierarchy, negation_weight

    def score(self, requests: Sequence[Request]) -> list[Scored]:
        descents = [_Descent(self._hierarchy, request) for request in requests]
        while waiting := [descent for descent in descents if descent.levels]:
            scores = self._scorer.score([descent.next_request() for descent in waiting])
            table = as_beliefs(None, scores)
            evidence = evidence_of(table, weight_for(table, self._negation_weight))
            ends = np.cumsum([len(scored.predicates) for scored in scores])
            for descent, scored, own in zip(waiting, scores, np.split(evidence, ends[:-1]), strict=True):
                descent.take(scored, own)
        return [descent.scored() for descent in descents]


class _Descent:
    def __init__(self, hierarchy: Hierarchy, request: Request) -> None:
        self._hierarchy, self._request = hierarchy, request
        self.levels = {0: [name for name in request.predicates if not hierarchy.parents[name]]}
        """The predicates still to ask, by depth."""
        self._doubts: dict[str, float] = {}
        """For each class that is kept: the evidence against it and the classes above it."""
        self._parts: list[Scored] = []

    def next_request(self) -> Request:
        return Request(self._request.case, self.levels.pop(min(self.levels)))

    def take(self, scored: Scored, evidence: np.ndarray) -> None:
        self._parts.append(scored)
        parents, children = self._hierarchy.parents, self._hierarchy.children
        doubts = {
            name: max(0, -own) + max((self._doubts[parent] for parent in parents[name]), default=0)
            for name, own in zip(scored.predicates, evidence.tolist(), strict=True)
            if children[name]
        }
        doubtful = nsmallest(_DOUBTFUL_KEPT, (name for name in doubts if doubts[name]), doubts.__getitem__)
        for name in [*(name for name in doubts if not doubts[name]), *doubtful]:
            self._doubts[name] = doubts[name]
            for child in children[name]:
                if all(parent in self._doubts for parent in parents[child]):
                    self.levels.setdefault(self._hierarchy.depth[child], []).append(child)

    def scored(self) -> Scored:
        _, names, *columns = zip(*self._parts, strict=True)
        asked = {name: place for place, name in enumerate(name for part in names for name in part)}
        places = [asked.get(name, len(asked)) for name in self._request.predicates]
        whole = [None if parts[0] is None else np.concatenate([*parts, [np.nan]])[places] for parts in columns]
        return Scored(*self._request, *whole)  # type: ignore[arg-type]
