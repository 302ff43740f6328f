"""The training stage: what each worker does, and how the driver follows it."""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from loco_ray.io.files import atomic, write_json
from loco_ray.model.adapters import NOTE
from loco_ray.process.signals import is_terminating, uninterrupted
from loco_ray.progress import Bar, held_back, say
from loco_ray.runs.runfolder import RunFolder
from loco_ray.training.assignment import Assignment

if TYPE_CHECKING:
    import torch

    from loco_ray.training.loop import Trainer

Record = dict[str, float]

_LOG_SECONDS = 2


class Step(NamedTuple):
    record: Record
    total: int


Report = Callable[[Step | str], object]
"""Takes each step, and messages for the user."""


class Tuning:
    """Continues from the run folder's last checkpoint, if it has one. The worker that `leads` reports and saves."""

    def __init__(self, assignment: Assignment, report: Report, leads: bool = True) -> None:
        self._assignment, self._config, self._leads = assignment, assignment.config.train, leads
        self._report: Report = report if leads else lambda _: None
        self._folder = RunFolder(assignment.config.output_dir)
        self._state_lock = threading.RLock()
        self._savable: Trainer | None = None  # The trainer, while its state is that of a finished step.
        self._saved_step, self._saved_at = 0, time.monotonic()
        self._is_stopped = False

    def run(self, device: "torch.device", should_stop: Callable[[], bool]) -> None:
        """Once any worker `should_stop`, all return after the step that they are in, and leave a checkpoint."""
        trainer, save_tuned = self._restored_trainer(device)
        try:
            with closing(self._steps(trainer)) as steps:
                for record in steps:
                    stops = trainer.on_any_rank(should_stop() or self._is_stopped)
                    self._report(Step(record, trainer.schedule.steps))
                    if stops:
                        self.stop()
                        return
                    is_due = time.monotonic() - self._saved_at >= self._config.checkpoint_seconds
                    if is_due or record["step"] % self._config.checkpoint_steps == 0:
                        self._save(trainer)
        except KeyboardInterrupt:
            if is_terminating():
                self.stop()
            raise
        finally:
            with self._state_lock:
                self._savable = None
        if self._leads:
            with uninterrupted(), self._state_lock:
                self._store_weights(trainer, save_tuned)

    def stop(self) -> None:
        """Saves the last finished step now, from any thread. The step in progress may outlast a SIGTERM's grace."""
        with self._state_lock:
            if (trainer := self._savable) and trainer.history and not self._is_stopped:
                self._save(trainer)
                self._report(f"Training is saved at step {len(trainer.history):,} of {trainer.schedule.steps:,}.")
            self._is_stopped = True

    def _restored_trainer(self, device: "torch.device") -> tuple["Trainer", Callable[[Path], None]]:
        from loco_ray.training.checkpoints import load_checkpoint
        from loco_ray.training.setup import build_trainer

        with held_back() as notices:
            trainer, save_tuned = build_trainer(self._assignment, device)
        for notice in notices:
            self._report(notice)
        if state := load_checkpoint(self._folder.checkpoints):
            trainer.restore(state)
            self._report(f"Training continues from step {len(trainer.history):,}.")
        self._saved_step, self._saved_at = len(trainer.history), time.monotonic()
        return trainer, save_tuned

    def _steps(self, trainer: "Trainer") -> Generator[Record, None, None]:
        """A step changes no state until its optimiser starts. From there to its end, a stop has to wait."""
        from torch.optim.optimizer import register_optimizer_step_pre_hook

        thread = threading.current_thread()

        def begin_update(*_: object) -> None:
            if threading.current_thread() is thread:  # The hook is for every optimiser in the process.
                updating.enter_context(uninterrupted())
                updating.enter_context(self._state_lock)
                self._savable = None

        with ExitStack() as updating, register_optimizer_step_pre_hook(begin_update):
            for record in trainer.steps():
                self._savable = trainer
                yield record
                updating.close()

    def _save(self, trainer: "Trainer") -> None:
        from loco_ray.training.checkpoints import save_checkpoint

        if self._leads and len(trainer.history) > self._saved_step:
            save_checkpoint(self._folder.checkpoints, trainer.state())
            self._saved_step, self._saved_at = len(trainer.history), time.monotonic()

    def _store_weights(self, trainer: "Trainer", save_tuned: Callable[[Path], None]) -> None:
        if step := trainer.go_back_to_best():
            self._report(f"The weights of step {step:,} are kept, since their validation loss was the lowest.")
        write_json(self._folder.history, trainer.history)
        with atomic(self._folder.tuned(self._config.method), last=NOTE) as draft:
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
