"""`subjects.json`: each metric's counts, subject by subject, so that runs can be compared without their data."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from loco_ray.errors import located
from loco_ray.evaluation.beliefs import belief_table
from loco_ray.evaluation.metrics import (
    CONSISTENCY_KEYS,
    F1_KEYS,
    OUTCOMES,
    baseline_beliefs,
    f1_keys_by_predicate,
    subject_checks,
    with_truth,
)
from loco_ray.io.files import hash_json, read_json, require_format, write_text
from loco_ray.io.storage import Location
from loco_ray.logic.formula import render
from loco_ray.records import Belief, Facts, share_propositions
from loco_ray.rules.rulebase import RuleBase

FORMAT_VERSION = 1
FILE_NAME = "subjects.json"
_CELLS = dict.fromkeys(F1_KEYS, tuple(OUTCOMES.values())) | dict.fromkeys(CONSISTENCY_KEYS, ("violated", "applicable"))

Counts = dict[str, dict[str, list[int]]]
"""By metric, then by what is counted, with a number for each subject."""


def write_subject_counts(
    path: Location, rule_base: RuleBase, facts: Facts, beliefs_by_stage: Mapping[str, Sequence[Belief]]
) -> None:
    """The baselines are stored too, as stages, answering the first stage's statements."""
    tables = {**beliefs_by_stage, **baseline_beliefs(facts, next(iter(beliefs_by_stage.values())))}
    asked = sorted({(belief.subject, belief.predicate) for table in beliefs_by_stage.values() for belief in table})
    subjects = sorted({subject for subject, _ in asked})
    document = {
        "format_version": FORMAT_VERSION,
        # By content: neither a file's format nor the order and names of its rules changes a metric.
        "sha256": {
            "rules": hash_json(sorted((render(rule.formula), float(rule.weight or 0)) for rule in rule_base.rules)),
            "facts": hash_json(facts),
            "sentences": hash_json([(rule_base.say(*row), rule_base.say(*row, False)) for row in asked]),
        },
        "subjects": subjects,
        "stages": {stage: _count(rule_base, facts, table, subjects) for stage, table in tables.items()},
    }
    write_text(path, json.dumps(document, ensure_ascii=False, separators=(",", ":")) + "\n")


def read_subject_counts(path: Location) -> dict[str, Any]:
    document = require_format(path, read_json(path), FORMAT_VERSION)
    try:
        whole = document["sha256"].keys() >= {"rules", "facts", "sentences"} and all(
            len(column := counts[key][cell]) == len(document["subjects"]) and all(type(n) is int for n in column)
            for counts in document["stages"].values()
            for key, cells in _CELLS.items()
            for cell in cells
        )
    except (AttributeError, KeyError, TypeError):
        whole = False
    if not whole:
        raise located(path, None, "is damaged: it lacks a hash, or a count for some subject.")
    return document


def _count(rule_base: RuleBase, facts: Facts, beliefs: Sequence[Belief], subjects: list[str]) -> Counts:
    place = {subject: number for number, subject in enumerate(subjects)}
    counts = {key: {cell: [0] * len(subjects) for cell in cells} for key, cells in _CELLS.items()}
    labelled = with_truth(facts, beliefs)
    f1_keys = f1_keys_by_predicate(rule_base, labelled)
    for belief, truth in labelled:
        for key in [] if belief.abstained else f1_keys[belief.predicate]:
            counts[key][OUTCOMES[truth, belief.believed]][place[belief.subject]] += 1

    answered = [belief for belief in beliefs if not belief.abstained]
    for belief in answered:
        if belief.p_negated is not None:
            counts["neg"]["applicable"][place[belief.subject]] += 1
            counts["neg"]["violated"][place[belief.subject]] += belief.believed == belief.negation_believed

    table = share_propositions(belief_table(answered))
    masks: dict[tuple[str, str], Counter[int]] = {}
    for key, applicable, violated in subject_checks(rule_base, facts, table):
        masks.setdefault((key, "applicable"), Counter())[applicable] += 1
        masks.setdefault((key, "violated"), Counter())[applicable & violated] += 1
    for (key, cell), repeats in masks.items():
        for subject, count in zip(table, _sum_bits(repeats, len(table)), strict=True):
            counts[key][cell][place[subject]] = count
    return counts


def _sum_bits(masks: Counter[int], width: int) -> list[int]:
    total = np.zeros(width, np.int64)
    for mask, repeats in masks.items():
        packed = np.frombuffer(mask.to_bytes((width + 7) // 8, "little"), np.uint8)
        total += np.unpackbits(packed, count=width, bitorder="little") * np.int64(repeats)
    return total.tolist()
