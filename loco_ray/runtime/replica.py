"""A Ray Serve deployment that holds one model and batches the requests that reach it together."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import ray
from ray import serve

from loco_ray.errors import InputError, ModelUnavailable
from loco_ray.io.files import leave_the_upload
from loco_ray.model.engines import Engine, answer_together
from loco_ray.progress import held_back
from loco_ray.runtime import private
from loco_ray.runtime.driver import when_gone
from loco_ray.runtime.resources import hide_unreserved_gpus

MAX_BATCH_REQUESTS = 32


@serve.deployment(max_ongoing_requests=2 * MAX_BATCH_REQUESTS, graceful_shutdown_wait_loop_s=0.1)
class ModelReplica:
    """An InputError is returned and not raised: it then fails one request, and reaches the caller as itself."""

    def __init__(self, build: Callable[[], Engine], cpus: int, job: Any = None) -> None:
        leave_the_upload()
        if job:  # Serve would keep a killed job's replicas, and their nodes, for ever.
            when_gone(job, partial(private.delete_application_without_waiting, serve.get_replica_context().app_name))
        hide_unreserved_gpus()
        import torch

        torch.set_num_threads(cpus)
        # One thread runs the model, which leaves the event loop free to gather the next batch.
        self._thread = ThreadPoolExecutor(1)
        self._engine: Engine | InputError
        self._notices: list[str] = []
        try:
            if ray.get_gpu_ids() and not torch.cuda.is_available():
                raise InputError("Ray gave a replica a GPU, and torch sees none. Is this node's torch a CUDA build?")
            with held_back() as self._notices:
                self._engine = self._thread.submit(build).result()
        except InputError as error:
            self._engine = ModelUnavailable(str(error))
        self._checked = False

    def notices(self) -> list[str]:
        """What loading the model had to say."""
        return self._notices

    def check_health(self) -> None:
        """A replica with no model passes once, so that a caller can learn the cause, and is then replaced."""
        checked, self._checked = self._checked, True
        if checked and isinstance(self._engine, InputError):
            raise self._engine

    async def __call__(self, items: Sequence[Any], alone: bool = False) -> list[Any] | InputError:
        """With `alone`, the results do not depend on other requests even in their last bits."""
        if alone or isinstance(self._engine, InputError):
            return (await self._run([items]))[0]
        return await self._batched(items)

    @serve.batch(max_batch_size=MAX_BATCH_REQUESTS, batch_wait_timeout_s=0.005)
    async def _batched(self, requests: list[Sequence[Any]]) -> list[list[Any] | InputError]:
        return await self._run(requests)

    async def _run(self, requests: list[Sequence[Any]]) -> list[list[Any] | InputError]:
        if isinstance(self._engine, InputError):
            return [self._engine] * len(requests)
        return await asyncio.wrap_future(self._thread.submit(answer_together, self._engine, requests))
