"""What rules, self-training and `suggest` add to a few labelled texts, on HWU64, beside SetFit and TF-IDF.

    python -m benchmarks.hwu64 data/hwu64 [--arms ARM ...] [--seeds 0 1 2] [--split valid] [--keep FOLDER]

Each of our arms is a whole job with the default settings, but that `unlabelled` and `scenarios` have no self-training.
An interval is a paired bootstrap over the test texts, of the mean over seeds.
A run that `--keep` holds already is not repeated.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import bootstrap

import loco_ray
from loco_ray.io.files import read_json, write_json
from loco_ray.rules.formats.rules import read_rules

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"

Outcome = dict[str, Any]
"""The intent given to each test text, as `plain` and for our arms `corrected`, and other figures."""


def five_each(others: str | None, data: Path, seed: int) -> pd.DataFrame:
    """`others` says what the rest of the training set is given: no label, its scenario, or None to leave it out."""
    items, rest = pd.read_csv(data / "train_5.csv"), pd.read_csv(data / "train.csv")
    rest = rest[~rest.id.isin(items.id)]
    scenarios = rest.labels.str.partition("_")[0] if others == "scenario" else None
    return pd.concat([items, rest.assign(labels=scenarios)]) if others else items


def drawn(count: int, data: Path, seed: int) -> pd.DataFrame:
    pool = pd.read_csv(data / "train.csv")
    return pool.assign(labels=pool.labels.sample(count, random_state=seed))


def suggested(data: Path, seed: int) -> pd.DataFrame:
    """With 320 labels, chosen in four rounds."""
    pool, items = pd.read_csv(data / "train.csv"), drawn(0, data, seed)
    for _ in range(4):
        chosen = loco_ray.suggest(items, data / "rules.yaml", model=ENCODER, count=80).to_pandas()
        items["labels"] = pool.labels.where(items.labels.notna() | pool.id.isin(chosen.id))
    return items


def tuned(
    items_of: Callable[[Path, int], pd.DataFrame],
    data: Path,
    test: pd.DataFrame,
    seed: int,
    folder: Path,
    has_rules: bool = True,
    self_training: bool = True,
) -> Outcome:
    intents = set(pd.read_csv(data / "train_5.csv").labels)
    rules: Any = data / "rules.yaml"
    if not has_rules:
        sentences = {name: each.text for name, each in read_rules(rules).predicates.items() if name in intents}
        rules = {"predicates": sentences, "rules": []}
    settings: dict[str, Any] = {"tracking": {"uri": f"sqlite:///{folder.parent}/mlflow.db"}, "output_dir": folder}
    settings |= {"train": {"self_training": self_training}, "evaluation": {"base": False}, "backend": "local"}
    run = loco_ray.tune(rules=rules, items=items_of(data, seed), test_items=test, model=ENCODER, seed=seed, **settings)
    beliefs = pd.read_csv(folder / "beliefs" / "corrected.csv").query("predicate in @intents")
    likeliest = beliefs.loc[beliefs.groupby("subject").p.idxmax()].set_index("subject").predicate
    outcome = {"plain": likeliest[test.id].tolist(), "ece": read_json(folder / "results.json")["confidence"]["error"]}
    if has_rules:
        outcome["corrected"] = beliefs[beliefs.answer].set_index("subject").predicate[test.id].tolist()
        outcome["consistent"] = run.stages["tuned"].subjects_consistent
        outcome["consistent_after"] = run.stages["corrected"].subjects_consistent
    return outcome


def setfit(data: Path, test: pd.DataFrame, seed: int, folder: Path) -> Outcome:
    from loco_ray.model.quantization import import_bitsandbytes_offline

    import_bitsandbytes_offline()  # SetFit would import it unguarded.
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    train = pd.read_csv(data / "train_5.csv")
    model = SetFitModel.from_pretrained(ENCODER)
    settings = TrainingArguments(str(folder), num_iterations=10, seed=seed, save_strategy="no", report_to="none")
    Trainer(model, settings, Dataset.from_dict({"text": train.text.tolist(), "label": train.labels.tolist()})).train()
    return {"plain": list(map(str, model.predict(test.text.tolist())))}


def tfidf(data: Path, test: pd.DataFrame, seed: int, folder: Path) -> Outcome:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    train = pd.read_csv(data / "train_5.csv")
    model = make_pipeline(TfidfVectorizer(), LinearSVC(random_state=seed)).fit(train.text, train.labels)
    return {"plain": model.predict(test.text).tolist()}


ARMS: dict[str, Callable[[Path, pd.DataFrame, int, Path], Outcome]] = {
    "labels": partial(tuned, partial(five_each, None), has_rules=False),
    "joint": partial(tuned, partial(five_each, None)),
    "unlabelled": partial(tuned, partial(five_each, "none"), self_training=False),
    "scenarios": partial(tuned, partial(five_each, "scenario"), self_training=False),
    "self-trained": partial(tuned, partial(five_each, "none")),
    "no-labels": partial(tuned, partial(drawn, 0)),
    "random": partial(tuned, partial(drawn, 320)),
    "suggested": partial(tuned, suggested),
    "setfit": setfit,
    "tfidf": tfidf,
}


def outcome_of(arm: str, data: Path, split: str, seed: int, kept: Path) -> Outcome:
    folder = kept / f"{split}-{arm}-{seed}"
    if not (path := folder.with_suffix(".json")).exists():
        start = time.monotonic()
        outcome = ARMS[arm](data, pd.read_csv(data / f"{split}.csv"), seed, folder)
        write_json(path, outcome | {"seconds": time.monotonic() - start})
    return read_json(path)


def with_interval(values: np.ndarray) -> list[float]:
    interval = bootstrap((values,), np.mean, method="percentile", rng=0).confidence_interval
    return [round(float(number), 3) for number in (values.mean(), *interval)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--split", choices=["valid", "test"], default="test")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    truth = pd.read_csv(options.data / f"{options.split}.csv").labels.to_numpy()
    first = None
    with tempfile.TemporaryDirectory() as scratch:
        kept = (options.keep or Path(scratch)).absolute()
        for arm in options.arms:
            runs = pd.DataFrame(outcome_of(arm, options.data, options.split, seed, kept) for seed in options.seeds)
            line: dict[str, Any] = {"arm": arm}
            for key in runs.columns.intersection(["plain", "corrected"]):
                right = np.array(runs[key].tolist()) == truth
                line |= {key: with_interval(right.mean(0)), f"{key}_by_seed": right.mean(1).round(3).tolist()}
            first = right.mean(0) if first is None else first
            line["gain_on_first_arm"] = with_interval(right.mean(0) - first)
            print(json.dumps(line | runs.mean(numeric_only=True).round(3).to_dict()), flush=True)


if __name__ == "__main__":
    main()
