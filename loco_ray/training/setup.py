"""Builds a job's trainer from its config and prepared files."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import torch

from loco_ray.config.sections import ProblemsConfig
from loco_ray.model.adapters import write_note
from loco_ray.model.anchors import ChatAnchor, Drift, TextAnchor
from loco_ray.model.chats import anchoring_chats
from loco_ray.model.classifier import OptionChooser, new_classifier
from loco_ray.model.head import new_head
from loco_ray.model.loading import load_trainable, save_tuned
from loco_ray.model.prompts import is_varied, training_prompts
from loco_ray.model.scorer import LabelScorer
from loco_ray.training.assignment import Assignment
from loco_ray.training.curriculum import ALL_FORMS_FROM
from loco_ray.training.loop import Anchor, Trainer
from loco_ray.training.packs.packfile import PackTable
from loco_ray.training.tasks import LABEL_LOSS, BeliefTask, HeadTask, QuestionTask, Task

Save = Callable[[Path], None]

_BIAS_FACTOR = 7  # A bias is in log-odds, and has much further to go than a unit vector's entries.


class _Setup(NamedTuple):
    task: Task
    save_weights: Save
    anchors: Mapping[str, Anchor] = {}
    own_rates: Mapping[str, float] = {}


def build_trainer(assignment: Assignment, device: torch.device) -> tuple[Trainer, Save]:
    """The trainer, and a function that saves the weights that it has tuned."""
    config = assignment.config
    setup = _set_up(assignment, device)

    def save(folder: Path) -> None:
        setup.save_weights(folder)
        write_note(folder, assignment.spec)

    weights = config.objectives | {LABEL_LOSS: config.train.label_weight, "chat_anchor": config.train.chat_anchor}
    if config.train.anchor:
        weights["anchor"] = config.train.anchor.weight
    trainer = Trainer(
        setup.task,
        PackTable.read(assignment.packs["train"]),
        PackTable.read(assignment.packs["validation"]),
        weights,
        config.train,
        config.packing.residual_budget,
        config.seed,
        setup.anchors,
        setup.own_rates,
    )
    return trainer, save


def _set_up(assignment: Assignment, device: torch.device) -> _Setup:
    config = assignment.config
    train = config.train
    if config.problems and config.trains_head:
        classifier = new_classifier(config.model, train, config.seed, device)
        return _Setup(QuestionTask(classifier, config.problems.consistency_weight), classifier.save)
    if config.model.readout == "head":
        head = new_head(config.model, assignment.topics, train, config.seed, device)
        _freeze_lowest_layers(head.backbone, train.frozen_layers)
        rate = train.head_learning_rate
        rates = {"vectors": rate, "centre": rate / _BIAS_FACTOR, "bias": rate * _BIAS_FACTOR}
        return _Setup(HeadTask(head, assignment.circuits), head.save, own_rates=rates)
    scorer = load_trainable(config.model, train, config.seed, device)
    task: Task = BeliefTask(scorer, assignment.circuits, training_prompts(config.prompts), train.label_weight > 0)
    if config.asks_questions:
        chooser = OptionChooser(scorer, config.prompts.system)
        task = QuestionTask(chooser, ProblemsConfig().consistency_weight, train.label_weight > 0)
    return _Setup(task, partial(save_tuned, scorer.model, scorer.tokenizer), _anchors(scorer, assignment))


def _freeze_lowest_layers(encoder: torch.nn.Module, share: float) -> None:
    """With all that comes before them, so that the backward pass ends above them."""
    stacks = [module for module in encoder.modules() if isinstance(module, torch.nn.ModuleList)]
    layers = max(stacks, key=len, default=torch.nn.ModuleList())
    if count := int(share * len(layers)):
        first_tuned = next(layers[count].parameters())
        for parameter in takewhile(lambda each: each is not first_tuned, encoder.parameters()):
            parameter.requires_grad_(False)


def _anchors(scorer: LabelScorer, assignment: Assignment) -> dict[str, Anchor]:
    train = assignment.config.train
    trains_chat = any(prompt.chat or prompt.system for prompt in training_prompts(assignment.config.prompts))
    drift = Drift(scorer.model)
    anchors: dict[str, Anchor] = {}
    if train.anchor:
        anchors["anchor"] = Anchor(TextAnchor(drift, scorer.tokenizer, assignment.anchor_text, train.anchor))
    if train.chat_anchor and trains_chat and scorer.can_chat:
        start = ALL_FORMS_FROM if is_varied(assignment.config.prompts) else 0
        anchors["chat_anchor"] = Anchor(ChatAnchor(drift, scorer.tokenizer, anchoring_chats()), start)
    return anchors
