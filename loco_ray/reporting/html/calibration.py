"""Whether a model's probabilities mean what they say."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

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
    members: list[list[float]] = [[] for _ in range(_BINS)]
    true = [0] * _BINS
    for belief in beliefs:
        truth = facts.get(belief.subject, {}).get(belief.key)
        p = belief.p if belief.answer is None else belief.posterior
        if truth is not None and p is not None and not belief.abstained:
            number = min(int(p * _BINS), _BINS - 1)
            members[number].append(p)
            true[number] += truth
    bins = [Bin(fmean(some), count / len(some), len(some)) for some, count in zip(members, true, strict=True) if some]
    if not bins:
        return None
    return Calibration(bins, fmean([abs(b.probability - b.true_share) for b in bins], [b.size for b in bins]))
