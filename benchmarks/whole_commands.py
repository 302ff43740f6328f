"""Runs loco-ray's commands on generated files, and counts their processor time."""

import csv
import os
import resource
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path


def processor_seconds(work: Callable[[], object]) -> float:
    def spent() -> float:
        usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(usage.ru_utime + usage.ru_stime for usage in usages)

    start = spent()
    work()
    return spent() - start


def command(*arguments: object, exits_with: int = 0) -> None:
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}  # Idle threads spin, and that would count.
    finished = subprocess.run([sys.executable, "-m", "loco_ray", *map(str, arguments)], check=False, env=one_thread)
    assert finished.returncode == exits_with, finished


def write_csv(path: Path, header: str, rows: Iterable[tuple[object, ...]]) -> None:
    path.parent.mkdir(exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])
