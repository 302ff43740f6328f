"""Builds a job's trainer from its config and prepared files."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import torch

from loco_ray.config.sections import Config
from loco_ray.io.storage import Location
from loco_ray.model.adapters import write_note
from loco_ray.model.classifier import new_classifier
from loco_ray.model.loading import load_trainable, save_tuned
from loco_ray.model.perplexity import Anchor
from loco_ray.model.prompts import evaluation_prompt, training_prompts
from loco_ray.packs.packfile import PackTable
from loco_ray.records import Circuit
from loco_ray.training.loop import Trainer
from loco_ray.training.tasks import LABEL_LOSS, BeliefTask, ClassifierTask, Task

Save = Callable[[Path], None]


def build_trainer(
    config: Config,
    packs: Mapping[str, Sequence[Location]],
    circuits: dict[str, Circuit],
    device: torch.device,
    anchor_text: str = "",
) -> tuple[Trainer, Save]:
    """The trainer, and a function that saves the weights that it has tuned."""
    task, save_weights, anchor = _task(config, circuits, device, anchor_text)

    def save(folder: Path) -> None:
        save_weights(folder)
        write_note(folder, config.model, evaluation_prompt(config.prompts))

    train, validation = PackTable.read(packs["train"]), PackTable.read(packs["validation"])
    weights, budget = config.objectives | {LABEL_LOSS: config.train.label_weight}, config.packing.residual_budget
    return Trainer(task, train, validation, weights, config.train, budget, config.seed, anchor), save


def _task(
    config: Config, circuits: dict[str, Circuit], device: torch.device, anchor_text: str
) -> tuple[Task, Save, Anchor | None]:
    if config.problems and config.trains_head:
        classifier = new_classifier(config.model, config.train, config.seed, device)
        return ClassifierTask(classifier, config.problems.consistency_weight), classifier.save, None
    scorer = load_trainable(config.model, config.train, config.seed, device)
    task = BeliefTask(scorer, circuits, training_prompts(config.prompts), config.train.label_weight > 0)
    anchor = Anchor(scorer.model, scorer.tokenizer, anchor_text, config.train.anchor) if config.train.anchor else None
    return task, partial(save_tuned, scorer.model, scorer.tokenizer), anchor
