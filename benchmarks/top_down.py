"""Asking top down against asking everything, on a generated taxonomy of 1,110 classes.

A product has a colour, a material and a kind, which its text names. The model is tuned on 600 such texts.
"""

import random
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml

from benchmarks.common import Result
from benchmarks.tuned import tuned_run
from benchmarks.whole_commands import write_csv
from loco_ray.api.models import model_for
from loco_ray.io.files import default_cache_dir, write_text
from loco_ray.model.local_pool import LocalPool
from loco_ray.records import Case
from loco_ray.scorers.readouts import engine_for

_LEVELS = [
    words.split()
    for words in (
        "red blue green black white yellow brown grey pink orange",
        "steel glass leather cotton plastic paper wool rubber stone copper",
        "chair lamp bowl bag box hat ring table clock bottle",
    )
]
_TEXTS = ("For sale: {0} {1} {2}.", "A {2} made of {1}, in {0}.", "This {0} {2} is all {1}.", "{1} {2}, colour {0}")
_TRAINED, _ASKED = 600, 50
_JOB = """
data: {rules: rules.yaml, items: items.csv, test_subjects: 0}
model: {name: HuggingFaceTB/SmolLM2-135M-Instruct, negations: false}
prompts: {train: true-false}
packing: {negatives: 8}
"""


class _Counting(LocalPool):
    asked = 0

    def map(self, items: Sequence[Any], title: str = "", unit: str = "statements", per_request: int = 0) -> list[Any]:
        self.asked += len(items)
        return super().map(items)


def _rules() -> dict[str, Any]:
    paths = [path for depth in range(1, 4) for path in product(*_LEVELS[:depth])]
    predicates = {"_".join(path): f"{{x}} is about: {' '.join(path)}." for path in paths}
    rules = [f"exactly_one({', '.join(_LEVELS[0])})"]
    for path in paths:
        name = "_".join(path)
        if len(path) > 1:
            rules.append(f"{name} -> {'_'.join(path[:-1])}")
        if len(path) < len(_LEVELS):
            rules.append(f"{name} -> exactly_one({', '.join(f'{name}_{word}' for word in _LEVELS[len(path)])})")
    return {"predicates": predicates, "rules": rules}


def measure(data: Path, rounds: int) -> Result:
    folder, draw = default_cache_dir() / "benchmarks" / "products", random.Random(0)
    leaves = draw.sample(list(product(*_LEVELS)), _TRAINED + _ASKED)
    items = [(draw.choice(_TEXTS).format(*leaf), "_".join(leaf)) for leaf in leaves]
    write_text(folder / "rules.yaml", yaml.safe_dump(_rules(), sort_keys=False))
    write_text(folder / "products.yaml", _JOB)
    write_csv(folder / "items.csv", "text,labels", items[_ASKED:])
    tuned = model_for(tuned_run(folder / "products.yaml"), None, None)
    cases = [Case.about(f"item {number}", text=text) for number, (text, _) in enumerate(items[:_ASKED])]
    asked, labels = [], []
    for top_down in (True, False):
        predictor = tuned.sped_up(top_down=top_down)
        predictor.pool = pool = _Counting(engine_for(predictor.spec, predictor.rule_base))
        labels.append([prediction.labels for prediction in predictor.predict(cases)])
        asked.append(pool.asked)
    right = [fmean(leaf in own for (_, leaf), own in zip(items, each, strict=False)) for each in labels]
    return {
        "ratio": asked[1] / asked[0],
        "same_labels": fmean(a == b for a, b in zip(*labels, strict=True)),
        "sentences_an_item": asked[0] / _ASKED,
        "accuracy": right[0],
        "baseline_accuracy": right[1],
    }
