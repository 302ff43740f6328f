"""Orders, clusters and reachability in a directed graph, given as two arrays: each edge's source and target."""

import heapq
from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import lsqr

from loco_ray.logic.bradley_terry import differences

_RIDGE = 0.5
_TARGETS_AT_ONCE = 16_384
_MOST_SWEEPS = 20
_LEAST_GAIN = 1e-9


def fitted_scores(size: int, sources: np.ndarray, targets: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """A score for each node, so that a source's less its target's is near the margin, by least squares."""
    if not len(margins):
        return np.zeros(size)
    return lsqr(differences(size, sources, targets), margins, damp=_RIDGE, atol=1e-10, btol=1e-10)[0].round(6)


def cluster_numbers(size: int, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return connected_components(_adjacency(size, sources, targets), directed=False)[1]


def topological_places(sources: np.ndarray, targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Each node's place in an order in which edges point down. Scores decide the rest, and within a cycle."""
    cycles, below = _condensed(len(scores), sources, targets)
    means = np.bincount(cycles, scores) / np.bincount(cycles)
    places_of_cycles = np.argsort(_topological(below, -means))
    return np.argsort(np.lexsort((-scores, places_of_cycles[cycles])))


def levels(wins: np.ndarray, ties: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A number for each node, which is lower for the winner of each of `wins`, [2, edges]. Scores decide the rest.

    Nodes that tie share one, unless a chain of wins and ties would then go round. So do nodes that nothing tells
    apart, since the result does not depend on how they are numbered.
    """
    size = len(scores)
    cycles = _condensed(size, *wins)[0]
    joined = _condensed(size, *np.hstack([wins, ties, ties[::-1]]))[0]
    is_split = np.isin(joined, joined[wins[0]][joined[wins[0]] == joined[wins[1]]])
    nodes = np.unique(np.where(is_split, size + np.arange(size), joined), return_inverse=True)[1]
    means = (np.bincount(nodes, scores) / np.bincount(nodes)).round(6)
    below = _below(len(means), *nodes[wins[:, cycles[wins[0]] != cycles[wins[1]]]])
    found = np.zeros(len(means), int)
    for level, alike in enumerate(_waves(below, -means)):
        found[alike] = level
    return found[nodes]


def reaches(size: int, sources: np.ndarray, targets: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Whether a path leads from each start to its end. No path is listed: each node holds a set of bits."""
    cycles, below = _condensed(size, sources, targets)
    order = _topological(below, np.zeros(len(below)))
    places = np.argsort(order)
    first, last = places[cycles[starts]], places[cycles[ends]]
    found = first == last
    for low in range(0, len(below), _TARGETS_AT_ONCE):
        high = low + _TARGETS_AT_ONCE
        asked = np.flatnonzero((first < last) & (low <= last) & (last < high))
        if not len(asked):
            continue
        bits = [0] * len(below)
        for place in range(min(high, len(below)) - 1, first[asked].min() - 1, -1):
            reached = 1 << (place - low) if place >= low else 0
            for lower in below[order[place]]:
                reached |= bits[lower]
            bits[order[place]] = reached
        questions = zip(cycles[starts[asked]].tolist(), (last[asked] - low).tolist(), strict=True)
        found[asked] = [bits[node] >> bit & 1 for node, bit in questions]
    return found


def improved_places(places: np.ndarray, sources: np.ndarray, targets: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Moves one node at a time to where it gains most. An edge gains where its source is above its target."""
    pulls: list[list[tuple[int, float]]] = [[] for _ in places]
    for source, target, gain in zip(sources.tolist(), targets.tolist(), gains.tolist(), strict=True):
        pulls[source].append((target, -gain))
        pulls[target].append((source, gain))
    for _ in range(_MOST_SWEEPS):
        positions = places.astype(float).tolist()
        moves = sum(_move(node, own, positions) for node, own in enumerate(pulls))
        places = np.argsort(np.argsort(positions, kind="stable"))
        if not moves:
            break
    return places


def greedy_clusters(size: int, sources: np.ndarray, targets: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Joins the two clusters whose edges gain most together, for as long as any two gain."""
    between: list[dict[int, float]] = [{} for _ in range(size)]
    for source, target, gain in zip(sources.tolist(), targets.tolist(), gains.tolist(), strict=True):
        between[source][target] = between[target][source] = between[source].get(target, 0.0) + gain
    waiting = [(-gain, one, other) for one, own in enumerate(between) for other, gain in own.items() if gain > 0]
    heapq.heapify(waiting)
    joined = []
    while waiting:
        loss, kept, gone = heapq.heappop(waiting)
        if between[kept].get(gone) != -loss:  # One of the two has grown since.
            continue
        if len(between[kept]) < len(between[gone]):
            kept, gone = gone, kept
        joined.append((kept, gone))
        for other, gain in between[gone].items():
            del between[other][gone]
            if other != kept:
                total = between[kept][other] = between[other][kept] = between[kept].get(other, 0.0) + gain
                if total > 0:
                    heapq.heappush(waiting, (-total, kept, other))
        between[gone] = {}
    return cluster_numbers(size, *np.array(joined, np.int64).reshape(-1, 2).T)


def _move(node: int, pulls: list[tuple[int, float]], positions: list[float]) -> bool:
    """Each pull is another node, and what this one gains by passing below it."""
    passed = sorted((positions[other], gain) for other, gain in pulls)
    present = sum(gain for position, gain in passed if position < positions[node])
    best, best_position, total = 0.0, (passed[0][0] - 0.5 if passed else 0.0), 0.0
    for number, (position, gain) in enumerate(passed):
        total += gain
        following = passed[number + 1][0] if number + 1 < len(passed) else position + 1
        if total > best and following > position:
            best, best_position = total, (position + following) / 2
    if best > present + _LEAST_GAIN:
        positions[node] = best_position
    return best > present + _LEAST_GAIN


def _adjacency(size: int, sources: np.ndarray, targets: np.ndarray) -> csr_array:
    return coo_array((np.ones(len(sources), bool), (sources, targets)), (size, size)).tocsr()


def _condensed(size: int, sources: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, list[list[int]]]:
    """Each node's strongly connected component, and for each of those, the ones that it has an edge to."""
    count, cycles = connected_components(_adjacency(size, sources, targets), connection="strong")
    return cycles, _below(count, cycles[sources], cycles[targets])


def _below(size: int, sources: np.ndarray, targets: np.ndarray) -> list[list[int]]:
    below: list[list[int]] = [[] for _ in range(size)]
    for source, target in zip(sources.tolist(), targets.tolist(), strict=True):
        if source != target:
            below[source].append(target)
    return below


def _topological(below: list[list[int]], priorities: np.ndarray) -> list[int]:
    return [node for wave in _waves(below, priorities) for node in wave]


def _waves(below: list[list[int]], priorities: np.ndarray) -> Iterator[list[int]]:
    """Again and again, those with the lowest priority among the nodes that have none left above them."""
    above = np.bincount([target for targets in below for target in targets], minlength=len(below)).tolist()
    keys = priorities.tolist()
    ready = sorted((keys[node], node) for node, count in enumerate(above) if not count)
    while ready:
        lowest, wave = ready[0][0], []
        while ready and ready[0][0] == lowest:
            wave.append(heapq.heappop(ready)[1])
        yield wave
        for node in wave:
            for target in below[node]:
                above[target] -= 1
                if not above[target]:
                    heapq.heappush(ready, (keys[target], target))
