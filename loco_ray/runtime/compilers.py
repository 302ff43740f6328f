"""An actor pool that compiles shapes."""

from collections.abc import Iterator

import ray
from ray.exceptions import RayActorError

from loco_ray.config.sections import Config, ResourcesConfig
from loco_ray.logic.cache import CircuitCache
from loco_ray.logic.compiler import Compiler, Failure
from loco_ray.progress import Bar
from loco_ray.records import Circuit, Limits
from loco_ray.runtime.resources import wait_for_a_processor

_RETRIES = 2


@ray.remote(num_cpus=1, max_restarts=-1, max_task_retries=_RETRIES)
class CompilerActor:
    """Ray replaces an actor that dies. PySDD itself runs in the actor's child, where a limit can be enforced."""

    def __init__(self, limits: Limits) -> None:
        self._compiler = Compiler(limits)

    def compile(self, shape: str) -> Circuit | Failure:
        return self._compiler.compile(shape)


class CompilerPool:
    def __init__(self, size: int, resources: ResourcesConfig | None = None) -> None:
        self._size, self._resources = size, resources or ResourcesConfig()

    def __call__(self, shapes: list[str], limits: Limits) -> Iterator[tuple[str, Circuit | Failure]]:
        wait_for_a_processor(self._resources)
        # An actor that cannot be placed would hold its shape for ever.
        size = min(self._size, len(shapes), max(1, int(ray.available_resources().get("CPU", 0))))
        actors = [CompilerActor.remote(limits) for _ in range(size)]  # type: ignore[attr-defined]
        idle, waiting = list(actors), sorted(shapes, key=len)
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


def pooled_cache(config: Config) -> CircuitCache:
    return CircuitCache(
        config.cache_dir, config.compiler.limits, CompilerPool(config.compiler.actors, config.resources)
    )


def _result(reference: ray.ObjectRef) -> Circuit | Failure:
    try:
        return ray.get(reference)
    except RayActorError:
        return Failure(f"the compiler's actor died on it {_RETRIES + 1} times")
