"""One model on a job's replicas, with the work of a lost replica sent again."""

import uuid
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import ray
from ray.exceptions import RayActorError

from loco_ray.errors import InputError, JobFailed
from loco_ray.model.engines import Engine
from loco_ray.progress import Bar, say, warn
from loco_ray.runtime.deployment import Deployment
from loco_ray.runtime.replica import Wanted

_ITEMS_PER_REQUEST = 128
_REQUESTS_PER_REPLICA = 8


class ReplicaPool:
    def __init__(self, build: Callable[[], Engine], deployment: Deployment) -> None:
        self._deployment, self._resources = deployment, deployment.resources
        self._wanted = Wanted(uuid.uuid4().hex, ray.put(build))
        self._is_announced = False

    def map(self, items: Sequence[Any], title: str = "", unit: str = "statements", per_request: int = 0) -> list[Any]:
        per_request = per_request or _ITEMS_PER_REQUEST
        if not items:
            return []
        handle, window = self._deployment.handle, _REQUESTS_PER_REPLICA * self._resources.replicas
        waiting = deque(items[start : start + per_request] for start in range(0, len(items), per_request))
        pending: deque[tuple[Sequence[Any], Any]] = deque()
        results: list[Any] = []
        losses = 0
        with Bar(title, len(items), unit) as bar:
            while waiting or pending:
                while waiting and len(pending) < window:
                    pending.append((waiting[0], handle.remote(waiting.popleft(), wanted=self._wanted)))
                try:
                    reply = self._reply(pending[0][1])
                    self._announce(handle)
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
                if not self._deployment.has_a_replica():
                    raise JobFailed(
                        f"every replica was lost, and the cluster replaced none in {seconds:g} s."
                    ) from None
            else:
                if isinstance(reply, InputError):
                    raise reply
                return reply

    def _announce(self, handle: Any) -> None:
        if not self._is_announced:
            for notice in self._reply(handle.load.remote(self._wanted)):
                say(notice)
            self._is_announced = True
