"""A task joins a model to its losses, which is all that the loop needs to know of either."""

import random
from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

import torch
from torch import Tensor

from loco_ray.config.model import PromptFormat
from loco_ray.model.classifier import Classifier
from loco_ray.model.head import PredicateHead
from loco_ray.model.prompts import after_context, document_context
from loco_ray.model.scorer import LabelScorer
from loco_ray.records import Circuit, Pack
from loco_ray.training.curriculum import lesson
from loco_ray.training.objectives import PackedSemanticLoss, classifier_loss, counts
from loco_ray.training.packs.question_packs import asking_of

LABEL_LOSS = "labels"
_NO_OPTION = -1e4  # Finite, since a divergence subtracts one from another.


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


class ClassifierTask:
    """A head on the model's pooled states, trained on problems and their rewrites."""

    has_lanes = False

    def __init__(self, classifier: Classifier, consistency_weight: float) -> None:
        self.model, self._consistency_weight = classifier, consistency_weight

    def counts(self, packs: Collection[Pack]) -> dict[str, float]:
        return counts(packs)

    def sums(self, packs: Sequence[Pack], draws: Sequence[random.Random], progress: float = 1) -> dict[str, Tensor]:
        logits, states = self.model(self.model.encode([text for pack in packs for text in pack.texts]))
        return classifier_loss(packs, logits, states, self._consistency_weight)


class QuestionTask:
    """The model's own choice among a question's options takes the place of a classifier's head."""

    def __init__(self, scorer: LabelScorer, system: str, consistency_weight: float, teaches_labels: bool) -> None:
        self.model, self._scorer, self._system = scorer.model, scorer, system
        self._consistency_weight, self._teaches_labels = consistency_weight, teaches_labels
        _turn_off_dropout(scorer.model)
        self.has_lanes = scorer.trains_in_lanes

    def counts(self, packs: Collection[Pack]) -> dict[str, float]:
        return counts(packs) | ({LABEL_LOSS: sum(len(pack.texts) for pack in packs)} if self._teaches_labels else {})

    def sums(self, packs: Sequence[Pack], draws: Sequence[random.Random], progress: float = 1) -> dict[str, Tensor]:
        askings = [asking_of(text) for pack in packs for text in pack.texts]
        questions = [  # Sorted by the options' texts, so that every order of a question has the same columns.
            each._replace(labels=tuple(label for _, label in sorted(zip(asking.options, each.labels, strict=True))))
            for asking, each in zip(askings, self._scorer.encoder.encode_askings(askings, self._system), strict=True)
        ]
        log_probs = self._scorer.option_log_probs(questions)
        sizes = torch.tensor([len(asking.options) for asking in askings], device=log_probs.device)
        log_probs = log_probs.masked_fill(
            torch.arange(log_probs.shape[1], device=sizes.device) >= sizes[:, None], _NO_OPTION
        )
        needs_states = any(group.objective == "cct" for pack in packs for group in pack.groups)
        states = self._scorer.prompt_states(questions) if needs_states else log_probs
        sums = classifier_loss(packs, log_probs, states, self._consistency_weight)
        if self._teaches_labels:  # It is also all that teaches a free answer. What fills a blank is left as it was.
            is_written = sizes.new_tensor([not asking.in_blank for asking in askings])
            sums[LABEL_LOSS] = -(log_probs.logsumexp(-1) * is_written).sum()
        return sums


def _turn_off_dropout(model: torch.nn.Module) -> None:
    """The model's own, and not an adapter's. Askings would differ by its noise, and learn to agree by being unsure."""
    for name, module in model.named_modules():
        for rate in ("p", "dropout", "attention_dropout", "activation_dropout") if "lora_dropout" not in name else ():
            if isinstance(getattr(module, rate, None), float) and (rate != "p" or isinstance(module, torch.nn.Dropout)):
                setattr(module, rate, 0.0)
