"""The backend of Ray Data, Serve and Train. Each is imported when it is needed, after the session is set up."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext, redirect_stdout
from typing import TYPE_CHECKING

from loco_ray.config.sections import CompilerConfig, ResourcesConfig
from loco_ray.io.files import appendable
from loco_ray.io.storage import Location
from loco_ray.logic.compiler import Failure
from loco_ray.model.engines import Engine, ModelPool
from loco_ray.model.hub import model_source
from loco_ray.progress import warn
from loco_ray.records import Circuit, Limits
from loco_ray.runs.backend import Holds, Result, Shard
from loco_ray.runs.job import Job
from loco_ray.runs.plan import Plan
from loco_ray.runs.sharing import require_shared, require_tracking_server
from loco_ray.runs.tuning import Report
from loco_ray.runtime.capacity import cluster_capacity
from loco_ray.runtime.resources import require_cluster_fit, require_local_fit, resources_for, wait_for_a_processor
from loco_ray.runtime.session import is_local, is_own_ray, ray_session
from loco_ray.tracking import tracking_uri
from loco_ray.training.assignment import Assignment

if TYPE_CHECKING:
    from loco_ray.runtime.deployment import Deployment
    from loco_ray.runtime.train import Training

_MOST_SHARDS_IN_THE_DRIVER = 2
"""So few take less time than Ray Data takes to start."""


class RayBackend:
    def __init__(
        self, resources: ResourcesConfig | None = None, compiler: CompilerConfig | None = None, owns_output: bool = True
    ) -> None:
        """Unless it `owns_output`, the process's standard output and error are left alone."""
        self._resources = resources or ResourcesConfig()
        self._compiler = compiler or CompilerConfig()
        self._owns_output = owns_output
        self._plan: Plan | None = None
        self._deployment: Deployment | None = None
        self._training: Training | None = None

    @contextmanager
    def admit(self, job: Job) -> Iterator[None]:
        self._plan, workers = job.plan, self._resources.workers
        if job.plan.trains and (idle := workers - job.config.train.packs_per_step) > 0:
            warn(f"{idle} of the {workers} workers will be idle. Raise train.packs_per_step to use them.")
        with ExitStack() as stack:
            if is_local():
                require_local_fit(self._processes(job), self._resources.cpus, self._resources.gpu)
                if job.revision:  # On a cluster, each node fetches its own copy.
                    model_source(job.config.model)
            else:
                if self._owns_output:  # The cluster speaks before the log is open, too.
                    stack.enter_context(redirect_stdout(sys.stderr))
                stack.enter_context(ray_session())
                self._require_cluster_fit(job)
                if not is_own_ray():
                    from loco_ray.runtime.driver import claimed

                    stack.enter_context(claimed(job.folder.path))
            yield

    @contextmanager
    def session(self, log: Location) -> Iterator[None]:
        with (
            appendable(log) if self._owns_output else nullcontext() as local_log,
            ray_session(local_log),
            self._started_ahead(),
        ):
            yield

    def require_shared(self, places: Mapping[str, Location | str | None]) -> None:
        if cluster_capacity().has_several_nodes:
            require_shared(places, self._resources.shared_disk)

    def map_shards(
        self, work: Callable[[Shard], Result], shards: Sequence[Shard], holds: Holds = None
    ) -> Iterator[Result]:
        if is_own_ray() and not holds and len(shards) <= _MOST_SHARDS_IN_THE_DRIVER:
            return map(work, shards)
        from loco_ray.runtime.data import map_shards

        self._free_a_processor()
        return map_shards(work, shards, holds, self._resources)

    def compile(self, shapes: list[str], limits: Limits) -> Iterator[tuple[str, Circuit | Failure]]:
        from loco_ray.runtime.compilers import compile_in_pool

        self._free_a_processor()
        return compile_in_pool(shapes, limits, self._compiler.actors)

    @contextmanager
    def serve(self, build: Callable[[], Engine]) -> Iterator[ModelPool]:
        from loco_ray.runtime.deployment import Deployment
        from loco_ray.runtime.pool import ReplicaPool

        self._deployment = self._deployment or Deployment(self._resources)
        try:
            yield ReplicaPool(build, self._deployment)
        finally:
            self._deployment.end_stage()

    def train(self, assignment: Assignment, report: Report) -> None:
        from loco_ray.runtime.train import Training

        if self._training:
            self._training.run(assignment, report)
            return
        with closing(Training(self._resources)) as training:
            training.run(assignment, report)

    @contextmanager
    def _started_ahead(self) -> Iterator[None]:
        """With this machine's processors to itself, a job starts all its workers at once, and not stage by stage."""
        plan, resources = self._plan, self._resources
        with ExitStack() as stack:
            stack.callback(self._forget_workers)
            if plan and is_own_ray() and not resources_for(1, resources).gpus:
                if plan.stages and resources.replicas == 1:
                    from loco_ray.runtime.deployment import Deployment

                    self._deployment = stack.enter_context(closing(Deployment(resources, stays=True)))
                if plan.trains:
                    from loco_ray.runtime.train import Training

                    self._training = stack.enter_context(closing(Training(resources, reserve=False)))
            yield

    def _forget_workers(self) -> None:
        self._deployment = self._training = None

    def _free_a_processor(self) -> None:
        if self._deployment:  # Live replicas may hold them all. They come back when they are next asked.
            self._deployment.free_processors()
        wait_for_a_processor(self._resources)

    def _processes(self, job: Job) -> dict[str, int]:
        """How many hold a model, by config key."""
        counts = {}
        if job.plan.trains:
            counts["resources.workers"] = self._resources.workers
        if job.plan.stages:
            counts["resources.replicas"] = self._resources.replicas
        return counts

    def _require_cluster_fit(self, job: Job) -> None:
        config = job.config
        weights = {"model.name": config.model.name, "evaluation.adapter": config.evaluation.adapter}
        weights["train.start_from"] = config.train.start_from
        # Rules and facts may lie anywhere, since only the driver reads them.
        self.require_shared(
            {"output_dir": config.output_dir, **weights, "correction.nli_model": config.correction.nli_model}
        )
        if cluster_capacity().has_several_nodes:
            require_tracking_server(tracking_uri(config.tracking))
        for key, count in self._processes(job).items():
            require_cluster_fit(key, count, resources_for(count, self._resources))
