"""A variable tree that follows a formula's structure, which decides whether it compiles in a second or never."""

import heapq
from collections.abc import Sequence


def eliminate(variables: int, scopes: Sequence[Sequence[int]]) -> dict[int, set[int]]:
    """Min-degree elimination: each variable, in order, with the neighbours that it has when it goes."""
    neighbours: list[set[int]] = [set() for _ in range(variables)]
    for scope in scopes:
        for variable in scope:
            neighbours[variable].update(scope)
            neighbours[variable].discard(variable)
    queue = [(len(around), variable) for variable, around in enumerate(neighbours)]
    heapq.heapify(queue)
    eliminated: dict[int, set[int]] = {}
    while queue:
        degree, variable = heapq.heappop(queue)
        around = neighbours[variable]
        if variable in eliminated or degree != len(around):
            continue
        eliminated[variable] = around
        for other in around:
            neighbours[other] |= around
            neighbours[other] -= {other, variable}
            heapq.heappush(queue, (len(neighbours[other]), other))
    return eliminated


def vtree_text(eliminated: dict[int, set[int]]) -> str:
    """In the SDD library's file format: each variable is the left child above a balanced tree of its dependants."""
    rank = {variable: index for index, variable in enumerate(eliminated)}
    nodes: list[str] = []

    def add(kind: str, *fields: int) -> int:
        nodes.append(" ".join(map(str, (kind, len(nodes), *fields))))
        return len(nodes) - 1

    def balanced(trees: list[int]) -> int:
        half = len(trees) // 2
        return add("I", balanced(trees[:half]), balanced(trees[half:])) if half else trees[0]

    below: dict[int | None, list[int]] = {}
    for variable, around in eliminated.items():
        tree = add("L", variable + 1)
        if variable in below:
            tree = add("I", tree, balanced(below.pop(variable)))
        below.setdefault(min(around, key=rank.__getitem__, default=None), []).append(tree)
    balanced(below[None])
    return "\n".join([f"vtree {len(nodes)}", *nodes, ""])
