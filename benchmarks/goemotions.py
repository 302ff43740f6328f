"""What self-training does where a text has several labels: GoEmotions, with few labels and no validation split.

python -m benchmarks.goemotions data/goemotions [--seeds 0 1 2]
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

import loco_ray
from benchmarks.hwu64 import ENCODER
from loco_ray.io.files import read_json

_LABELLED, _UNLABELLED = 1000, 5000


def figures(data: Path, seed: int, self_training: bool) -> dict[str, Any]:
    """Of one job, on the test split and after correction."""
    items = pd.read_csv(data / "train.csv").sample(_LABELLED + _UNLABELLED, random_state=seed, ignore_index=True)
    items["labels"] = items.labels[:_LABELLED]
    with tempfile.TemporaryDirectory() as folder:
        settings: dict[str, Any] = {"tracking": {"uri": f"sqlite:///{folder}/mlflow.db"}, "output_dir": f"{folder}/run"}
        settings |= {"train": {"self_training": self_training}, "evaluation": {"base": False}, "backend": "local"}
        files = {"rules": data / "rules.yaml", "items": items, "test_items": data / "test.csv"}
        corrected = loco_ray.tune(**files, model=ENCODER, seed=seed, **settings).stages["corrected"]
        results = read_json(Path(folder, "run", "results.json"))
    return {
        "macro_f1": corrected.macro_f1,
        "exact_match": corrected.exact_match,
        "ece": results["confidence"]["error"],
        "guesses_taught": results.get("self_training", {}).get("labelled", 0),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    options = parser.parse_args()
    for seed in options.seeds:
        for self_training in (True, False):
            arm = {"seed": seed, "self_training": self_training}
            print(json.dumps(arm | figures(options.data, seed, self_training)), flush=True)


if __name__ == "__main__":
    main()
