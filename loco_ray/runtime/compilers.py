"""An actor pool that compiles shapes."""

from collections.abc import Iterator

import ray
from ray.exceptions import RayActorError

from loco_ray.logic.compiler import Compiler, Failure
from loco_ray.progress import Bar
from loco_ray.records import Circuit, Limits

_RETRIES = 2


@ray.remote(num_cpus=1, max_restarts=-1, max_task_retries=_RETRIES)
class CompilerActor:
    """Ray replaces an actor that dies. PySDD itself runs in the actor's child, where a limit can be enforced."""

    def __init__(self, limits: Limits) -> None:
        self._compiler = Compiler(limits)

    def compile(self, shape: str) -> Circuit | Failure:
        return self._compiler.compile(shape)


def compile_in_pool(shapes: list[str], limits: Limits, size: int) -> Iterator[tuple[str, Circuit | Failure]]:
    # An actor that cannot be placed would hold its shape for ever.
    size = min(size, len(shapes), max(1, int(ray.available_resources().get("CPU", 0))))
    actors = [CompilerActor.remote(limits) for _ in range(size)]  # type: ignore[attr-defined]
    idle = list(actors)
    waiting = sorted(shapes, key=len)
    running: dict[ray.ObjectRef, tuple[ray.actor.ActorHandle, str]] = {}
    try:
        with Bar("Compiling", len(shapes), "shapes") as bar:
            while waiting or running:
                while waiting and idle:
                    actor, shape = idle.pop(), waiting.pop()
                    running[actor.compile.remote(shape)] = actor, shape
                (done,), _ = ray.wait(list(running))
                actor, shape = running.pop(done)
                idle.append(actor)
                bar.advance()
                yield shape, _result(done)
    finally:
        for actor in actors:  # Live actors would starve the next stage.
            ray.kill(actor)


def _result(reference: ray.ObjectRef) -> Circuit | Failure:
    try:
        return ray.get(reference)
    except RayActorError:
        return Failure(f"the compiler's actor died on it {_RETRIES + 1} times")
