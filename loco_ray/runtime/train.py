"""Starts Ray Train's workers, hands them their assignment, and follows them from the driver."""

import tempfile
import time
from concurrent.futures import wait
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import ray.train
from ray.train.backend import Backend, BackendConfig

from loco_ray.config.sections import ResourcesConfig
from loco_ray.errors import JobFailed
from loco_ray.process.background import in_background
from loco_ray.process.signals import terminate
from loco_ray.runs.tuning import Report
from loco_ray.runtime import private
from loco_ray.runtime.capacity import cluster_capacity
from loco_ray.runtime.driver import TrainingEvents, beside_the_driver
from loco_ray.runtime.resources import WorkerResources, resources_for, wait_for_room
from loco_ray.runtime.session import is_own_ray
from loco_ray.runtime.train_worker import Post, work
from loco_ray.training.assignment import Assignment

_POLL_SECONDS = 1  # On a small machine, each poll interrupts the workers.
_RESTART_SECONDS = 120  # What restarting may take where there is room at once.
_SILENT_SECONDS = 15  # A stopped job waits no longer for a worker that shows no life.


class _SharingGpus(Backend):
    share_cuda_visible_devices = True  # NCCL wants each worker to see the others' GPUs.


class _OneMachine(BackendConfig):
    """The workers make their own process group."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _SharingGpus


class Training:
    """The workers start at once. Unless they `reserve` their processors, other stages can run while they do."""

    def __init__(self, resources: ResourcesConfig, reserve: bool = True) -> None:
        self._resources, each = resources, resources_for(resources.workers, resources)
        if reserve:
            wait_for_room("resources.workers", resources.workers, each, resources.wait_seconds)
        self._stack = ExitStack()
        self._events = self._stack.enter_context(beside_the_driver(TrainingEvents))
        scratch = Path(
            self._stack.enter_context(tempfile.TemporaryDirectory(prefix="loco-ray-train-", ignore_cleanup_errors=True))
        )
        # On the main thread, Ray Train would take Ctrl-C over, end its workers at once and exit as if all were well.
        self._fitting = in_background(self._trainer(each, reserve, scratch).fit)
        self._is_abandoned = False

    def run(self, assignment: Assignment, report: Report) -> None:
        """Returns once the weights are saved. The workers may take a moment longer to end."""
        self._events.assignment.remote([ray.put(assignment)])
        self._is_abandoned = True
        try:
            self._follow_to_the_end(report)
        except KeyboardInterrupt:
            if ray.get(self._events.stop.remote()):
                report("Saving the last finished step. Ctrl-C ends the job without that.")
                if not self._follow(report, _SILENT_SECONDS):
                    raise
            self._is_abandoned = False
            raise
        if ray.get(self._events.is_preempted.remote()):
            report("A node of this job is being taken back.")
            terminate()

    def close(self) -> None:
        with self._stack:
            self._events.stop.remote()
            if not self._is_abandoned:  # A thread that calls Ray while it shuts down makes the process exit with 1.
                wait([self._fitting], _RESTART_SECONDS)

    def _trainer(self, each: WorkerResources, reserve: bool, scratch: Path) -> Any:
        """Ray Train restarts the workers, which find the checkpoint themselves. So its own storage is only scratch."""
        workers = self._resources.workers
        meets_by_file = workers > 1 and (is_own_ray() or not cluster_capacity().has_several_nodes)
        kind = partial(private.plain_trainer(is_own_ray()), backend_config=_OneMachine())
        if workers > 1 and not meets_by_file:
            from ray.train.torch import TorchTrainer

            kind = partial(TorchTrainer)
        post = Post(self._events, each.cpus, scratch if meets_by_file else None, may_be_preempted=not is_own_ray())
        return kind(
            work,
            train_loop_config={"post": post},
            scaling_config=ray.train.ScalingConfig(
                num_workers=workers,
                use_gpu=bool(each.gpus),
                resources_per_worker={"CPU": each.cpus} if reserve else {"CPU": 0, "memory": 1},
            ),
            run_config=ray.train.RunConfig(
                storage_path=str(scratch),
                failure_config=ray.train.FailureConfig(max_failures=self._resources.restarts),
                callbacks=[private.controller_that_exits()],
            ),
        )

    def _follow_to_the_end(self, report: Report) -> None:
        is_finished = self._follow(report, self._resources.wait_seconds + _RESTART_SECONDS)
        if not (is_finished or self._fitting.done()):
            raise JobFailed(
                f"a training worker was lost, and the cluster made no room for it in "
                f"{self._resources.wait_seconds:g} s. Submit the job again to continue from its last checkpoint."
            )
        self._is_abandoned = False
        if refusal := ray.get(self._events.refusal.remote()):  # It says more than Ray's account of it.
            raise refusal
        if not is_finished:
            self._require_success()

    def _follow(self, report: Report, patience: float) -> bool:
        """Whether the leading worker came to its end, before Ray Train gave up or it was silent for `patience` s."""
        is_over = is_finished = False
        heard_at = time.monotonic()
        while not (is_over or is_finished) and time.monotonic() - heard_at < patience:
            is_over = bool(wait([self._fitting], _POLL_SECONDS).done)
            messages, was_heard, is_finished = ray.get(self._events.take.remote())
            for message in messages:
                report(message)
            if was_heard:
                heard_at = time.monotonic()
        return is_finished

    def _require_success(self) -> None:
        try:
            self._fitting.result()
        except ray.train.TrainingFailedError as error:
            cause = next(iter(getattr(error, "worker_failures", {}).values()), error)
            raise JobFailed(
                f"training failed, and resources.restarts is used up: {str(cause).strip()[-400:]}"
            ) from error
