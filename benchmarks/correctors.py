"""What each corrector does to a model's F1 on BeliefBank's silver facts, with an interval over the subjects.

    python -m benchmarks.correctors BELIEFS data/beliefbank [--cache-dir FOLDER]

Each subject's facts are dealt into batches of at most 30, and the NLI model compares the answers within a batch.
A tuned arm answers each half of the subjects with the settings that were chosen on the other half's first batches.
An interval is a paired bootstrap of the gain over no correction.
"""

import argparse
import json
import math
import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from scipy.stats import bootstrap

import loco_ray
from loco_ray.inference.negation_weight import estimate_negation_weight

BATCH = 30


def silver_facts(folder: Path) -> pd.DataFrame:
    """A row for each fact, with its truth, the number of its batch, and its subject's half."""
    rows = []
    for place, (subject, known) in enumerate(sorted(json.loads((folder / "silver_facts.json").read_text()).items())):
        count = math.ceil(len(known) / BATCH)
        for turn, predicate in enumerate(random.Random(0).sample(sorted(known), len(known))):
            rows.append((subject, predicate, known[predicate] == "yes", turn % count, place % 2))
    return pd.DataFrame(rows, columns=["subject", "predicate", "value", "batch", "half"])


def by_batch(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """These columns, with each batch as a subject of its own, so that its answers are compared with no others."""
    return table.assign(subject=table.subject + "#" + table.batch.astype(str))[["subject", "predicate", *columns]]


def by_nli(table: pd.DataFrame, method: str, **options: Any) -> np.ndarray:
    corrected = loco_ray.correct(by_batch(table, "p", "text"), method=method, **options)
    if "tune_on" in options:
        print(f"{method} chose {corrected.settings}")
    return np.array([belief.believed for belief in corrected])


def by_tuned_nli(table: pd.DataFrame, method: str, **options: Any) -> np.ndarray:
    answers = np.zeros(len(table), bool)
    for half in (0, 1):
        others = table[(table.half != half) & (table.batch == 0)]
        validation = by_batch(others, "p", "text"), by_batch(others, "value")
        answers[table.half == half] = by_nli(table[table.half == half], method, tune_on=validation, **options)
    return answers


def by_rules(table: pd.DataFrame, rules: Path, weight: float, **options: Any) -> np.ndarray:
    beliefs = table[["subject", "predicate", "p", "p_negated"]]
    corrected = loco_ray.correct(beliefs, rules, correction={"negation_weight": weight}, **options)
    return np.array([belief.believed for belief in corrected])


def gain_interval(table: pd.DataFrame, answers: np.ndarray) -> tuple[float, float]:
    def counts(said: Any) -> np.ndarray:
        """F1's numerator and denominator, for each subject."""
        terms = pd.DataFrame({"right": 2 * (table.value & said), "all": table.value.astype(int) + said})
        return terms.groupby(table.subject).sum().to_numpy()

    before, after = counts(table.p > 0.5), counts(answers)

    def gain(subjects: np.ndarray) -> float:
        return np.divide(*after[subjects].sum(0)) - np.divide(*before[subjects].sum(0))

    drawn = bootstrap([np.arange(len(before))], gain, n_resamples=5000, method="percentile", rng=0)
    return drawn.confidence_interval


def arms(table: pd.DataFrame, rules: Path, options: dict[str, Any]) -> dict[str, Callable[[], np.ndarray]]:
    found: dict[str, Callable[[], np.ndarray]] = {"None": lambda: (table.p > 0.5).to_numpy()}
    for method in ("flip", "maxsat"):
        found[f"`{method}`"] = partial(by_nli, table, method, **options)
        found[f"`{method}`, tuned"] = partial(by_tuned_nli, table, method, **options)
    estimate = estimate_negation_weight(logit(table.p.to_numpy()), logit(table.p_negated.to_numpy()))
    for weight in (estimate, 0, 1):
        found[f"`exact`, negation weight {weight:g}"] = partial(by_rules, table, rules, weight, **options)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("beliefs", type=Path, help="a belief table on the silver facts, with p_negated and text")
    parser.add_argument("data", type=Path, help="BeliefBank's folder")
    parser.add_argument("--cache-dir", help="where NLI judgements and circuits are kept")
    given = parser.parse_args()

    facts, rules = silver_facts(given.data), given.data / "constraints_v2.json"
    table = facts.merge(pd.read_csv(given.beliefs), on=["subject", "predicate"])
    if len(table) != len(facts):
        parser.error(f"{given.beliefs} has {len(table):,} beliefs on these {len(facts):,} facts.")

    lines = ["| Corrector | `f1` | Gain, 95% interval | `self_imp` | Mended | Spoilt |", "|---" * 6 + "|"]
    said = table.p > 0.5
    baseline = None
    for name, answer in arms(table, rules, {"cache_dir": given.cache_dir} if given.cache_dir else {}).items():
        answers = answer()
        beliefs = table[["subject", "predicate", "p"]].assign(answer=answers)
        metrics = loco_ray.metrics(beliefs, rules, table[["subject", "predicate", "value"]])
        baseline = metrics.f1 if baseline is None else baseline
        low, high = gain_interval(table, answers)
        mended = (answers == table.value)[answers != said]
        lines.append(
            f"| {name} | {metrics.f1:.3f} | {metrics.f1 - baseline:+.3f} [{low:.3f}, {high:.3f}] "
            f"| {metrics.self_imp:.3f} | {mended.sum():,} | {(~mended).sum():,} |"
        )
    print(f"{len(table):,} facts of {table.subject.nunique()} subjects", *lines, sep="\n")


if __name__ == "__main__":
    main()
