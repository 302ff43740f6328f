"""How far a job's model can be trusted: what is held out to learn that, and how it bears out on the evaluated split."""

import random
from collections.abc import Collection
from typing import Any

import numpy as np

from loco_ray.config.sections import Config
from loco_ray.data.tables import Beliefs
from loco_ray.inference.confidence import FEWEST_ITEMS, Calibration, Evidence
from loco_ray.inference.model import Model
from loco_ray.inference.predictions import Labelled
from loco_ray.records import Facts, RowId, by_row
from loco_ray.rules.keys import Keys

_FEWEST_TO_SPARE_SOME, _FEWEST_BESIDE_A_PROBE = 100, 2000
"""The folds of a probe cost no labels, so they serve until labels are plentiful."""
_MOST_HELD_OUT = 1000
_BINS = 10


def held_out_fold(
    labelled: Collection[str], config: Config, size_of_each: float = 1, has_probe: bool = False
) -> set[str]:
    """The labelled units that are kept out of training, where there is no validation split. There may be none."""
    count, share = len(labelled) * size_of_each, config.train.hold_out
    if not share or count < (_FEWEST_BESIDE_A_PROBE if has_probe else _FEWEST_TO_SPARE_SOME):
        return set()
    size = round(np.clip(share * count, FEWEST_ITEMS, _MOST_HELD_OUT) / size_of_each)
    return set(random.Random(config.seed).sample(sorted(labelled), min(size, len(labelled) // 2)))


def graded(model: Model, beliefs: Beliefs, facts: Facts) -> tuple[Evidence, np.ndarray]:
    """For each item or pair that has facts: the evidence for its answers, and whether they agree with those facts."""
    truths: dict[RowId, dict[str, bool]] = {}
    rows = {row: value for row, value in by_row(facts).items() if row.predicate not in model.rule_base.policy}
    for row, value in rows.items():
        truths.setdefault(row._replace(predicate=""), {})[row.predicate] = value
    # A pair seldom has a fact for every relation, so only the answers that can be judged count.
    labelled = model.labelled(beliefs, Keys.of(rows).places_of(beliefs.keys) >= 0 if model.rule_base.relates else None)
    judged = [(labelled[unit], known) for unit, known in truths.items() if unit in labelled]
    is_right = [all((name in own.labels) == value for name, value in known.items()) for own, known in judged]
    return evidence_of([own for own, _ in judged]), np.array(is_right, bool)


def evidence_of(labelled: Collection[Labelled]) -> Evidence:
    return Evidence(np.array([own.log_probability for own in labelled]), np.array([own.support for own in labelled]))


def coverage(calibration: Calibration, evidence: Evidence, is_right: np.ndarray) -> dict[str, Any]:
    """The expected calibration error, and what each of some values of `--abstain-below` would answer, and how well."""
    confidence = np.exp(calibration.log_confidence(evidence))
    gaps = np.bincount((confidence * _BINS).astype(int).clip(max=_BINS - 1), confidence - is_right)
    answered = {below: confidence >= below for below in (0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)}
    points = [
        {"below": below, "coverage": float(rows.mean()), "accuracy": float(is_right[rows].mean())}
        for below, rows in answered.items()
        if rows.any()
    ]
    return {"error": float(np.abs(gaps).sum() / len(is_right)), "abstaining": points}
