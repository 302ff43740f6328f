"""Runs whole commands from this source tree, and from the last release's, which comes out of git."""

import compileall
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import Result

HERE = Path(__file__).parents[1]
_RELEASE = "e175647"
ALSO_IN_THE_RELEASE = (
    *("scoring", "scoring_vs_lm_eval", "super_epoch", "f_imp_epoch", "trunk", "predicting"),
    *("circuits", "exact", "taxonomy", "relations", "serving", "through_serve"),
)
"""The benchmarks in which it times the same work. Those of whole jobs and large tables run it anyway."""


class Outcome(NamedTuple):
    seconds: float
    peak_mb: int
    """Of the largest process."""
    output: str
    notices: str


@contextmanager
def released_source() -> Iterator[Path]:
    """The release's source, in a scratch folder that has room for other files too."""
    archive = subprocess.run(["git", "archive", _RELEASE], cwd=HERE, check=True, stdout=subprocess.PIPE).stdout
    with tempfile.TemporaryDirectory() as scratch:
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(Path(scratch, "source"), filter="data")
        for source in (HERE, Path(scratch, "source")):  # As an installed package is.
            compileall.compile_dir(source / "loco_ray", quiet=1)
        yield Path(scratch, "source")


def run_from(source: Path, folder: Path, *arguments: object, module: str = "loco_ray") -> Outcome:
    environment = os.environ | {"PYTHONPATH": str(source), "MLFLOW_TRACKING_URI": f"sqlite:///{folder}/mlflow.db"}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start = time.monotonic()
        command = [sys.executable, "-m", module, *map(str, arguments)]
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - start, os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        outcome = Outcome(seconds, usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10), out.read(), err.read())
    assert process.returncode == 0, outcome.notices
    return outcome


def beside_the_release(name: str, data: Path, rounds: int) -> Result:
    """Each of a benchmark's times and memories, as a share of what the release's own benchmark measures."""
    arguments = name, "--data", data.absolute(), "--rounds", rounds, "--json"
    with released_source() as release:
        outcomes = [run_from(source, release.parent, *arguments, module="benchmarks") for source in (release, HERE)]
    theirs, ours = (json.loads(each.output)[name] | {"peak_mb": each.peak_mb} for each in outcomes)
    shares: Result = {}
    for key in (key for key in ours if ours[key] and theirs.get(key)):
        if key.endswith(("seconds", "_mb")):
            shares[key] = ours[key] / theirs[key]
        elif key.endswith("per_second"):
            shares[key.replace("per_second", "seconds")] = theirs[key] / ours[key]
    return shares
