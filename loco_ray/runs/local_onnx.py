"""The in-process backend for a model that ONNX Runtime runs. It imports no torch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from loco_ray.model.engines import Engine, ModelPool
from loco_ray.model.local_pool import LocalPool
from loco_ray.model.onnx.running import on_cores
from loco_ray.runs.backend import Holds, Result, Shard
from loco_ray.runs.local import LocalBackend


class OnnxBackend(LocalBackend):
    def map_shards(
        self, work: Callable[[Shard], Result], shards: Sequence[Shard], holds: Holds = None
    ) -> Iterator[Result]:
        with on_cores(self._resources.cpus):
            yield from map(work, shards)

    @contextmanager
    def serve(self, build: Callable[[], Engine]) -> Iterator[ModelPool]:
        with on_cores(self._resources.cpus):
            yield LocalPool(build)
