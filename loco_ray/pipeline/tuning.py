"""The training stage: what each worker does, and how the driver follows it."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, Self

from loco_ray.io.files import atomic, write_json
from loco_ray.model.adapters import NOTE
from loco_ray.pipeline.runfolder import RunFolder
from loco_ray.progress import Bar, held_back, say
from loco_ray.training.assignment import Assignment

if TYPE_CHECKING:
    import torch

Record = dict[str, float]

_LOG_SECONDS = 2


class Step(NamedTuple):
    record: Record
    total: int


Report = Callable[[Step | str], object]
"""Takes each step, and messages for the user."""


def tune(
    assignment: Assignment,
    device: "torch.device",
    report: Report,
    leads: bool = True,
    is_stopped: Callable[[], bool] = bool,
) -> None:
    """Continue from the run folder's last checkpoint, if it has one. The worker that `leads` reports and saves.

    Once it `is_stopped`, all workers return after the step that they are in, and leave a checkpoint.
    """
    from loco_ray.training.checkpoints import load_checkpoint, save_checkpoint
    from loco_ray.training.setup import build_trainer

    config = assignment.config
    folder = RunFolder(config.output_dir)
    with held_back() as notices:
        trainer, save_tuned = build_trainer(assignment, device)
    for notice in notices if leads else ():
        report(notice)
    if state := load_checkpoint(folder.checkpoints):
        trainer.restore(state)
        del state
        if leads:
            report(f"Training continues from step {len(trainer.history):,}.")
    saved_at = time.monotonic()
    for record in trainer.steps():
        stops = trainer.on_any_rank(leads and is_stopped())
        if leads:
            report(Step(record, trainer.schedule.steps))
            is_due = time.monotonic() - saved_at >= config.train.checkpoint_seconds
            if stops or is_due or record["step"] % config.train.checkpoint_steps == 0:
                save_checkpoint(folder.checkpoints, trainer.state())
                saved_at = time.monotonic()
        if stops:
            if leads:
                report(f"Training is saved at step {len(trainer.history):,} of {trainer.schedule.steps:,}.")
            return
    if leads:
        if step := trainer.go_back_to_best():
            report(f"The weights of step {step:,} are kept, since their validation loss was the lowest.")
        write_json(folder.history, trainer.history)
        with atomic(folder.tuned(config.train.method), last=NOTE) as draft:
            save_tuned(draft)


class Follower:
    """A `Report` that shows a bar, and hands the records on a few at a time."""

    def __init__(self, log: Callable[[list[Record]], None]) -> None:
        self._log = log
        self._bar: Bar | None = None
        self._unlogged: list[Record] = []
        self._logged_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._flush()
        if self._bar:
            self._bar.__exit__(failure)

    def __call__(self, event: Step | str) -> None:
        if isinstance(event, str):
            say(event)
            return
        self._bar = self._bar or Bar("Training", event.total, "steps")
        self._bar.advance(int(event.record["step"]) - self._bar.done, f"loss {event.record['loss']:.3f}")
        self._unlogged.append(event.record)
        if time.monotonic() - self._logged_at > _LOG_SECONDS:
            self._flush()

    def _flush(self) -> None:
        if self._unlogged:
            self._log(self._unlogged)
        self._unlogged, self._logged_at = [], time.monotonic()
