"""Where a person's time is best spent: which rows to label next, and which labels to look at again."""

from copy import copy

import numpy as np

from loco_ray.inference.probe import Probe

_CANDIDATES_FOR_EACH = 15
_MOST_CLUSTERED = 20_000
_MOST_FOR_A_CAREFUL_START = 500
_OF_THE_WORDINGS, _PULL_TO_START = 0.3, 0.3
_FEW_FOR_A_CLASS = 10
_SUSPECTED = 0.05
_NEIGHBOURS = 10
_ROWS_AT_ONCE = 1024


def worth_labelling(probe: Probe, candidates: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """So many of the candidate rows, best first, and the likeliest outcome of each."""
    weights, settled = probe.fit(np.flatnonzero(probe.has_facts)), np.flatnonzero(probe.truth >= 0)
    guesses, margins = np.zeros(len(probe.vectors), int), np.zeros(len(probe.vectors))
    for rows in _parts(candidates):
        probabilities = np.pad(probe.given_facts(weights, rows), ((0, 0), (0, 1)))
        second, first = np.partition(probabilities, -2)[:, -2:].T
        guesses[rows], margins[rows] = probabilities.argmax(1), np.log(first) - np.log(second.clip(1e-12))
    if len(settled) < probe.classes:  # The model knows too little yet for its doubts to mean much.
        chosen = _typical(probe, probe.sample(candidates, max(count, _MOST_CLUSTERED)), count, settled)
    else:
        wanted = max(count, min(_CANDIDATES_FOR_EACH * count, len(candidates) // 3, _MOST_CLUSTERED))
        doubtful = candidates[np.argsort(margins[candidates], kind="stable")[:wanted]]
        chosen = _typical(probe, doubtful, count, settled[:0])
        chosen = chosen[np.argsort(margins[chosen], kind="stable")]
    return chosen, guesses[chosen]


def doubts(probe: Probe) -> tuple[np.ndarray, np.ndarray]:
    """For each row: how doubtful its facts are, from 0 to 1, and its likeliest outcome by the other rows' facts."""
    probe = copy(probe)  # One that is slow to believe any one label, and the classes' names where labels are many.
    of_wordings = min(1, max(_OF_THE_WORDINGS, _FEW_FOR_A_CLASS * probe.classes / len(probe.vectors)))
    probe.start, probe.pull = of_wordings * probe.start, _PULL_TO_START
    everything = np.arange(len(probe.vectors))
    belief, guesses, is_trusted = np.ones(len(everything)), np.zeros(len(everything), int), probe.has_facts
    for _ in range(2):  # The second time, without learning from the likeliest mistakes.
        for others, held_out in probe.folds(everything):
            seen = others[is_trusted[others]]
            weights, voters = probe.fit(seen), probe.sample(seen[probe.truth[seen] >= 0])
            for rows in _parts(held_out):
                probabilities, allowed = probe.probabilities(weights, rows), probe.allowed(rows)
                guesses[rows] = probabilities.argmax(1)
                belief[rows] = (probabilities * allowed).sum(1) * (_votes(probe, rows, voters, allowed) + 0.1)
        is_trusted = probe.has_facts & (belief >= np.quantile(belief, _SUSPECTED))
    by_mistake = 2 * _SUSPECTED / len(probe.outcomes)
    return by_mistake / (by_mistake + belief), guesses


def _votes(probe: Probe, rows: np.ndarray, voters: np.ndarray, allowed: np.ndarray) -> np.ndarray | float:
    """The share of each row's nearest voters whose outcome its facts allow."""
    if len(voters) <= _NEIGHBOURS:
        return 1.0
    nearest = np.argpartition(probe.vectors[rows] @ probe.vectors[voters].T, -_NEIGHBOURS)[:, -_NEIGHBOURS:]
    return np.take_along_axis(allowed, probe.truth[voters][nearest], 1).mean(1)


def _typical(probe: Probe, rows: np.ndarray, count: int, covered: np.ndarray) -> np.ndarray:
    """The row at the heart of each of `count` clusters, largest first, but for those that hold a `covered` row."""
    from sklearn.cluster import KMeans

    if len(rows) <= count:
        return rows
    vectors = probe.vectors[np.concatenate([rows, covered])]
    start = "k-means++" if count <= _MOST_FOR_A_CAREFUL_START else "random"
    clusters = KMeans(count + len(covered), init=start, n_init=1, max_iter=20, random_state=probe.seed).fit(vectors)
    own, taken = np.split(clusters.labels_, [len(rows)])
    distances = np.square(vectors[: len(rows)] - clusters.cluster_centers_[own]).sum(1)
    by_distance = np.argsort(distances, kind="stable")
    is_heart = np.zeros(len(rows), bool)
    is_heart[by_distance[np.unique(own[by_distance], return_index=True)[1]]] = True
    return rows[np.lexsort([-np.bincount(own)[own], np.isin(own, taken), ~is_heart])[:count]]


def _parts(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE)]
