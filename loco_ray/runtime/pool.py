"""A job's own model deployment: up for one stage, and reached through a handle, with no HTTP port."""

import uuid
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

from ray import serve
from ray.exceptions import RayActorError

from loco_ray.config.sections import ResourcesConfig
from loco_ray.errors import InputError, JobFailed
from loco_ray.model.engines import Engine
from loco_ray.progress import Bar, say, warn
from loco_ray.runtime.driver import DriverHandle, beside_the_driver
from loco_ray.runtime.replica import ModelReplica
from loco_ray.runtime.resources import resources_for, wait_for_room
from loco_ray.runtime.session import is_own_ray

_ITEMS_PER_REQUEST = 128
_REQUESTS_PER_REPLICA = 8


class ReplicaPool:
    """The model is deployed when it is first asked, so a stage that finds all its answers stored takes no node."""

    def __init__(self, build: Callable[[], Engine], resources: ResourcesConfig) -> None:
        self._build, self._resources = build, resources
        self._stack = ExitStack()
        self._name = f"loco-ray-{uuid.uuid4().hex[:12]}"  # Other jobs may share the cluster.

    def close(self) -> None:
        """Frees the replicas until the next request."""
        vars(self).pop("_handle", None)
        self._stack.close()

    def map(self, items: Sequence[Any], title: str = "", unit: str = "statements", per_request: int = 0) -> list[Any]:
        per_request = per_request or _ITEMS_PER_REQUEST
        if not items:
            return []
        handle, window = self._handle, _REQUESTS_PER_REPLICA * self._resources.replicas
        waiting = deque(items[start : start + per_request] for start in range(0, len(items), per_request))
        pending: deque[tuple[Sequence[Any], Any]] = deque()
        results: list[Any] = []
        losses = 0
        with Bar(title, len(items), unit) as bar:
            while waiting or pending:
                while waiting and len(pending) < window:
                    pending.append((waiting[0], handle.remote(waiting.popleft())))
                try:
                    reply = self._reply(pending[0][1])
                except RayActorError as error:
                    if (losses := losses + 1) > self._resources.restarts:
                        raise JobFailed(
                            f"a replica was lost {losses} times in a row. Is it short of memory?"
                        ) from error
                    warn("a replica was lost. Its requests are sent again.")
                    waiting.extendleft(reversed([request for request, _ in pending]))
                    pending.clear()
                    continue
                pending.popleft()
                results += reply
                losses = 0
                bar.advance(len(reply))
        return results

    def _reply(self, response: Any) -> list[Any]:
        seconds = self._resources.wait_seconds
        while True:
            try:
                reply = response.result(timeout_s=seconds)
            except TimeoutError:
                (deployment,) = serve.status().applications[self._name].deployments.values()
                if not deployment.replica_states.get("RUNNING"):
                    raise JobFailed(
                        f"every replica was lost, and the cluster replaced none in {seconds:g} s."
                    ) from None
            else:
                if isinstance(reply, InputError):
                    raise reply
                return reply

    @cached_property
    def _handle(self) -> Any:
        replicas = self._resources.replicas
        each = resources_for(replicas, self._resources)
        wait_for_room("resources.replicas", replicas, each, self._resources.wait_seconds)
        job = None if is_own_ray() else self._stack.enter_context(beside_the_driver(DriverHandle))
        deployment = ModelReplica.options(  # type: ignore[attr-defined]
            num_replicas=replicas, ray_actor_options={"num_cpus": each.cpus, "num_gpus": each.gpus}
        )
        serve.start(proxy_location="Disabled")
        self._stack.callback(serve.delete, self._name)
        handle = serve.run(deployment.bind(self._build, each.cpus, job), name=self._name, route_prefix=None)
        for notice in handle.notices.remote().result():
            say(notice)
        return handle
