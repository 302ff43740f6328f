"""Which stages a job has, worked out once."""

from dataclasses import dataclass
from typing import NamedTuple

from loco_ray.config.sections import Config

TRAINING_SPLITS = ("train", "validation")


class Command(NamedTuple):
    """What is asked for. The run folder may hold part of it already."""

    prepares: bool = False
    trains: bool = False
    evaluates: bool = False


COMMANDS = {
    "prepare": Command(prepares=True),
    "train": Command(trains=True),
    "evaluate": Command(evaluates=True),
    "run": Command(trains=True, evaluates=True),
}


@dataclass(frozen=True)
class Plan:
    command: str
    prepares: bool
    trains: bool
    asks_hosted: bool
    stages: tuple[str, ...]
    """Of our own model, those that are evaluated: base, tuned, both or neither. The last is corrected."""
    evaluated_split: str | None

    @property
    def asked(self) -> Command:
        return COMMANDS[self.command]

    @property
    def only_asks_hosted(self) -> bool:
        return self.asks_hosted and not self.stages

    @property
    def splits(self) -> list[str]:
        """All that the job reads. A validation split is used in training where there is one."""
        splits = list(TRAINING_SPLITS) if self.prepares else []
        return [*splits, self.evaluated_split] if self.evaluated_split else splits

    @property
    def required_splits(self) -> list[str]:
        return [split for split in self.splits if split != "validation" or split == self.evaluated_split]


def make_plan(config: Config, command: str, is_tuned: bool) -> Plan:
    """The stages of this command. `is_tuned` says whether tuned weights are there already."""
    asked = COMMANDS[command]
    trains = asked.trains and not is_tuned
    asks_hosted = asked.evaluates and config.hosted is not None
    stages: tuple[str, ...]
    if not asked.evaluates or (asks_hosted and not asked.trains):
        stages = ()
    elif not (trains or is_tuned):
        stages = ("base",)
    elif config.evaluation.base and not config.trains_head:  # An untrained head has no answers to speak of.
        stages = ("base", "tuned")
    else:
        stages = ("tuned",)
    split = config.evaluation.split if asked.evaluates else None
    return Plan(command, asked.prepares or trains, trains, asks_hosted, stages, split)
