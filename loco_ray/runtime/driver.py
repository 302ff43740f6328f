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
_TURN_SECONDS = 0.5


class DriverHandle:
    def answer(self) -> None:
        pass


class TrainingEvents:
    """From the workers to the driver, and from one attempt's workers to the next's."""

    def __init__(self) -> None:
        self._messages: list[Any] = []
        self._refusal: InputError | None = None
        self._assignment: list[Any] = []
        self._is_stopped = self._has_begun = self._was_heard = self._is_finished = self._is_preempted = False

    def assignment(self, wrapped: list[Any] | None = None) -> list[Any]:
        """Its reference, in a list, so that Ray does not fetch it into this process."""
        self._assignment = wrapped or self._assignment
        return self._assignment

    def beat(self) -> bool:
        """Whether to stop."""
        self._was_heard = True
        return self._is_stopped

    def finish(self) -> None:
        self._is_finished = True

    def is_over(self) -> bool:
        return self._is_finished or bool(self._refusal)

    def stop(self) -> bool:
        """Whether there may be anything to save."""
        self._is_stopped = True
        return self._has_begun

    def preempt(self) -> None:
        self._is_preempted = True

    def is_preempted(self) -> bool:
        return self._is_preempted

    def is_stopped(self) -> bool:
        return self._is_stopped

    def put(self, message: Any) -> None:
        self._messages.append(message)
        self._has_begun = True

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
    with ExitStack() as stack:
        if not _take_name(hash_json(str(folder)), stack):
            raise busy(folder)
        yield


@contextmanager
def in_turn(name: str) -> Iterator[None]:
    """Waits until no other job on the cluster is in a block of this name."""
    with ExitStack() as stack:
        while not _take_name(name, stack):
            time.sleep(_TURN_SECONDS)
        yield


def _take_name(name: str, stack: ExitStack) -> bool:
    """A cluster gives a name to one actor at a time, which makes a lock that a killed job cannot keep."""
    try:
        stack.enter_context(beside_the_driver(DriverHandle, name=name, namespace="loco-ray"))
    except ValueError:
        return False
    return True


def when_gone(driver: Any, action: Callable[[], None]) -> None:
    def watch() -> None:
        with suppress(ActorDiedError):
            while True:
                with suppress(ActorUnavailableError):
                    ray.get(driver.answer.remote())
                time.sleep(_WATCH_SECONDS)
        action()

    threading.Thread(target=watch, daemon=True).start()
