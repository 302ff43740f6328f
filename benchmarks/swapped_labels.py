"""How many of HWU64's training labels that were swapped at random are among the most doubtful 5%.

    python -m benchmarks.swapped_labels data/hwu64

Where cleanlab is installed, it ranks the same labels by a logistic regression on the same vectors.
"""

import json
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import loco_ray
from benchmarks.hwu64 import ENCODER
from loco_ray.model.adapters import spec_for
from loco_ray.model.local_pool import LocalPool
from loco_ray.model.vectors import VectorEngine, read_vectors
from loco_ray.runs.tuned import pinned


def main(data: Path) -> None:
    items, spec = pd.read_csv(data / "train.csv"), pinned(spec_for(ENCODER, None, None))
    vectors = read_vectors(spec, LocalPool(partial(VectorEngine, spec, {"any": "any"})), items.text.tolist()).texts
    for seed in range(3):
        rng, (intents, labels) = np.random.default_rng(seed), np.unique(items.labels, return_inverse=True)
        swapped = rng.choice(len(items), round(0.05 * len(items)), replace=False)
        labels[swapped] = (labels[swapped] + rng.integers(1, len(intents), len(swapped))) % len(intents)
        findings = loco_ray.check(data / "rules.yaml", items=items.assign(labels=intents[labels]), model=ENCODER)
        found = {"ours": findings.doubtful.to_pandas().id[: len(swapped)].isin(items.id[swapped]).mean()}
        if find_spec("cleanlab"):
            from cleanlab.rank import get_label_quality_scores

            probabilities = cross_val_predict(LogisticRegression(max_iter=200), vectors, labels, method="predict_proba")
            worst = get_label_quality_scores(labels, probabilities).argsort()[: len(swapped)]
            found["cleanlab"] = np.isin(worst, swapped).mean()
        print(json.dumps({"seed": seed} | found), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
