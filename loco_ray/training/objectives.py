"""The losses. They see scores and circuits, and never the model."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from loco_ray.logic.evaluator import Evaluator
from loco_ray.records import Circuit, Pack


def counts(packs: Iterable[Pack]) -> Counter[str]:
    """Each objective's normaliser. It needs no scores, so every worker can count a whole step."""
    totals: Counter[str] = Counter()
    for pack in packs:
        for group in pack.groups:
            totals[group.objective] += group.count
    return totals


class PackedSemanticLoss:
    """-log P(constraint), summed by objective, with one call for all the instances of a shape."""

    def __init__(self, circuits: Mapping[str, Circuit]) -> None:
        self._evaluators = {shape: Evaluator(circuit) for shape, circuit in circuits.items()}

    def __call__(self, packs: Sequence[Pack], log_odds: Tensor) -> dict[str, Tensor]:
        """`log_odds` follows the packs' texts, one pack after another."""
        alike: dict[tuple[str, str], list[tuple[np.ndarray, np.ndarray]]] = {}
        start = 0
        for pack in packs:
            for group in pack.groups:
                alike.setdefault((group.objective, group.shape), []).append((group.slots + start, group.weights))
            start += len(pack.texts)
        sums: dict[str, Tensor] = {}
        for (objective, shape), parts in alike.items():
            slots, weights = (
                torch.from_numpy(np.concatenate(side)).to(log_odds.device) for side in zip(*parts, strict=True)
            )
            loss = -(self._evaluators[shape].log_probability(log_odds[slots]) * weights).sum()
            sums[objective] = sums.get(objective, 0) + loss
        return sums
