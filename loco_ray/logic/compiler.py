"""Compiles shapes in a child process, under a time and a memory limit."""

import os
import pickle
import select
import subprocess
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple, Self

import psutil

from loco_ray.logic.deadline import Deadline
from loco_ray.records import Circuit, Limits

_POLL_SECONDS = 0.02


class Failure(NamedTuple):
    cause: str
    is_at_limit: bool = False
    """Otherwise it may have had an outside cause."""


class Compiler:
    """A child that passes a limit or crashes is ended, and the next shape gets a new one."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._child: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def compile(self, shape: str) -> Circuit | Failure:
        for _ in range(2):  # A crash may have had an outside cause, such as the system's memory killer.
            try:
                result = self._request(shape)
            except (EOFError, BrokenPipeError, pickle.UnpicklingError, psutil.NoSuchProcess):
                self.close()
                continue
            if isinstance(result, Failure):
                self.close()
            return result
        return Failure("the compiler crashed on it twice")

    def close(self) -> None:
        if child := self._child:
            self._child = None
            child.kill()
            with suppress(BrokenPipeError), child:
                pass

    def _request(self, shape: str) -> Circuit | Failure:
        child = self._child or self._start()
        assert child.stdin and child.stdout
        pickle.dump((shape, self._limits.seconds), child.stdin)
        child.stdin.flush()
        process = psutil.Process(child.pid)
        deadline = Deadline("Compiling the rules", self._limits)
        while not select.select([child.stdout], [], [], _POLL_SECONDS)[0]:
            deadline.report()
            if not deadline.left:
                return Failure(f"it passed the time limit of {self._limits.seconds:g} s", is_at_limit=True)
            if process.memory_info().rss > self._limits.memory_mb * 2**20:
                return Failure(f"it passed the memory limit of {self._limits.memory_mb} MB", is_at_limit=True)
        return pickle.load(child.stdout)

    def _start(self) -> subprocess.Popen[bytes]:
        self._child = child = subprocess.Popen(
            [sys.executable, "-P", "-m", "loco_ray.logic.sdd"],  # -P: a user's random.py must not shadow Python's.
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
            cwd=os.sep,  # Python does not start in a folder that has been deleted.
        )
        assert child.stdout
        pickle.load(child.stdout)
        return child


def compile_here(shapes: Iterable[str], limits: Limits) -> Iterable[tuple[str, Circuit | Failure]]:
    with Compiler(limits) as compiler:
        for shape in shapes:
            yield shape, compiler.compile(shape)
