"""Small actors that live beside a job's driver and end with it, even when it is killed.

This module imports little, so that they start quickly.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import ray
from ray.exceptions import ActorDiedError, ActorUnavailableError

from loco_ray.errors import InputError, busy
from loco_ray.io.files import hash_json
from loco_ray.io.storage import Location

_WATCH_SECONDS = 5


class DriverHandle:
    def answer(self) -> None:
        pass


class TrainingEvents:
    """From the workers to the driver, and from one attempt's workers to the next's."""

    def __init__(self) -> None:
        self._messages: list[Any] = []
        self._refusal: InputError | None = None
        self._assignment: list[Any] = []
        self._is_stopped = self._was_heard = self._is_finished = False

    def assignment(self, wrapped: list[Any] | None = None) -> list[Any]:
        """Its reference, in a list, so that Ray does not fetch it into this process."""
        self._assignment = wrapped or self._assignment
        return self._assignment

    def beat(self) -> None:
        self._was_heard = True

    def finish(self) -> None:
        self._is_finished = True

    def is_over(self) -> bool:
        return self._is_finished or bool(self._refusal)

    def stop(self) -> None:
        self._is_stopped = True

    def is_stopped(self) -> bool:
        return self._is_stopped

    def put(self, message: Any) -> None:
        self._messages.append(message)

    def take(self) -> tuple[list[Any], bool, bool]:
        """The new messages, whether the leading worker has shown life since the last call, and whether it is done."""
        news = self._messages, self._was_heard, self._is_finished
        self._messages, self._was_heard = [], False
        return news

    def refusal(self, error: InputError | None = None) -> InputError | None:
        self._refusal = self._refusal or error
        return self._refusal


@contextmanager
def beside_the_driver(kind: type, **options: Any) -> Iterator[Any]:
    """On the driver's own node, where it neither keeps a worker from being released nor is lost with one."""
    node = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    actor = ray.remote(kind).options(num_cpus=0, label_selector=node, **options).remote()
    try:
        yield actor
    finally:
        ray.kill(actor)


@contextmanager
def claimed(folder: Location) -> Iterator[None]:
    """An object store has no locks, but a cluster gives a name to one actor at a time."""
    with ExitStack() as stack:
        try:
            stack.enter_context(beside_the_driver(DriverHandle, name=hash_json(str(folder)), namespace="loco-ray"))
        except ValueError:
            raise busy(folder) from None
        yield


def when_gone(driver: Any, action: Callable[[], None]) -> None:
    def watch() -> None:
        with suppress(ActorDiedError):
            while True:
                with suppress(ActorUnavailableError):
                    ray.get(driver.answer.remote())
                time.sleep(_WATCH_SECONDS)
        action()

    threading.Thread(target=watch, daemon=True).start()
