"""Runs the training loop on Ray Train's workers, and follows it from the driver."""

import errno
import uuid
from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import Any

import ray.train
import torch
from ray.train.torch import TorchTrainer, get_device

from loco_ray.errors import InputError, JobFailed
from loco_ray.io.storage import Location, StorePath
from loco_ray.model.devices import within_memory
from loco_ray.pipeline.interrupts import deferred_interrupt
from loco_ray.pipeline.runfolder import RunFolder
from loco_ray.pipeline.tuning import Report, tune
from loco_ray.progress import warn
from loco_ray.runtime.driver import TrainingEvents, beside_the_driver
from loco_ray.runtime.resources import resources_for, wait_for_room
from loco_ray.training.assignment import Assignment

_LASTING_FAULTS = (errno.EACCES, errno.EDQUOT, errno.EFBIG, errno.ENOSPC, errno.EROFS)
_POLL_SECONDS = 2  # On a small machine, each poll interrupts the workers.


def train(assignment: Assignment, report: Report) -> None:
    resources, checkpoints = assignment.config.resources, RunFolder(assignment.config.output_dir).checkpoints
    each = resources_for(resources.workers, resources)
    if (idle := resources.workers - assignment.config.train.packs_per_step) > 0:
        warn(f"{idle} of the {resources.workers} workers will be idle. Raise train.packs_per_step to use them.")
    wait_for_room("resources.workers", resources.workers, each, resources.wait_seconds)
    with beside_the_driver(TrainingEvents) as events, deferred_interrupt() as is_interrupted:
        trainer = TorchTrainer(
            _work,
            train_loop_config={"assignment": assignment, "cpus": each.cpus, "events": events},
            scaling_config=ray.train.ScalingConfig(
                num_workers=resources.workers, use_gpu=bool(each.gpus), resources_per_worker={"CPU": each.cpus}
            ),
            run_config=_run_config(checkpoints, resources.restarts),
        )
        fitting: Future[None] = Future()
        # On the main thread, Ray Train would take Ctrl-C over, end its workers at once and exit as if all were well.
        Thread(target=_fit, args=(trainer, fitting), daemon=True).start()
        _follow(events, fitting, report, is_interrupted)
        if refusal := ray.get(events.refusal.remote()):  # It says more than Ray's account of it.
            raise refusal
        _require_success(fitting)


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


def _fit(trainer: TorchTrainer, fitting: Future[None]) -> None:
    try:
        trainer.fit()
    except BaseException as error:
        fitting.set_exception(error)
    else:
        fitting.set_result(None)


def _follow(events: Any, fitting: Future[None], report: Report, is_interrupted: Callable[[], bool]) -> None:
    is_last = is_stopping = False
    while not is_last:
        is_last = bool(wait([fitting], _POLL_SECONDS).done)
        if is_interrupted() and not is_stopping:
            is_stopping = True
            events.stop.remote()
            report("Training stops after this step. Ctrl-C again ends it without saving.")
        for event in ray.get(events.take.remote()):
            report(event)


def _require_success(fitting: Future[None]) -> None:
    try:
        fitting.result()
    except ray.train.TrainingFailedError as error:
        cause = next(iter(getattr(error, "worker_failures", {}).values()), error)
        raise JobFailed(f"training failed, and resources.restarts is used up: {str(cause).strip()[-400:]}") from error


def _work(arguments: dict[str, Any]) -> None:
    events = arguments["events"]
    if ray.get(events.refusal.remote()):  # Another attempt would end the same way.
        return
    torch.set_num_threads(arguments["cpus"])
    leads = ray.train.get_context().get_world_rank() == 0
    try:
        with within_memory():
            tune(
                arguments["assignment"],
                get_device(),
                events.put.remote,
                leads,
                lambda: ray.get(events.is_stopped.remote()),
            )
    except InputError as error:
        if isinstance(cause := error.__cause__, OSError) and cause.errno not in _LASTING_FAULTS:
            raise  # The network, perhaps: a restart may do better.
        ray.get(events.refusal.remote(error))
        if ray.train.get_context().get_world_size() > 1:  # The others would wait for this one.
            raise
