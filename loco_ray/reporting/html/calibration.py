"""Whether a model's probabilities mean what they say."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from loco_ray.evaluation.metrics import with_truth
from loco_ray.records import Belief, Facts

_BINS = 10


class Bin(NamedTuple):
    probability: float
    true_share: float
    size: int


class Calibration(NamedTuple):
    bins: list[Bin]
    error: float
    """The expected calibration error: the mean gap between the two, over statements."""


def calibration(facts: Facts, beliefs: Sequence[Belief]) -> Calibration | None:
    """A corrected answer goes by its posterior. Where it has none, `p` is no longer what the answer rests on."""
    members: dict[int, list[tuple[float, bool]]] = {}
    for belief, truth in with_truth(facts, beliefs):
        p = belief.p if belief.answer is None else belief.posterior
        if p is not None and not belief.abstained:
            members.setdefault(min(int(p * _BINS), _BINS - 1), []).append((p, truth))
    bins = [
        Bin(fmean(p for p, _ in some), fmean(truth for _, truth in some), len(some))
        for _, some in sorted(members.items())
    ]
    if not bins:
        return None
    return Calibration(bins, fmean([abs(b.probability - b.true_share) for b in bins], [b.size for b in bins]))
