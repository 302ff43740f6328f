"""The in-process backend for a model that ONNX Runtime runs. It imports no torch."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context

from loco_ray.model.engines import Engine, ModelPool
from loco_ray.model.local_pool import LocalPool
from loco_ray.model.onnx.running import on_cores
from loco_ray.runs.backend import Holds, Result, Shard
from loco_ray.runs.local import LocalBackend

_SHARDS_AT_ONCE = 2


class OnnxBackend(LocalBackend):
    def map_shards(
        self, work: Callable[[Shard], Result], shards: Sequence[Shard], holds: Holds = None
    ) -> Iterator[Result]:
        """The first shard loads the model. After it, one shard is solved and stored while the model reads another."""
        with ThreadPoolExecutor(_SHARDS_AT_ONCE) as threads, on_cores(self._resources.cpus):
            yield from map(work, shards[:1])
            context = copy_context()
            yield from threads.map(lambda shard: context.copy().run(work, shard), shards[1:])

    @contextmanager
    def serve(self, build: Callable[[], Engine]) -> Iterator[ModelPool]:
        with on_cores(self._resources.cpus):
            yield LocalPool(build)
