"""Runs the training loop on Ray Train's workers, and follows it from the driver."""

import errno
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import Any

import ray.train
import torch
from ray.train.torch import TorchTrainer, get_device

from loco_ray.errors import InputError, JobFailed
from loco_ray.io.storage import Location, StorePath
from loco_ray.pipeline.runfolder import RunFolder
from loco_ray.pipeline.tuning import Report, tune
from loco_ray.runtime.driver import TrainingEvents, beside_the_driver
from loco_ray.runtime.resources import resources_for, wait_for_room
from loco_ray.training.assignment import Assignment

_LASTING_FAULTS = (errno.EACCES, errno.EDQUOT, errno.EFBIG, errno.ENOSPC, errno.EROFS)
_POLL_SECONDS = 2  # On a small machine, each poll interrupts the workers.


def train(assignment: Assignment, report: Report) -> None:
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
        following = pool.submit(_follow, events, finished, report)
        try:
            _fit(trainer)
        finally:
            finished.set()
            following.result()
            if refusal := ray.get(events.refusal.remote()):  # It says more than Ray's account of it.
                raise refusal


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


def _follow(events: Any, finished: Event, report: Report) -> None:
    is_last = False
    while not is_last:
        is_last = finished.wait(_POLL_SECONDS)
        for event in ray.get(events.take.remote()):
            report(event)


def _work(arguments: dict[str, Any]) -> None:
    events = arguments["events"]
    if ray.get(events.refusal.remote()):  # Another attempt would end the same way.
        return
    torch.set_num_threads(arguments["cpus"])
    try:
        tune(arguments["assignment"], get_device(), events.put.remote, ray.train.get_context().get_world_rank() == 0)
    except InputError as error:
        if isinstance(cause := error.__cause__, OSError) and cause.errno not in _LASTING_FAULTS:
            raise  # The network, perhaps: a restart may do better.
        ray.get(events.refusal.remote(error))
        if ray.train.get_context().get_world_size() > 1:  # The others would wait for this one.
            raise
