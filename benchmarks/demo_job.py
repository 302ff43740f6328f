"""Whole jobs, against the last release. A ratio is the release's time over ours."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks.common import Result, ratio
from benchmarks.release import HERE, Outcome, released_source, run_from
from loco_ray.io.conversions import convert

_SHORT = ("train.max_steps=20", "prompts.train=true-false", "evaluation.held_out=0")


def _job(source: Path, config: str, *settings: str) -> Outcome:
    """In an empty folder, as a first job is, and so with no MLflow database."""
    with tempfile.TemporaryDirectory() as folder:
        return run_from(source, Path(folder), "run", source / "configs" / config, *settings, "--json")


def _against_the_release(rounds: int, config: str, *settings: str) -> Result:
    with released_source() as release:
        sides = {"": HERE, "release_": release}
        runs = [{side: _job(source, config, *settings) for side, source in sides.items()} for _ in range(rounds)]
    seconds = {side: [each[side].seconds for each in runs] for side in sides}
    result: Result = {"ratio": ratio(seconds["release_"], seconds[""])}
    for side, outcome in runs[0].items():
        stages = json.loads(outcome.output)["stages"]
        result[f"{side}seconds"], result[f"{side}peak_mb"] = median(seconds[side]), outcome.peak_mb
        result |= {f"{side}{stage}_f1": stages[stage]["f1"] for stage in ("tuned", "corrected")}
    return result


def measure_demo(data: Path, rounds: int) -> Result:
    """One round, since each side takes minutes."""
    return _against_the_release(1, "demo.yaml")


def measure_text_job(data: Path, rounds: int) -> Result:
    """HWU64 from five texts an intent. It has no unlabelled texts, and so no self-training."""
    with tempfile.TemporaryDirectory() as folder:
        convert("hwu64", data / "hwu64", Path(folder, "hwu64"))
        return _against_the_release(rounds, "texts/hwu64.yaml", f"data_dir={folder}")


def measure_short_job(data: Path, rounds: int) -> Result:
    local = _against_the_release(rounds, "demo.yaml", *_SHORT, "backend=local")
    return _against_the_release(rounds, "demo.yaml", *_SHORT) | {f"local_{key}": value for key, value in local.items()}


def measure_busy_job(data: Path, rounds: int) -> Result:
    """The short job beside a busy process. The ratio is its time there over its time alone."""
    alone, beside = [], []
    for _ in range(rounds):
        alone.append(_job(HERE, "demo.yaml", *_SHORT).seconds)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                beside.append(_job(HERE, "demo.yaml", *_SHORT).seconds)
            finally:
                busy.kill()
    return {"ratio": ratio(beside, alone), "seconds": median(beside)}
