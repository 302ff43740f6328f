"""Finds the unlabelled items whose answers are sure enough to be taught as labels."""

from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from loco_ray.inference.probe import Probe, within

_NEIGHBOURS = 10
_FROM_NEIGHBOURS = 0.8
_SPREADING_STEPS, _ROUNDS = 5, 3
_KEPT = 0.7
_EVENING, _MOST_EVENING, _EVENING_BY_LOG_OF_CLASSES = 0.3, 0.65, 0.156
"""How far the outcomes' shares are drawn towards equal. All the way would wreck a pool in which some are rare."""
_ROWS_AT_ONCE = 1024


class Taught(NamedTuple):
    weights: np.ndarray
    """The probe's, once it has learnt from the guesses."""
    guesses: dict[int, int]
    """The surest rows of each outcome, with that outcome."""


class SelfTrainer:
    def __init__(self, probe: Probe, rows: np.ndarray) -> None:
        """`rows` are those to learn from, with or without labels."""
        self._probe, self._rows = probe, rows

    def agreement(self) -> float:
        """How often a row and its neighbours get the same answer, before anything is learnt."""
        answers, pairs = self._probe.probabilities(self._probe.start, self._rows).argmax(1), self._neighbours.tocoo()
        return float(np.average(answers[pairs.row] == answers[pairs.col], weights=pairs.data))

    def teach(self, labelled: np.ndarray) -> Taught:
        """It sees the facts of the `labelled` rows alone."""
        probe, rows = self._probe, self._rows
        is_seen = np.isin(rows, labelled)
        allowed = probe.allowed(rows) | ~is_seen[:, None]
        # A row whose facts are hidden stands for a new text, so it is never taught its own guess.
        is_open = (allowed.sum(1) > 1) & (is_seen | ~probe.has_facts[rows])
        settled = labelled[probe.truth[labelled] >= 0]
        evening = _EVENING
        if not len(settled):  # Of many classes, names alone favour a few.
            evening = np.clip(
                _EVENING_BY_LOG_OF_CLASSES * np.log(max(1, probe.classes)), _EVENING, _MOST_EVENING
            ).item()
        taught = Taught(probe.fit(settled), {})
        for _ in range(_ROUNDS):
            spread = own = within(probe.probabilities(taught.weights, rows), allowed)
            for _ in range(_SPREADING_STEPS):
                spread = within(_FROM_NEIGHBOURS * (self._neighbours @ spread) + (1 - _FROM_NEIGHBOURS) * own, allowed)
            evened = _evened(within(np.square(spread), allowed), evening, allowed)
            guesses = _surest_of_each(evened[is_open], rows[is_open])
            taught = Taught(probe.fit(settled, guesses), guesses)
        return taught

    @cached_property
    def _neighbours(self) -> csr_array:
        return _neighbours(self._probe.vectors[self._rows, :-1])


def _neighbours(vectors: np.ndarray) -> csr_array:
    """[rows, rows]: each row's weights for those that are nearest to it, or that it is nearest to. They sum to 1."""
    size, count = len(vectors), min(_NEIGHBOURS, len(vectors) - 1)
    nearest, weights = [], []
    for start in range(0, size, _ROWS_AT_ONCE):
        cosines = vectors[start : start + _ROWS_AT_ONCE] @ vectors.T
        np.fill_diagonal(cosines[:, start:], -np.inf)
        nearest.append(np.argpartition(cosines, -count)[:, -count:].copy())
        weights.append(np.take_along_axis(cosines, nearest[-1], 1).clip(1e-3) ** 3)
    graph = csr_array(
        (np.vstack(weights).ravel(), np.vstack(nearest).ravel(), np.arange(size + 1) * count), (size, size)
    )
    graph = graph + graph.T
    return csr_array(graph / graph.sum(1)[:, None])


def _evened(probabilities: np.ndarray, evening: float, allowed: np.ndarray) -> np.ndarray:
    shares = probabilities.mean(0) ** (1 - evening)
    for _ in range(5):
        probabilities = within(probabilities * (shares / probabilities.mean(0).clip(1e-12)), allowed)
    return probabilities


def _surest_of_each(probabilities: np.ndarray, rows: np.ndarray) -> dict[int, int]:
    order = np.argsort(-probabilities.max(1), kind="stable")
    rows, outcomes = rows[order], probabilities.argmax(1)[order]
    guesses: dict[int, int] = {}
    for outcome in np.unique(outcomes).tolist():
        own = rows[outcomes == outcome]
        guesses |= dict.fromkeys(own[: ceil(_KEPT * len(own) - 0.5)].tolist(), outcome)
    return guesses
