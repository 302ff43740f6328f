"""Builds a job's trainer from its config and prepared files."""

from collections.abc import Callable
from pathlib import Path

import torch

from loco_ray.config import Config
from loco_ray.corpus.packfile import PackTable
from loco_ray.model.adapters import write_note
from loco_ray.model.classifier import new_classifier
from loco_ray.model.loading import load_trainable, save_tuned
from loco_ray.model.prompts import evaluation_prompt, training_prompts
from loco_ray.records import Circuit
from loco_ray.storage import Location
from loco_ray.training.loop import Trainer
from loco_ray.training.tasks import BeliefTask, ClassifierTask, Task

Save = Callable[[Path], None]


def build_trainer(
    config: Config, packs: dict[str, list[Location]], circuits: dict[str, Circuit], device: torch.device
) -> tuple[Trainer, Save]:
    """The trainer, and a function that saves the weights that it has tuned."""
    task, save_weights = _task(config, circuits, device)

    def save(folder: Path) -> None:
        save_weights(folder)
        write_note(folder, config.model, evaluation_prompt(config.prompts))

    train, validation = PackTable.read(packs["train"]), PackTable.read(packs["validation"])
    budget = config.packing.residual_budget
    return Trainer(task, train, validation, config.objectives, config.train, budget, config.seed), save


def _task(config: Config, circuits: dict[str, Circuit], device: torch.device) -> tuple[Task, Save]:
    if config.problems and config.trains_head:
        classifier = new_classifier(config.model, config.train, config.seed, device)
        return ClassifierTask(classifier, config.problems.consistency_weight), classifier.save
    scorer = load_trainable(config.model, config.train, config.seed, device)
    task = BeliefTask(scorer, circuits, training_prompts(config.prompts))
    return task, lambda folder: save_tuned(scorer.model, scorer.tokenizer, folder)
