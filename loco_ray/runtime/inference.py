"""A job's own model deployment: up for one stage, and reached through a handle, with no HTTP port."""

import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

from ray import serve

from loco_ray.config import ResourcesConfig
from loco_ray.errors import InputError
from loco_ray.model.engines import Engine
from loco_ray.progress import Bar
from loco_ray.runtime.replica import ModelReplica
from loco_ray.runtime.resources import share_for

_ITEMS_PER_REQUEST = 128
_REQUESTS_PER_REPLICA = 8


class Served:
    def __init__(self, handle: Any, replicas: int) -> None:
        self._handle, self._window = handle, _REQUESTS_PER_REPLICA * replicas

    def map(self, items: Sequence[Any], title: str = "", unit: str = "statements") -> list[Any]:
        """One result for each item, in order. With a title, progress is shown."""
        results: list[Any] = []
        pending: deque[Any] = deque()
        starts = deque(range(0, len(items), _ITEMS_PER_REQUEST))
        with Bar(title, len(items), unit) if title else nullcontext() as bar:
            while starts or pending:
                while starts and len(pending) < self._window:
                    start = starts.popleft()
                    pending.append(self._handle.remote(items[start : start + _ITEMS_PER_REQUEST]))
                reply = pending.popleft().result()
                if isinstance(reply, InputError):
                    raise reply
                results += reply
                if bar:
                    bar.advance(len(reply))
        return results


@contextmanager
def served(build: Callable[[], Engine], resources: ResourcesConfig) -> Iterator[Served]:
    share = share_for(resources.replicas, resources)
    deployment = ModelReplica.options(  # type: ignore[attr-defined]
        num_replicas=resources.replicas, ray_actor_options={"num_cpus": share.cpus, "num_gpus": share.gpus}
    )
    name = f"loco-ray-{uuid.uuid4().hex[:12]}"  # Other jobs may share the cluster.
    serve.start(proxy_location="Disabled")
    try:
        handle = serve.run(deployment.bind(build, share.cpus), name=name, route_prefix=None)
        yield Served(handle, resources.replicas)
    finally:
        serve.delete(name)
