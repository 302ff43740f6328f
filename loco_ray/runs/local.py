"""The backend that does everything in this process, one thing after another."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

from loco_ray.config.sections import ResourcesConfig
from loco_ray.errors import InputError
from loco_ray.io.storage import Location
from loco_ray.logic.compiler import compile_here
from loco_ray.model.engines import Engine, ModelPool
from loco_ray.model.local_pool import LocalPool
from loco_ray.process.signals import deferred_ctrl_c
from loco_ray.runs.backend import Holds, Result, Shard
from loco_ray.runs.job import Job
from loco_ray.runs.tuning import Report, Tuning
from loco_ray.training.assignment import Assignment


class LocalBackend:
    compile = staticmethod(compile_here)

    def __init__(self, resources: ResourcesConfig | None = None) -> None:
        self._resources = resources or ResourcesConfig()
        self._trains = False

    def admit(self, job: Job) -> AbstractContextManager[None]:
        if self._resources.gpu:
            import torch

            if not torch.cuda.is_available():
                raise InputError("resources.gpu is true, but torch sees no GPU on this machine.")
        self._trains = job.plan.trains
        return nullcontext()

    def session(self, log: Location) -> AbstractContextManager[None]:
        if self._trains:
            from loco_ray.model.loading import import_ahead

            import_ahead()
        return nullcontext()

    def require_shared(self, places: Mapping[str, Location | str | None]) -> None:
        pass

    def map_shards(
        self, work: Callable[[Shard], Result], shards: Sequence[Shard], holds: Holds = None
    ) -> Iterator[Result]:
        if holds != "model":
            yield from map(work, shards)
            return
        from loco_ray.model.devices import limited_to

        with limited_to(self._resources):
            yield from map(work, shards)

    @contextmanager
    def serve(self, build: Callable[[], Engine]) -> Iterator[ModelPool]:
        from loco_ray.model.devices import limited_to

        with limited_to(self._resources):
            yield LocalPool(build)

    def train(self, assignment: Assignment, report: Report) -> None:
        from loco_ray.model.devices import default_device, limited_to

        with limited_to(self._resources), deferred_ctrl_c() as is_pressed:
            Tuning(assignment, report).run(default_device(), is_pressed)
