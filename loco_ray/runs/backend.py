"""Where a job's heavy work is done: on Ray, or in this process."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Literal, Protocol, TypeVar

from loco_ray.io.storage import Location, remove
from loco_ray.logic.compiler import Failure
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.engines import Engine, ModelPool
from loco_ray.records import Circuit, Limits
from loco_ray.runs.job import Job
from loco_ray.runs.tuning import Report
from loco_ray.training.assignment import Assignment

Shard = TypeVar("Shard")
Result = TypeVar("Result")
Holds = Literal["parser", "model"] | None
"""What a piece of work loads once, and keeps from one shard to the next."""


class Backend(Protocol):
    def admit(self, job: Job) -> AbstractContextManager[None]:
        """Refuses a job that cannot run here, before anything is written."""

    def session(self, log: Location) -> AbstractContextManager[None]:
        """The methods below work within it. What other processes print goes to the log."""

    def require_shared(self, places: Mapping[str, Location | str | None]) -> None:
        """Refuses a path that some worker cannot see. Each is given under the name that the user knows it by."""

    def map_shards(
        self, work: Callable[[Shard], Result], shards: Sequence[Shard], holds: Holds = None
    ) -> Iterator[Result]:
        """A result for each shard, in any order. Work that `holds` something is copied once for each process."""

    def compile(self, shapes: list[str], limits: Limits) -> Iterable[tuple[str, Circuit | Failure]]: ...

    def serve(self, build: Callable[[], Engine]) -> AbstractContextManager[ModelPool]:
        """The model is loaded when it is first asked, so a stage that finds its answers stored loads none."""

    def train(self, assignment: Assignment, report: Report) -> None:
        """Runs `Tuning.run` to its end."""


@contextmanager
def session_beside(out: Location, backend: Backend, spec: ScorerSpec) -> Iterator[None]:
    """A session in which every worker can load the model. Its log stays beside the output only after a failure."""
    log = out.absolute().with_name(f"{out.name}.ray.log")
    with backend.session(log):
        backend.require_shared({"the model": spec.model.name, "the adapter": spec.adapter})
        yield
    remove(log)
