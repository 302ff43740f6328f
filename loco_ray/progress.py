"""Progress bars and notices, all on standard error."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TextIO

from tqdm import tqdm

_LOG_SECONDS = 15
_terminal: TextIO | None = None


def stream() -> TextIO:
    return _terminal or sys.stderr


@contextmanager
def shown_on(terminal: TextIO) -> Iterator[None]:
    """Keep reporting here while standard error itself goes elsewhere."""
    global _terminal
    previous, _terminal = _terminal, terminal
    try:
        yield
    finally:
        _terminal = previous


def say(message: str) -> None:
    tqdm.write(message, file=stream())
    stream().flush()


def warn(message: str) -> None:
    say(f"warning: {message}")


class Bar:
    """A bar with the time left on a terminal, and an occasional line in a log."""

    def __init__(self, title: str, total: int, unit: str) -> None:
        self._title, self._total, self._unit = title, total, unit
        self._bar = tqdm(desc=title, total=total, unit=f" {unit}", file=stream(), disable=not stream().isatty())
        self._first: tuple[float, int] | None = None
        self._opened = self._logged = time.monotonic()
        self.done = 0

    def __enter__(self) -> "Bar":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._bar.disable and not failure:
            say(f"{self._title}: {self.done:,} {self._unit} in {time.monotonic() - self._opened:.0f} s")
        self._bar.close()

    def advance(self, amount: int = 1, note: str = "") -> None:
        self.done += amount
        self._bar.set_postfix_str(note, refresh=False)
        self._bar.update(amount)
        now = time.monotonic()
        # The rate is taken from the first report on, since start-up says nothing about it.
        self._first = since, done_then = self._first or (now, self.done)
        if self._bar.disable and now - self._logged > _LOG_SECONDS and done_then < self.done < self._total:
            left = timedelta(seconds=round((now - since) / (self.done - done_then) * (self._total - self.done)))
            say(f"{self._title}: {self.done:,}/{self._total:,} {self._unit}, {left} left{note and ', '}{note}")
            self._logged = now
