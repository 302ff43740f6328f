"""The loss over training, with round numbers for its axes."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

_MOST_POINTS = 200

Points = list[tuple[float, float]]


class Curves(NamedTuple):
    train: Points
    validation: Points
    steps_per_point: int
    x_ticks: list[float]
    y_ticks: list[float]


def loss_curves(history: Sequence[Mapping[str, float]]) -> Curves | None:
    train, validation = (
        [(record["step"], record[key]) for record in history if math.isfinite(record.get(key, math.nan))]
        for key in ("loss", "validation_loss")
    )
    if not train:
        return None
    last, size = train[-1][0], math.ceil(len(train) / _MOST_POINTS)
    stretches = [train[start : start + size] for start in range(0, len(train), size)]
    train = [(some[-1][0], fmean(loss for _, loss in some)) for some in stretches]
    highest = max(loss for _, loss in train + validation)
    return Curves(train, validation, size, _ticks(last, least_step=1), _ticks(highest if highest > 0 else 1))


def _ticks(highest: float, least_step: float = 0) -> list[float]:
    power = 10 ** math.floor(math.log10(highest / 5))
    step = max(least_step, next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * 6 >= highest))
    return [step * number for number in range(math.ceil(highest / step) + 1)]
