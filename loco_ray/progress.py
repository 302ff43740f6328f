"""Notices, which go through `logging`, and progress bars."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TextIO

from tqdm import tqdm

logger = logging.getLogger("loco_ray")
say, warn = logger.info, logger.warning

_LOG_SECONDS = 15
_terminal: TextIO | None = None


def warn_of_idle(names: Iterable[str], beside: str) -> None:
    """For settings that cannot act on this model or data, and so are no reason to stop."""
    for name in names:
        warn(f"{name} has no effect beside {beside}, and is ignored.")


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


class _TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(_in_words(record), file=stream())
        stream().flush()


def print_notices() -> None:
    """For a process that is ours. A program that imports loco-ray sets up logging as it likes."""
    logger.handlers = [_TerminalHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False


@contextmanager
def held_back() -> Iterator[list[str]]:
    """Gathers notices in place of showing them, for a worker whose own output nobody reads."""
    notices: list[str] = []

    def hold(record: logging.LogRecord) -> bool:
        notices.append(_in_words(record))
        return False

    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addFilter(hold)
    try:
        yield notices
    finally:
        logger.removeFilter(hold)
        logger.setLevel(level)


def _in_words(record: logging.LogRecord) -> str:
    return ("warning: " if record.levelno >= logging.WARNING else "") + record.getMessage()


class Bar:
    """A bar on a terminal or in a notebook, and an occasional line in a log. With no title it shows nothing."""

    def __init__(self, title: str, total: int, unit: str) -> None:
        from tqdm.auto import tqdm as fitting_bar

        self._title, self._total, self._unit = title, total, unit
        is_watched = stream().isatty() or "ipykernel" in sys.modules
        is_wanted = bool(title and total)
        self._logs = is_wanted and not is_watched
        self._bar = fitting_bar(
            desc=title, total=total, unit=f" {unit}", file=stream(), disable=not (is_wanted and is_watched)
        )
        self._first: tuple[float, int] | None = None
        self._opened = self._logged = time.monotonic()
        self.done = 0

    def __enter__(self) -> "Bar":
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if self._logs and not failure:
            say(f"{self._title}: {self.done:,} {self._unit} in {time.monotonic() - self._opened:.0f} s")
        self._bar.close()

    def advance(self, amount: int = 1, note: str = "") -> None:
        self.done += amount
        self._bar.set_postfix_str(note, refresh=False)
        self._bar.update(amount)
        now = time.monotonic()
        # The rate is taken from the first report on, since start-up says nothing about it.
        self._first = since, done_then = self._first or (now, self.done)
        if self._logs and now - self._logged > _LOG_SECONDS and done_then < self.done < self._total:
            left = timedelta(seconds=round((now - since) / (self.done - done_then) * (self._total - self.done)))
            say(f"{self._title}: {self.done:,}/{self._total:,} {self._unit}, {left} left{note and ', '}{note}")
            self._logged = now
