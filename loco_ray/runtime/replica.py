"""A Ray Serve deployment that holds one model and batches the requests that reach it together."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from ray import serve

from loco_ray.errors import InputError, ModelUnavailable
from loco_ray.io.files import leave_the_upload
from loco_ray.model.engines import Engine, answer_together
from loco_ray.process import tune_this_process
from loco_ray.progress import held_back
from loco_ray.runtime import private
from loco_ray.runtime.driver import when_gone
from loco_ray.runtime.resources import hide_unreserved_gpus, require_usable_gpu
from loco_ray.runtime.shared_serve import remove_own_application

MAX_BATCH_REQUESTS = 32


class Wanted(NamedTuple):
    """A model for a job's replica, which loads it unless it holds the one of this key."""

    key: str
    build: Any
    """A reference to the function that makes the engine."""


@serve.deployment(max_ongoing_requests=2 * MAX_BATCH_REQUESTS, graceful_shutdown_wait_loop_s=0.1)
class ModelReplica:
    """An InputError is returned and not raised: it then fails one request, and reaches the caller as itself."""

    def __init__(self, build: Callable[[], Engine] | None, cpus: int, job: Any = None) -> None:
        tune_this_process()
        leave_the_upload()
        private.keep_replica_on_its_nodes_address()
        if job:  # Serve would keep a killed job's replicas, and their nodes, for ever.
            when_gone(job, partial(remove_own_application, serve.get_replica_context().app_name))
        hide_unreserved_gpus()
        import torch

        from loco_ray.model.loading import import_ahead

        torch.set_num_threads(cpus)
        import_ahead()
        # One thread runs the model, which leaves the event loop free to gather the next batch.
        self._thread = ThreadPoolExecutor(1)
        self._engine: Engine | InputError = ModelUnavailable("no model is loaded.")
        self._key: str | None = None
        self._loading = asyncio.Lock()
        self._notices: list[str] = []
        self._must_hold_a_model, self._checked = bool(build), False
        if build:
            self._thread.submit(self._build, build).result()

    async def load(self, wanted: Wanted | None = None) -> list[str]:
        """What loading the model had to say."""
        async with self._loading:
            if wanted and wanted.key != self._key:
                self._drop()
                await asyncio.wrap_future(self._thread.submit(self._build, await wanted.build))
                self._key = wanted.key
        return self._notices

    async def unload(self) -> None:
        async with self._loading:
            self._drop()

    def _drop(self) -> None:
        from loco_ray.model.fast.kernels import give_memory_back

        if self._key:
            self._engine, self._key = ModelUnavailable("no model is loaded."), None
            give_memory_back()

    def _build(self, build: Callable[[], Engine]) -> None:
        from loco_ray.model.devices import within_memory

        try:
            require_usable_gpu()
            with held_back() as self._notices, within_memory():
                self._engine = build()
        except InputError as error:
            self._engine = ModelUnavailable(str(error))

    def check_health(self) -> None:
        """A replica with no model passes once, so that a caller can learn the cause, and is then replaced."""
        checked, self._checked = self._checked, True
        if checked and self._must_hold_a_model and isinstance(self._engine, InputError):
            raise self._engine

    async def __call__(
        self, items: Sequence[Any], alone: bool = False, wanted: Wanted | None = None
    ) -> list[Any] | InputError:
        """With `alone`, the results do not depend on other requests even in their last bits."""
        await self.load(wanted)
        if alone or isinstance(self._engine, InputError):
            return (await self._run([items]))[0]
        return await self._batched(items)

    @serve.batch(max_batch_size=MAX_BATCH_REQUESTS, batch_wait_timeout_s=0.005)
    async def _batched(self, requests: list[Sequence[Any]]) -> list[list[Any] | InputError]:
        return await self._run(requests)

    async def _run(self, requests: list[Sequence[Any]]) -> list[list[Any] | InputError]:
        if isinstance(self._engine, InputError):
            return [self._engine] * len(requests)
        return await asyncio.wrap_future(self._thread.submit(_answer, self._engine, requests))


def _answer(engine: Engine, requests: list[Sequence[Any]]) -> list[list[Any] | InputError]:
    from loco_ray.model.devices import within_memory

    try:
        with within_memory():
            return answer_together(engine, requests)
    except InputError as error:
        return [error] * len(requests)
