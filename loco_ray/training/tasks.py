"""A task joins a model to its losses, which is all that the loop needs to know of either."""

import random
from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

import torch
from torch import Tensor

from loco_ray.config.model import PromptFormat
from loco_ray.model.classifier import Chooser
from loco_ray.model.head import PredicateHead
from loco_ray.model.prompts import after_context, document_context
from loco_ray.model.scorer import LabelScorer
from loco_ray.records import Circuit, Pack
from loco_ray.training.curriculum import lesson
from loco_ray.training.objectives import PackedSemanticLoss, classifier_loss, counts

LABEL_LOSS = "labels"


class Task(Protocol):
    has_lanes: bool
    """Whether two threads may each take some of a batch's packs."""

    @property
    def model(self) -> torch.nn.Module: ...

    def counts(self, packs: Collection[Pack]) -> dict[str, float]:
        """Each loss's normaliser."""

    def sums(self, packs: Sequence[Pack], draws: Sequence[random.Random], progress: float = 1) -> dict[str, Tensor]:
        """Each objective's loss, summed. A pack's random choices come from its own draw, whichever worker has it.

        `progress` is the share of training that is behind.
        """


class BeliefTask:
    """The semantic loss on the model's own answers, each pack in the form that the curriculum gives it.

    That loss sees only the odds between the labels. With `teaches_labels`, the model also learns to write one of them.
    """

    def __init__(
        self,
        scorer: LabelScorer,
        circuits: Mapping[str, Circuit],
        prompts: Sequence[PromptFormat],
        teaches_labels: bool = False,
    ) -> None:
        self.model, self._scorer, self._prompts = scorer.model, scorer, prompts
        self._loss = PackedSemanticLoss(circuits)
        self._teaches_labels = teaches_labels
        self.has_lanes = scorer.trains_in_lanes

    def counts(self, packs: Collection[Pack]) -> dict[str, float]:
        return counts(packs) | ({LABEL_LOSS: sum(len(pack.texts) for pack in packs)} if self._teaches_labels else {})

    def sums(self, packs: Sequence[Pack], draws: Sequence[random.Random], progress: float = 1) -> dict[str, Tensor]:
        texts, prompts = [], []
        signs: list[int] = []
        for pack, draw in zip(packs, draws, strict=True):
            chosen = lesson(pack, self._prompts, draw, progress)
            signs += chosen.signs
            documents = pack.documents or [pack.document] * len(pack.texts)
            for document, sentence in zip(documents, chosen.sentences, strict=True):
                text, prompt = after_context(document_context(document), sentence, chosen.prompt)
                texts.append(text)
                prompts.append(prompt)
        if self._teaches_labels:
            log_odds, log_mass = self._scorer.log_odds_and_mass(texts, prompts)
            label_loss = {LABEL_LOSS: -log_mass.sum()}
        else:
            log_odds, label_loss = self._scorer.log_odds(texts, prompts), {}
        return self._loss(packs, log_odds * log_odds.new_tensor(signs)) | label_loss


class HeadTask:
    """The semantic loss on a head's answers. Each pack is one text, and names the predicates that it speaks of."""

    has_lanes = False

    def __init__(self, head: PredicateHead, circuits: Mapping[str, Circuit]) -> None:
        self.model = head
        self._loss = PackedSemanticLoss(circuits)

    def counts(self, packs: Collection[Pack]) -> dict[str, float]:
        return counts(packs)

    def sums(self, packs: Sequence[Pack], draws: Sequence[random.Random], progress: float = 1) -> dict[str, Tensor]:
        log_odds = self.model(self.model.encode([pack.document for pack in packs]))
        columns, width = self.model.columns, log_odds.shape[1]
        places = [row * width + columns[name] for row, pack in enumerate(packs) for name in pack.texts]
        return self._loss(packs, log_odds.flatten()[torch.tensor(places, device=log_odds.device)])


class QuestionTask:
    """The objectives of Contrastive Consistency Tuning, on a head's labels or a language model's choice of option."""

    def __init__(self, chooser: Chooser, consistency_weight: float, teaches_labels: bool = False) -> None:
        self.model, self.has_lanes, self._chooser = chooser.tuned, chooser.has_lanes, chooser
        self._consistency_weight, self._teaches_labels = consistency_weight, teaches_labels

    def counts(self, packs: Collection[Pack]) -> dict[str, float]:
        return counts(packs) | ({LABEL_LOSS: sum(len(pack.texts) for pack in packs)} if self._teaches_labels else {})

    def sums(self, packs: Sequence[Pack], draws: Sequence[random.Random], progress: float = 1) -> dict[str, Tensor]:
        needs_states = any(group.objective == "cct" for pack in packs for group in pack.groups)
        logits, states, log_mass = self._chooser.choose([text for pack in packs for text in pack.texts], needs_states)
        sums = classifier_loss(packs, logits, states, self._consistency_weight)
        # The label loss is also all that teaches a free answer.
        return sums | ({LABEL_LOSS: -log_mass.sum()} if self._teaches_labels else {})
