"""The `predict` command with a head: on many texts against SetFit with the same encoder, and on ten."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import NamedTuple

import pandas as pd

from benchmarks.common import Result, timed
from benchmarks.hwu64 import ENCODER
from benchmarks.tuned import CONFIGS, tuned_run
from loco_ray.io.conversions import convert
from loco_ray.io.files import default_cache_dir

TEXTS = 100_000
_OPENINGS, _ENDINGS = ("", "hey ", "now ", "ok "), ("", " please", " thanks", " quickly")
_SETFIT_BATCHES, _TO_CHOOSE_A_BATCH = (32, 128), 2048


class Desk(NamedTuple):
    """A folder with `many.csv` and `ten.csv`, and a cache of its own, in which commands are timed."""

    folder: Path
    run: Path
    labelled: pd.DataFrame
    texts: list[str]

    def seconds(self, *arguments: object) -> float:
        command = [sys.executable, "-m", "loco_ray", *map(str, arguments)]
        own = os.environ | {"LOCO_RAY_CACHE": str(self.folder / "cache")}
        return timed(partial(subprocess.run, command, check=True, cwd=self.folder, env=own))

    def predict(self, items: str, dtype: str, run: object = None) -> float:
        return self.seconds(
            "predict", items, "--run", run or self.run, "--dtype", dtype, "--no-ray", f"--out={dtype}.csv"
        )


@contextmanager
def desk_with(data: Path, count: int) -> Iterator[Desk]:
    """The texts are HWU64's requests, which a word before or after makes distinct. The head had five an intent."""
    source = default_cache_dir() / "benchmarks" / "hwu64"
    convert("hwu64", data / "hwu64", source)
    run = tuned_run(CONFIGS / "texts" / "hwu64.yaml", f"data_dir={source.parent}")
    few, plain = pd.read_csv(source / "train_5.csv"), pd.read_csv(source / "train.csv").text
    plain = plain[~plain.isin(few.text)]
    texts = pd.concat(opening + plain + ending for opening in _OPENINGS for ending in _ENDINGS).drop_duplicates()
    texts = texts.sample(count, random_state=0).reset_index(drop=True)
    with tempfile.TemporaryDirectory() as scratch:
        for name, size in (("many.csv", count), ("ten.csv", 10)):
            texts[:size].to_csv(Path(scratch, name), index_label="id")
        yield Desk(Path(scratch), run, few, texts.tolist())


def measure(data: Path, rounds: int, count: int = TEXTS) -> Result:
    """One round, since SetFit takes minutes. Our time has start-up, reading and writing in it, and SetFit's has not."""
    if not find_spec("setfit"):
        return {"ratio": None, "skipped": "SetFit is not installed: pip install '.[benchmarks]'"}
    from loco_ray.model.quantization import import_bitsandbytes_offline

    import_bitsandbytes_offline()  # SetFit would import it without our guard.
    from setfit import SetFitModel

    with desk_with(data, count) as desk:
        theirs, few = SetFitModel.from_pretrained(ENCODER), desk.labelled
        theirs.model_head.fit(theirs.encode(few.text.tolist()), few.labels.tolist())  # Tuning changes no speed.
        trial = desk.texts[:_TO_CHOOSE_A_BATCH]
        size = min(_SETFIT_BATCHES, key=lambda size: timed(partial(theirs.predict, trial, batch_size=size)))
        converting = desk.predict("ten.csv", "int8")
        ours = desk.predict("many.csv", "int8")
        baseline = timed(partial(theirs.predict, desk.texts, batch_size=size))
        exact = desk.predict("many.csv", "float32")
        rounded, expected = (pd.read_csv(desk.folder / f"{dtype}.csv").labels for dtype in ("int8", "float32"))
    return {
        "ratio": baseline / ours,
        "int8_changed": float((rounded != expected).mean()),
        "float32_ratio": baseline / exact,
        "seconds_to_convert_once": converting,
        "items_per_second": count / ours,
        "baseline_per_second": count / baseline,
    }


def measure_ten_texts(data: Path, rounds: int) -> Result:
    """From an ONNX export against its run folder, start-up included."""
    with desk_with(data, 10) as desk:
        desk.seconds("export", desk.run, "--format", "onnx", "--out", "export")
        seconds = [[desk.predict("ten.csv", "auto", run) for run in ("export", desk.run)] for _ in range(rounds)]
    ours, baseline = map(median, zip(*seconds, strict=True))
    return {"ratio": baseline / ours, "seconds": ours, "seconds_the_first_time": seconds[0][0]}
