"""Matchings in a bipartite graph, given as arrays: each edge's left node, its right node and its gain."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, min_weight_full_bipartite_matching

_EDGES_AT_ONCE = 2000
_STEPS = 2**30
"""In a unit of gain. SciPy's solver may not end where rounding hides a difference, so it gets whole numbers."""
_ROUNDS = 50


def best_matching(left: np.ndarray, right: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Which edges gain most together, when no two may share a node."""
    chosen, edges = np.zeros(len(gains), bool), np.flatnonzero(gains > 0)
    while len(edges):  # An edge that outweighs its best rivals at both ends together is in every best matching.
        own = gains[edges]
        sure = edges[own > _best_rival(left[edges], own) + _best_rival(right[edges], own)]
        chosen[sure], before = True, len(edges)
        edges = edges[~np.isin(left[edges], left[sure]) & ~np.isin(right[edges], right[sure])]
        if len(edges) > 0.99 * before:
            break
    # The solver's time grows with the square of the nodes, so it gets a few connected parts at a time.
    rows, columns = _dense(left[edges]), _dense(right[edges]) + len(edges)
    links = coo_array((np.ones(len(edges), bool), (rows, columns)), (2 * len(edges),) * 2)
    part = connected_components(links, directed=False)[1][rows]
    batch = (np.bincount(part).cumsum() // _EDGES_AT_ONCE)[part]
    order = np.argsort(batch, kind="stable")
    for some in np.split(edges[order], np.flatnonzero(np.diff(batch[order])) + 1) if len(edges) else ():
        chosen[some] = _assigned(_dense(left[some]), _dense(right[some]), gains[some])
    return chosen


def edge_probabilities(left: np.ndarray, right: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Each edge's chance, where a matching's log-odds are its gains. By belief propagation, which is exact on trees."""
    odds, room = np.exp(gains.clip(max=30)), np.ones(len(gains))
    for _ in range(_ROUNDS):
        claim = odds / (1 + (np.bincount(left, odds * room)[left] - odds * room).clip(min=0))
        room = 1 / (1 + (np.bincount(right, claim)[right] - claim).clip(min=0))
    return odds * room / (1 + np.bincount(left, odds * room)[left])


def _best_rival(nodes: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """For each edge, the highest gain of another at its node, or 0."""
    best, second = np.zeros((2, nodes.max() + 1))
    np.maximum.at(best, nodes, gains)
    is_best = gains == best[nodes]
    is_best &= np.bincount(nodes, is_best)[nodes] == 1
    np.maximum.at(second, nodes, gains * ~is_best)
    return np.where(is_best, second[nodes], best[nodes])


def _assigned(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Each row also has a column of its own, which stands for no match."""
    spare, width = np.arange(rows.max() + 1), columns.max() + 1
    weights = np.concatenate([np.ceil(gains * _STEPS), np.zeros(len(spare))]) + 1
    matrix = coo_array((weights, (np.concatenate([rows, spare]), np.concatenate([columns, width + spare]))))
    return min_weight_full_bipartite_matching(matrix.tocsr(), maximize=True)[1][rows] == columns


def _dense(nodes: np.ndarray) -> np.ndarray:
    return np.unique(nodes, return_inverse=True)[1]
