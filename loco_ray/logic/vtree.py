"""A variable tree that follows a formula's structure, which decides whether it compiles in a second or never."""

import heapq
from collections.abc import Iterable, Sequence
from itertools import pairwise


class _Graph:
    """Kept as cliques, since a rule over n variables would be n² edges."""

    def __init__(self, variables: int, scopes: Iterable[Iterable[int]]) -> None:
        self._cliques_with: list[set[frozenset[int]]] = [set() for _ in range(variables)]
        for scope in scopes:
            self._add(frozenset(scope))

    def degree(self, variable: int) -> int:
        *others, largest = sorted(self._cliques_with[variable], key=len) or [frozenset([variable])]
        return len(largest) - 1 + len(frozenset().union(*(other - largest for other in others)))

    def remove(self, variable: int) -> tuple[list[int], frozenset[int]]:
        """The variable with those neighbours that have no others, which go too; and the neighbours that stay."""
        near = frozenset([variable]).union(*self._cliques_with[variable])
        self._absorb(self._cliques_with[variable])
        gone = [variable]
        for other in sorted(near - {variable}):
            if all(clique <= near for clique in self._cliques_with[other]):
                self._absorb(self._cliques_with[other])
                gone.append(other)
        rest = near.difference(gone)
        self._add(rest)
        return gone, rest

    def _add(self, clique: frozenset[int]) -> None:
        for member in clique:
            self._cliques_with[member].add(clique)

    def _absorb(self, cliques: Iterable[frozenset[int]]) -> None:
        for clique in list(cliques):
            for member in clique:
                self._cliques_with[member].discard(clique)


def eliminate(variables: int, scopes: Sequence[Sequence[int]]) -> dict[int, int | None]:
    """Each variable in the order of min-degree elimination, with the first to go of the neighbours that it leaves."""
    graph = _Graph(variables, scopes)
    # Lower bounds, checked when their turn comes: counting a hub's neighbours each time that one goes is quadratic.
    bounds = {variable: graph.degree(variable) for variable in range(variables)}
    queue = sorted((degree, variable) for variable, degree in bounds.items())
    steps = []
    while queue:
        bound, variable = heapq.heappop(queue)
        if bounds.get(variable) != bound:
            continue
        if (degree := graph.degree(variable)) > bound:
            bounds[variable] = degree
            heapq.heappush(queue, (degree, variable))
            continue
        gone, rest = graph.remove(variable)
        steps.append((gone, rest))
        for other in gone:
            del bounds[other]
        for other in rest:
            bounds[other] = max(bounds[other] - len(gone), len(rest) - 1)
            heapq.heappush(queue, (bounds[other], other))
    return _parents(steps)


def _parents(steps: list[tuple[list[int], frozenset[int]]]) -> dict[int, int | None]:
    order = [variable for gone, _ in steps for variable in gone]
    rank = {variable: index for index, variable in enumerate(order)}
    parents: dict[int, int | None] = {}
    for gone, rest in steps:
        parents.update(pairwise(gone))
        parents[gone[-1]] = min(rest, key=rank.__getitem__, default=None)
    return parents


def vtree_text(parents: dict[int, int | None]) -> str:
    """A vtree in the SDD library's format: each variable is the left child above a balanced tree of its dependants."""
    nodes: list[str] = []

    def add(kind: str, *fields: int) -> int:
        nodes.append(" ".join(map(str, (kind, len(nodes), *fields))))
        return len(nodes) - 1

    def balanced(trees: list[int]) -> int:
        half = len(trees) // 2
        return add("I", balanced(trees[:half]), balanced(trees[half:])) if half else trees[0]

    below: dict[int | None, list[int]] = {}
    for variable, parent in parents.items():
        tree = add("L", variable + 1)
        if variable in below:
            tree = add("I", tree, balanced(below.pop(variable)))
        below.setdefault(parent, []).append(tree)
    balanced(below[None])
    return "\n".join([f"vtree {len(nodes)}", *nodes, ""])
