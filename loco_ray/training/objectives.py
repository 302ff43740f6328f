"""The losses. They see scores and circuits, and never the model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity, cross_entropy

from loco_ray.logic.evaluator import Evaluator
from loco_ray.records import AGREE, LABELS, Circuit, Pack


def counts(packs: Iterable[Pack]) -> dict[str, float]:
    """Each objective's normaliser. It needs no scores, so every worker can count a whole step."""
    totals: dict[str, float] = {}
    for pack in packs:
        for group in pack.groups:
            totals[group.objective] = totals.get(group.objective, 0) + group.count
    return totals


class PackedSemanticLoss:
    """-log P(constraint), summed by objective, with one call for all the instances of a shape.

    `agree` is no constraint, and has no circuit.
    """

    def __init__(self, circuits: Mapping[str, Circuit]) -> None:
        self._evaluators = {shape: Evaluator(circuit) for shape, circuit in circuits.items()}

    def __call__(self, packs: Sequence[Pack], log_odds: Tensor) -> dict[str, Tensor]:
        """`log_odds` follows the packs' texts, one pack after another."""
        sums: dict[str, Tensor] = {}
        for objective, shape, slots, weights in _alike(packs, log_odds.device):
            scores = log_odds[slots]
            if objective == AGREE:
                loss = symmetric_kl(*torch.stack([scores, torch.zeros_like(scores)], -1).unbind(1))
            else:
                loss = -self._evaluators[shape].log_probability(scores)
            sums[objective] = sums.get(objective, 0) + (loss * weights).sum()
        return sums


def symmetric_kl(first: Tensor, second: Tensor) -> Tensor:
    """For each row of two tables of logits. It is 0 wherever they agree, so confidence earns nothing."""
    log_p, log_q = first.log_softmax(-1), second.log_softmax(-1)
    return ((log_p.exp() - log_q.exp()) * (log_p - log_q)).sum(-1) / 2


def classifier_loss(
    packs: Sequence[Pack], logits: Tensor, states: Tensor, consistency_weight: float
) -> dict[str, Tensor]:
    """Contrastive Consistency Tuning (Yadla, eq. 1) and its baselines. A group's shape is its label or its place.

    Slot 0 is the original and the last slot its rewrite, or the original again where it has none.
    """
    sums: dict[str, Tensor] = {}
    for objective, label, slots, weights in _alike(packs, logits.device):
        original, rewrite = slots[:, 0], slots[:, -1]
        if objective == AGREE:
            loss = symmetric_kl(logits[original], logits[rewrite])
        else:
            targets = torch.full_like(original, LABELS.index(label) if label in LABELS else int(label))
            loss = cross_entropy(logits[original], targets, reduction="none")
            if objective == "augmented":
                loss = (loss + cross_entropy(logits[rewrite], targets, reduction="none")) / 2
            elif objective == "cct":
                loss = loss + consistency_weight * (1 - cosine_similarity(states[original], states[rewrite]))
        sums[objective] = sums.get(objective, 0) + (loss * weights).sum()
    return sums


def _alike(packs: Sequence[Pack], device: torch.device) -> Iterator[tuple[str, str, Tensor, Tensor]]:
    """Each objective and shape, with its slots as indices into all the packs' texts, and its weights."""
    alike: dict[tuple[str, str], list[tuple[np.ndarray, np.ndarray]]] = {}
    start = 0
    for pack in packs:
        for group in pack.groups:
            alike.setdefault((group.objective, group.shape), []).append((group.slots + start, group.weights))
        start += len(pack.texts)
    for (objective, shape), parts in alike.items():
        slots, weights = (torch.from_numpy(np.concatenate(side)).to(device) for side in zip(*parts, strict=True))
        yield objective, shape, slots.long(), weights
