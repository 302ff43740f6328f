"""`predict` with a head, in each number of bits, against SetFit's `predict` on the same encoder."""

from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean, median

import pandas as pd

import loco_ray
from benchmarks.common import MOST_CHANGED, Result, fast_types, race, ratio
from benchmarks.hwu64 import ENCODER
from benchmarks.tuned import CONFIGS, tuned_run
from loco_ray.io.conversions import convert
from loco_ray.io.files import default_cache_dir

_TEXTS = 4096
_SETFIT_BATCHES = (32, 128)


def measure(data: Path, rounds: int) -> Result:
    if not find_spec("setfit"):
        return {"ratio": None, "skipped": "SetFit is not installed: pip install '.[benchmarks]'"}
    from setfit import SetFitModel

    folder = default_cache_dir() / "benchmarks" / "hwu64"
    convert("hwu64", data / "hwu64", folder)
    run = tuned_run(CONFIGS / "texts" / "hwu64.yaml", f"data_dir={folder.parent}")
    few, texts = pd.read_csv(folder / "train_5.csv"), pd.read_csv(folder / "train.csv").text
    texts = texts[~texts.isin(few.text)].sample(_TEXTS, random_state=0).tolist()
    theirs = SetFitModel.from_pretrained(ENCODER)
    theirs.model_head.fit(theirs.encode(few.text.tolist()), few.labels.tolist())  # Tuning would not change its speed.
    modes = ["float32", *fast_types()]
    sides = {mode: partial(loco_ray.load(run, dtype=mode).predict, texts) for mode in modes}
    labels = {mode: [prediction.labels for prediction in side()] for mode, side in sides.items()}
    changed = {mode: fmean(a != b for a, b in zip(labels[mode], labels["float32"], strict=True)) for mode in modes}
    baselines = {f"setfit {size}": partial(theirs.predict, texts, batch_size=size) for size in _SETFIT_BATCHES}
    seconds = race(sides | baselines, rounds)
    baseline = min((seconds[name] for name in baselines), key=median)
    ratios = {mode: ratio(baseline, seconds[mode]) for mode in modes}
    best = max((mode for mode in modes if changed[mode] <= MOST_CHANGED), key=ratios.__getitem__)
    return {
        "ratio": ratios[best],
        "mode": best,
        **{f"{mode}_ratio": ratios[mode] for mode in modes},
        **{f"{mode}_changed": changed[mode] for mode in modes[1:]},
        "items_per_second": _TEXTS / median(seconds[best]),
        "baseline_per_second": _TEXTS / median(baseline),
    }
