"""Ctrl-C and SIGTERM. Both unwind a job as KeyboardInterrupt, which Ray and other libraries pass on."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

from loco_ray.process.background import in_background

TERMINATED = 128 + signal.SIGTERM
"""The exit code."""
_RETRY_SECONDS = 0.1


class _Termination:
    """Whether the process has been told to end, and what is to be done as soon as it is."""

    def __init__(self) -> None:
        self.has_begun = False
        self.actions: list[Callable[[], object]] = []
        self.running: list[Future[object]] = []

    def begin(self) -> bool:
        """False after the first time: `timeout` and others signal a process, and then its group."""
        is_first, self.has_begun = not self.has_begun, True
        if is_first:
            self.running = [in_background(action) for action in self.actions]
        return is_first


_termination: _Termination | None = None


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """Within it, SIGTERM raises KeyboardInterrupt. However the block then ends, SystemExit(143) follows.

    Only the main thread gets signals, and a program that has a handler of its own keeps it.
    """
    global _termination
    handler = signal.getsignal(signal.SIGTERM)
    only_exits = handler is signal.SIG_DFL or getattr(handler, "__module__", "").startswith("ray.")
    if not (_is_main_thread() and only_exits):
        yield
        return
    termination = _termination = _Termination()
    try:
        with _handled_by(signal.SIGTERM, _on_sigterm), _interrupts_never_lost(termination):
            yield
    finally:
        _termination = None
        if termination.has_begun:
            raise SystemExit(TERMINATED)


def is_terminating() -> bool:
    return bool(_termination and _termination.has_begun)


def terminate() -> None:
    """Ends the job as SIGTERM would."""
    if _termination and _is_main_thread():
        _termination.begin()
    raise KeyboardInterrupt


@contextmanager
def first_on_sigterm(action: Callable[[], object]) -> Iterator[None]:
    """The action starts at once, on a thread of its own: SIGKILL may come before the job has unwound."""
    termination = _termination or _Termination()
    termination.actions.append(action)
    try:
        yield
    finally:
        termination.actions.remove(action)
        wait(termination.running)


@contextmanager
def deferred_ctrl_c() -> Iterator[Callable[[], bool]]:
    """Yields whether Ctrl-C was pressed, and raises it on leaving. A second one is raised at once."""
    pressed = threading.Event()
    if not _is_main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield pressed.is_set
        return

    def note(*_: object) -> None:
        pressed.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    with _handled_by(signal.SIGINT, note):
        yield pressed.is_set
    if pressed.is_set():
        raise KeyboardInterrupt


@contextmanager
def uninterrupted() -> Iterator[None]:
    """For short work that must not be left half done. SIGTERM or a first Ctrl-C is raised on leaving."""
    termination = _termination
    with deferred_ctrl_c():
        if not (termination and _is_main_thread()) or termination.has_begun:
            yield
            return
        with _handled_by(signal.SIGTERM, lambda *_: termination.begin()):
            yield
        if termination.has_begun:
            raise KeyboardInterrupt


@contextmanager
def children_deaf_to_sigterm() -> Iterator[None]:
    """Processes that start within it, and theirs, outlive a SIGTERM to the whole group. The caller must kill them."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _on_sigterm(*_: object) -> None:
    is_unwinding = isinstance(sys.exception(), KeyboardInterrupt)  # After Ctrl-C, the job may be saving.
    if _termination and _termination.begin() and not is_unwinding:
        raise KeyboardInterrupt


@contextmanager
def _interrupts_never_lost(termination: _Termination) -> Iterator[None]:
    """Python drops an exception that is raised in a finaliser, and nobody is there to send the signal again."""
    report = sys.unraisablehook

    def raise_again(dropped: Any) -> None:
        if termination.has_begun and dropped.exc_type is KeyboardInterrupt:
            termination.has_begun = False
            threading.Timer(_RETRY_SECONDS, os.kill, (os.getpid(), signal.SIGTERM)).start()
        else:
            report(dropped)

    sys.unraisablehook = raise_again
    try:
        yield
    finally:
        sys.unraisablehook = report


@contextmanager
def _handled_by(number: signal.Signals, handler: Callable[..., object]) -> Iterator[None]:
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
