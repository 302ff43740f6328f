"""A task joins a model to its losses, which is all that the loop needs to know of either."""

import random
from collections.abc import Mapping, Sequence
from typing import Protocol

import torch
from torch import Tensor

from loco_ray.config import PromptFormat
from loco_ray.model.classifier import Classifier
from loco_ray.model.scorer import Scorer
from loco_ray.records import Circuit, Pack
from loco_ray.training.objectives import PackedSemanticLoss, classifier_loss


class Task(Protocol):
    @property
    def model(self) -> torch.nn.Module: ...

    def sums(self, packs: Sequence[Pack], draws: Sequence[random.Random]) -> dict[str, Tensor]:
        """Each objective's loss, summed. A pack's random choices come from its own draw, whichever worker has it."""


class BeliefTask:
    """The semantic loss on the model's own answers, each pack in one of the prompt formats."""

    def __init__(self, scorer: Scorer, circuits: Mapping[str, Circuit], prompts: Sequence[PromptFormat]) -> None:
        self.model, self._scorer, self._prompts = scorer.model, scorer, prompts
        self._loss = PackedSemanticLoss(circuits)

    def sums(self, packs: Sequence[Pack], draws: Sequence[random.Random]) -> dict[str, Tensor]:
        chosen = [draw.choice(self._prompts) for draw in draws]
        prompts = [prompt for pack, prompt in zip(packs, chosen, strict=True) for _ in pack.texts]
        return self._loss(packs, self._scorer.log_odds([text for pack in packs for text in pack.texts], prompts))


class ClassifierTask:
    """A head on the model's pooled states, trained on problems and their rewrites."""

    def __init__(self, classifier: Classifier, consistency_weight: float) -> None:
        self.model, self._consistency_weight = classifier, consistency_weight

    def sums(self, packs: Sequence[Pack], draws: Sequence[random.Random]) -> dict[str, Tensor]:
        logits, states = self.model(self.model.encode([text for pack in packs for text in pack.texts]))
        return classifier_loss(packs, logits, states, self._consistency_weight)
