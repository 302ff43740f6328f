"""The demo as a whole command, against the first release. Both train and ask in that release's one prompt."""

import json
import re
import subprocess
import sys
import uuid
from pathlib import Path
from statistics import median

from benchmarks.common import Result, fast_types, ratio
from benchmarks.release import HERE, Outcome, released_source, run_from

_AS_RELEASED = ("prompts.train=true-false", "evaluation.held_out=0", "train.epochs=2")


def _demo(source: Path, folder: Path, *settings: str) -> Outcome:
    own = [*(_AS_RELEASED if source == HERE else ()), f"output_dir={folder / uuid.uuid4().hex}"]
    return run_from(source, folder, "run", source / "configs" / "demo.yaml", *own, *settings, "--json")


def _beside_a_busy_process(folder: Path, *settings: str) -> Outcome:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            return _demo(HERE, folder, *settings)
        finally:
            busy.kill()


def measure_short_job(data: Path, rounds: int) -> Result:
    short = "train.max_steps=20"
    with released_source() as release:
        folder = release.parent
        run_from(HERE, folder, "prepare", HERE / "configs" / "demo.yaml", "backend=local")  # It makes the database.
        sides = {
            "ray": lambda: _demo(HERE, folder, short),
            "local": lambda: _demo(HERE, folder, short, "backend=local"),
            "release": lambda: _demo(release, folder, short),
            "busy": lambda: _beside_a_busy_process(folder, short),
        }
        timings = [{name: side().seconds for name, side in sides.items()} for _ in range(rounds)]
    seconds = {name: [each[name] for each in timings] for name in sides}
    return {
        "ratio": ratio(seconds["release"], seconds["ray"]),
        "local_ratio": ratio(seconds["release"], seconds["local"]),
        "slowdown_beside_a_busy_process": ratio(seconds["busy"], seconds["ray"]),
        **{f"{name}_seconds": median(each) for name, each in seconds.items()},
    }


def measure_training(data: Path, rounds: int) -> Result:
    """One round, since each side takes minutes. The time is from the first step's end to the last one's."""
    dtypes = ["float32", *(dtype for dtype in fast_types() if dtype != "int8")]
    with released_source() as release:
        outcomes = {"baseline": _demo(release, release.parent, "evaluation.base=false")}
        for dtype in dtypes:
            outcomes[dtype] = _demo(HERE, release.parent, "evaluation.base=false", f"model.dtype={dtype}")
    seconds = {
        name: float(re.findall(r"Training: \d+ steps in (\d+) s", each.notices)[0]) for name, each in outcomes.items()
    }
    return {
        "ratio": seconds["baseline"] / seconds["float32"],
        **{f"{dtype}_ratio": seconds["baseline"] / seconds[dtype] for dtype in dtypes[1:]},
        **{f"{name}_seconds": each for name, each in seconds.items()},
        **{f"{name}_f1": json.loads(each.output)["stages"]["tuned"]["f1"] for name, each in outcomes.items()},
    }
