"""Where a job's heavy work is done: on Ray, or in this process."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Protocol, TypeVar

from loco_ray.io.storage import Location
from loco_ray.logic.compiler import Failure
from loco_ray.model.engines import Engine, ModelPool
from loco_ray.pipeline.job import Job
from loco_ray.pipeline.tuning import Assignment, Report
from loco_ray.records import Circuit, Limits

Shard = TypeVar("Shard")
Result = TypeVar("Result")


class Backend(Protocol):
    def admit(self, job: Job) -> AbstractContextManager[None]:
        """Refuses a job that cannot run here, before anything is written."""

    def session(self, log: Location) -> AbstractContextManager[None]:
        """The methods below work within it. What other processes print goes to the log."""

    def map_shards(
        self, work: Callable[[Shard], Result], shards: Sequence[Shard], keeps_state: bool = False
    ) -> Iterator[Result]:
        """A result for each shard, in any order. Work that `keeps_state` is copied once for each process."""

    def compile(self, shapes: list[str], limits: Limits) -> Iterable[tuple[str, Circuit | Failure]]: ...

    def serve(self, build: Callable[[], Engine]) -> AbstractContextManager[ModelPool]:
        """The model is loaded when it is first asked, so a stage that finds its answers stored loads none."""

    def train(self, assignment: Assignment, report: Report) -> None:
        """Runs `tuning.tune` to its end."""
