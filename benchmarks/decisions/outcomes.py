"""Tuning from outcomes alone, on GoEmotions' comments with made-up fields under a made-up policy."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import loco_ray

CONDITIONS = ["gratitude", "amusement", "love", "admiration", "curiosity"]
FIELDS = {"karma": "number", "forum": ["fun", "help", "news"]}
MODEL = {"name": "sentence-transformers/all-MiniLM-L6-v2", "dtype": "bfloat16"}
BEFORE, AFTER = 30, 70
TRAINED, TESTED = 1000, 1000


def policy(threshold: int) -> dict[str, Any]:
    formula = (
        f"(karma >= {threshold} & (gratitude | admiration)) | (karma < {threshold} & love)"
        " | (forum = fun & amusement) | (forum = help & curiosity)"
    )
    predicates = {name: f"{{x}} shows {name}." for name in CONDITIONS}
    return {"fields": FIELDS, "predicates": predicates, "decisions": {"feature": formula}}


def outcome(rows: pd.DataFrame, threshold: int) -> pd.Series:
    by_karma = (rows.gratitude | rows.admiration).where(rows.karma >= threshold, rows.love)
    return by_karma | (rows.forum == "fun") & rows.amusement | (rows.forum == "help") & rows.curiosity


def comments(folder: Path, split: str, count: int) -> pd.DataFrame:
    """Three in four of them meet some condition."""
    rows = pd.read_csv(folder / f"{split}.tsv", sep="\t", names=["text", "labels", "id"], dtype=str)
    labels = (folder / "labels.txt").read_text().split()
    for name in CONDITIONS:
        rows[name] = [str(labels.index(name)) in cell.split(",") for cell in rows.labels]
    some, rng = rows[CONDITIONS].any(axis=1), np.random.default_rng(0)
    rows = pd.concat(
        [rows[some].sample(count * 3 // 4, random_state=0), rows[~some].sample(count // 4, random_state=0)]
    )
    return rows.assign(karma=rng.integers(100, size=count), forum=rng.choice(FIELDS["forum"], count))


def with_fields_in_text(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(text="karma " + rows.karma.astype(str) + ", forum " + rows.forum + ": " + rows.text)


def run(folder: Path, scratch: Path) -> None:
    train, test = comments(folder, "train", TRAINED), comments(folder, "test", TESTED)
    train["feature"] = outcome(train, BEFORE)

    def tuned(name: str, rules: dict[str, Any], items: pd.DataFrame) -> Path:
        items = items.assign(split=np.where(np.arange(len(items)) % 100, "train", "test"))
        settings: dict[str, Any] = {
            "train": {"epochs": 3, "self_training": False, "learning_rate": 1e-4},
            "evaluation": {"base": False},
            "output_dir": str(scratch / name),
            "tracking": {"uri": f"sqlite:///{scratch}/mlflow.db"},
        }
        loco_ray.tune(rules=rules, items=items, model=MODEL, **settings)
        return scratch / name

    def report(name: str, threshold: int, said: list[bool]) -> None:
        print(f"{name}, threshold {threshold}: {(outcome(test, threshold) == said).mean():.3f}", flush=True)

    for name, labels in (("outcomes", ["feature"]), ("conditions", CONDITIONS)):
        folder = tuned(name, policy(BEFORE), train[["id", "text", *FIELDS, *labels]])
        for threshold in (BEFORE, AFTER):
            decided = loco_ray.load(folder, policy(threshold)).predict(test[["id", "text", *FIELDS]])
            report(name, threshold, [row["feature"] == "yes" for row in decided])
    rules = {"predicates": {"feature": "{x} is to be featured."}, "rules": []}
    direct = loco_ray.load(tuned("direct", rules, with_fields_in_text(train)[["id", "text", "feature"]]))
    said = [bool(each.labels) for each in direct.predict(with_fields_in_text(test)[["id", "text"]])]
    for threshold in (BEFORE, AFTER):
        report("direct", threshold, said)
        report("always no", threshold, [False] * TESTED)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        run(Path(sys.argv[1]), Path(scratch))
