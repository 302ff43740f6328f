"""The clock that every solver runs against."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from loco_ray.errors import InputError
from loco_ray.progress import say
from loco_ray.records import Limits

DEFAULT_LIMITS = Limits()
_REPORT_SECONDS = 10


class Undecided(InputError):
    """The solver reached its time limit."""


class Deadline:
    def __init__(self, task: str, limits: Limits) -> None:
        self._task = task
        self._seconds = limits.seconds
        self._started = self._reported = time.monotonic()

    @property
    def left(self) -> float:
        return max(0.0, self._started + self._seconds - time.monotonic())

    def require_time(self, rules: int) -> None:
        if not self.left:
            raise Undecided(
                f"the SAT solver could not tell within {self._seconds:g} s what these "
                f"{rules:,} rules allow. Simplify them, or raise compiler.seconds."
            )

    def report(self) -> None:
        """Say that the work goes on, unless that was said lately."""
        now = time.monotonic()
        if now - self._reported >= _REPORT_SECONDS:
            say(f"{self._task}: {now - self._started:.0f} s of at most {self._seconds:g} s")
            self._reported = now

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Reports progress meanwhile, for a solver that keeps the limit itself and returns only when it is done."""
        done = threading.Event()

        def report_until_done() -> None:
            while not done.wait(_REPORT_SECONDS):
                self.report()

        threading.Thread(target=report_until_done, daemon=True).start()
        try:
            yield
        finally:
            done.set()
