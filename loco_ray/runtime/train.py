"""Runs the training loop on Ray Train's workers, and follows it from the driver."""

import errno
import signal
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event
from typing import Any

import ray.train
import torch
from ray.train.torch import TorchTrainer, get_device

from loco_ray.config.sections import Config
from loco_ray.errors import InputError, JobFailed
from loco_ray.io.files import atomic, write_json
from loco_ray.io.storage import Location, StorePath, remove
from loco_ray.model.adapters import NOTE
from loco_ray.pipeline.runfolder import RunFolder
from loco_ray.progress import Bar, say
from loco_ray.records import Circuit
from loco_ray.runtime.driver import beside_the_driver
from loco_ray.runtime.events import TrainingEvents
from loco_ray.runtime.resources import resources_for, wait_for_room

Record = dict[str, float]

_LASTING_FAULTS = (errno.EACCES, errno.EDQUOT, errno.EFBIG, errno.ENOSPC, errno.EROFS)
_POLL_SECONDS = 2  # On a small machine, each poll interrupts the workers.


@dataclass(frozen=True)
class Assignment:
    config: Config
    packs: dict[str, list[Location]]
    circuits: dict[str, Circuit]
    anchor_text: str


def train(assignment: Assignment, on_steps: Callable[[list[Record]], None]) -> None:
    """Continue from the run folder's last checkpoint, if it has one, and leave the tuned weights there."""
    resources, checkpoints = assignment.config.resources, RunFolder(assignment.config.output_dir).checkpoints
    each, finished = resources_for(resources.workers, resources), Event()
    wait_for_room("resources.workers", resources.workers, each, resources.wait_seconds)
    with beside_the_driver(TrainingEvents) as events, ThreadPoolExecutor(1) as pool:
        trainer = TorchTrainer(
            _work,
            train_loop_config={"assignment": assignment, "cpus": each.cpus, "events": events},
            scaling_config=ray.train.ScalingConfig(
                num_workers=resources.workers, use_gpu=bool(each.gpus), resources_per_worker={"CPU": each.cpus}
            ),
            run_config=_run_config(checkpoints, resources.restarts),
        )
        following = pool.submit(_follow, events, finished, on_steps)
        try:
            _fit(trainer)
        finally:
            finished.set()
            following.result()
            if refusal := ray.get(events.refusal.remote()):  # It says more than Ray's account of it.
                raise refusal
    remove(checkpoints)


def _run_config(checkpoints: Location, restarts: int) -> Any:
    """Ray Train restarts the workers, which find the checkpoint themselves.

    Its own list of checkpoints is written in place, so a full disk or a killed driver could leave it unreadable.
    """
    return ray.train.RunConfig(
        name=f"ray-train-{uuid.uuid4().hex[:8]}",
        storage_path=str(checkpoints.key if isinstance(checkpoints, StorePath) else checkpoints),
        storage_filesystem=checkpoints.filesystem if isinstance(checkpoints, StorePath) else None,
        failure_config=ray.train.FailureConfig(max_failures=restarts),
    )


def _fit(trainer: TorchTrainer) -> None:
    """Ray Train answers Ctrl-C by exiting 0, as if all were well, and leaves its handler in place afterwards."""
    handler = signal.getsignal(signal.SIGINT)
    try:
        trainer.fit()
    except SystemExit as stop:
        raise stop if stop.code else KeyboardInterrupt from None
    except ray.train.TrainingFailedError as error:
        cause = next(iter(getattr(error, "worker_failures", {}).values()), error)
        raise JobFailed(f"training failed, and resources.restarts is used up: {str(cause).strip()[-400:]}") from error
    finally:
        if signal.getsignal(signal.SIGINT) is not handler:
            signal.signal(signal.SIGINT, handler)


def _follow(events: Any, finished: Event, on_steps: Callable[[list[Record]], None]) -> None:
    bar, is_last = None, False
    while not is_last:
        is_last, records = finished.wait(_POLL_SECONDS), []
        for message in ray.get(events.take.remote()):
            if isinstance(message, str):
                say(message)
                continue
            record, steps = message
            records.append(record)
            bar = bar or Bar("Training", steps, "steps")
            bar.advance(int(record["step"]) - bar.done, f"loss {record['loss']:.3f}")
        if records:
            on_steps(records)
    if bar:
        bar.__exit__(None)


def _work(arguments: dict[str, Any]) -> None:
    events = arguments["events"]
    if ray.get(events.refusal.remote()):  # Another attempt would end the same way.
        return
    torch.set_num_threads(arguments["cpus"])
    try:
        _train_on_worker(arguments["assignment"], events)
    except InputError as error:
        if isinstance(cause := error.__cause__, OSError) and cause.errno not in _LASTING_FAULTS:
            raise  # The network, perhaps: a restart may do better.
        ray.get(events.refusal.remote(error))
        if ray.train.get_context().get_world_size() > 1:  # The others would wait for this one.
            raise


def _train_on_worker(assignment: Assignment, events: Any) -> None:
    from loco_ray.training.checkpoints import load_checkpoint, save_checkpoint
    from loco_ray.training.setup import build_trainer

    config, leads = assignment.config, ray.train.get_context().get_world_rank() == 0
    folder = RunFolder(config.output_dir)
    trainer, save_tuned = build_trainer(
        config, assignment.packs, assignment.circuits, get_device(), assignment.anchor_text
    )
    if state := load_checkpoint(folder.checkpoints):
        trainer.restore(state)
        del state
        if leads:
            events.put.remote(f"Training continues from step {len(trainer.history):,}.")
    for record in trainer.steps():
        if leads:
            events.put.remote((record, trainer.schedule.steps))
            if record["step"] % config.train.checkpoint_steps == 0:
                save_checkpoint(folder.checkpoints, trainer.state())
    if leads:
        write_json(folder.history, trainer.history)
        with atomic(folder.tuned(config.train.method), last=NOTE) as draft:
            save_tuned(draft)
