"""Builds a job's trainer from its config and prepared files."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch

from loco_ray.model.adapters import write_note
from loco_ray.model.classifier import new_classifier
from loco_ray.model.head import new_head
from loco_ray.model.loading import load_trainable, save_tuned
from loco_ray.model.perplexity import Anchor
from loco_ray.model.prompts import training_prompts
from loco_ray.packs.packfile import PackTable
from loco_ray.training.assignment import Assignment
from loco_ray.training.loop import Trainer
from loco_ray.training.tasks import LABEL_LOSS, BeliefTask, ClassifierTask, HeadTask, Task

Save = Callable[[Path], None]

_BIAS_FACTOR = 7  # A bias is in log-odds, and has much further to go than a unit vector's entries.


class _Setup(NamedTuple):
    task: Task
    save_weights: Save
    anchor: Anchor | None = None
    own_rates: Mapping[str, float] = {}


def build_trainer(assignment: Assignment, device: torch.device) -> tuple[Trainer, Save]:
    """The trainer, and a function that saves the weights that it has tuned."""
    config = assignment.config
    setup = _set_up(assignment, device)

    def save(folder: Path) -> None:
        setup.save_weights(folder)
        write_note(folder, assignment.spec)

    trainer = Trainer(
        setup.task,
        PackTable.read(assignment.packs["train"]),
        PackTable.read(assignment.packs["validation"]),
        config.objectives | {LABEL_LOSS: config.train.label_weight},
        config.train,
        config.packing.residual_budget,
        config.seed,
        setup.anchor,
        setup.own_rates,
    )
    return trainer, save


def _set_up(assignment: Assignment, device: torch.device) -> _Setup:
    config = assignment.config
    train = config.train
    if config.problems and config.trains_head:
        classifier = new_classifier(config.model, train, config.seed, device)
        return _Setup(ClassifierTask(classifier, config.problems.consistency_weight), classifier.save)
    if config.model.readout == "head":
        head = new_head(config.model, assignment.topics, train, config.seed, device)
        rate = train.head_learning_rate
        rates = {"vectors": rate, "centre": rate / _BIAS_FACTOR, "bias": rate * _BIAS_FACTOR}
        return _Setup(HeadTask(head, assignment.circuits), head.save, own_rates=rates)
    scorer = load_trainable(config.model, train, config.seed, device)
    task = BeliefTask(scorer, assignment.circuits, training_prompts(config.prompts), train.label_weight > 0)
    anchor = Anchor(scorer.model, scorer.tokenizer, assignment.anchor_text, train.anchor) if train.anchor else None
    return _Setup(task, partial(save_tuned, scorer.model, scorer.tokenizer), anchor)
