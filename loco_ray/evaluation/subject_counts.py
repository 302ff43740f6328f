"""`subjects.json`: each metric's counts, subject by subject, so that runs can be compared without their data."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from loco_ray.errors import located
from loco_ray.evaluation.answers import OUTCOMES, Answers
from loco_ray.evaluation.consistency import negation_pairs, subject_checks
from loco_ray.evaluation.factuality import exact_matches, f1_rows
from loco_ray.evaluation.group_answers import GroupAnswers
from loco_ray.evaluation.group_checks import group_checks
from loco_ray.evaluation.metrics import CONSISTENCY_KEYS, F1_KEYS, RELATION_KEYS
from loco_ray.io.files import hash_json, read_json, require_format, write_text
from loco_ray.io.storage import Location
from loco_ray.logic.bitwise import as_flags
from loco_ray.logic.formula import render
from loco_ray.records import Belief, Facts
from loco_ray.rules.rulebase import RuleBase

FORMAT_VERSION = 2
"""Counts by subject keep version 1. Those by group or by pair name their `unit`."""
FILE_NAME = "subjects.json"
PREDICATE_CELLS = ("tp", "fp", "fn")
_CELLS = dict.fromkeys(F1_KEYS, tuple(OUTCOMES)) | dict.fromkeys(CONSISTENCY_KEYS, ("violated", "applicable"))

Counts = dict[str, dict[str, np.ndarray]]
"""By metric, then by what is counted, with a number for each subject."""


def write_subject_counts(
    path: Location,
    rule_base: RuleBase,
    facts: Facts,
    beliefs_by_stage: Mapping[str, Sequence[Belief]],
    texts: Mapping[str, str] = {},
    training: Facts | None = None,
) -> None:
    """The baselines are stored too, as stages, answering the first stage's statements."""
    stages = {stage: Answers.of(facts, table) for stage, table in beliefs_by_stage.items()}
    stages |= next(iter(stages.values())).baselines(training)
    asked = sorted({(belief.subject, belief.predicate) for table in beliefs_by_stage.values() for belief in table})
    subjects = sorted({subject for subject, _ in asked})
    hashes = _hashes(rule_base, facts, _sentences(rule_base, asked, texts))
    if documents := {subject: texts[subject] for subject in subjects if texts.get(subject)}:
        hashes["texts"] = hash_json(documents)
    counted = ((stage, answers, _count(rule_base, answers)) for stage, answers in stages.items())
    _write(path, {"format_version": 1, "sha256": hashes}, subjects, counted)


def write_group_counts(path: Location, stages: Mapping[str, GroupAnswers], documents: Sequence[object]) -> None:
    """All the stages answer the same statements."""
    first = next(iter(stages.values()))
    truths = sorted(zip((belief.row for belief in first.beliefs), first.answers.truth.tolist(), strict=True))
    hashes = _hashes(first.rule_base, truths, sorted(first.rule_base.predicates.items()))
    if documents:
        hashes["texts"] = hash_json(documents)
    counted = ((stage, table.answers, _count_in_groups(table)) for stage, table in stages.items())
    about = {"format_version": FORMAT_VERSION, "sha256": hashes, "unit": first.unit}
    _write(path, about, sorted(first.answers.subjects), counted)


def _hashes(rule_base: RuleBase, facts: object, sentences: object) -> dict[str, str]:
    """By content: neither a file's format nor the order and names of its rules changes a metric."""
    rules = sorted((render(rule.formula), float(rule.weight or 0)) for rule in rule_base.rules)
    return {"rules": hash_json(rules), "facts": hash_json(facts), "sentences": hash_json(sentences)}


def _write(
    path: Location, about: dict[str, Any], subjects: list[str], stages: Iterable[tuple[str, Answers, Counts]]
) -> None:
    place_of = {subject: number for number, subject in enumerate(subjects)}
    document: dict[str, Any] = {
        **about,
        "subjects": subjects,
        "stages": {},
        # These two are by stage as well. Release 1 neither wrote nor reads them.
        "exact_match": {},
        "per_predicate": {},
    }
    for stage, answers, counts in stages:
        places = np.array([place_of[subject] for subject in answers.subjects], np.int64)
        exact, judged = exact_matches(answers)
        document["stages"][stage] = {key: _placed(cells, places, len(subjects)) for key, cells in counts.items()}
        document["exact_match"][stage] = _placed({"count": exact, "total": judged}, places, len(subjects))
        document["per_predicate"][stage] = _subjects_by_outcome(answers, places)
    write_text(path, json.dumps(document, ensure_ascii=False, separators=(",", ":")) + "\n")


def read_subject_counts(path: Location) -> dict[str, Any]:
    document = require_format(path, read_json(path), FORMAT_VERSION)
    try:
        whole = document["sha256"].keys() >= {"rules", "facts", "sentences"} and all(
            _is_whole(document, stage) for stage in document["stages"]
        )
    except (AttributeError, KeyError, TypeError):
        whole = False
    if not whole:
        raise located(path, None, "is damaged: it lacks a hash, or a count for some subject.")
    return document


def _sentences(rule_base: RuleBase, asked: list[tuple[str, str]], texts: Mapping[str, str]) -> list[tuple[str, str]]:
    """Each statement and its negation. Subjects with a text are all spoken of alike, so the first stands for them."""
    sentences = []
    about_texts: dict[str, tuple[str, str]] = {}
    for subject, predicate in asked:
        known = about_texts if texts.get(subject) else {}
        if predicate not in known:
            known[predicate] = rule_base.say(subject, predicate), rule_base.say(subject, predicate, False)
        sentences.append(known[predicate])
    return sentences


def _is_whole(document: dict[str, Any], stage: str) -> bool:
    size = len(document["subjects"])
    columns = [document["stages"][stage][key][cell] for key, cells in _CELLS.items() for cell in cells]
    if "unit" in document:
        columns += [column for key in RELATION_KEYS for column in document["stages"][stage][key].values()]
    if "exact_match" in document:
        columns += [document["exact_match"][stage][cell] for cell in ("count", "total")]
    places: list[Any] = []
    if "per_predicate" in document:
        for cells in document["per_predicate"][stage].values():
            places += cells["tp"] + cells["fp"] + cells["fn"]
    are_counts = all(len(column) == size and all(type(n) is int for n in column) for column in columns)
    return are_counts and all(type(place) is int and 0 <= place < size for place in places)


def _outcomes(rule_base: RuleBase, answers: Answers, rates: Sequence[str]) -> Counts:
    """Those of each F1 score, and nothing yet for the rates."""
    counts = {}
    for key, rows in f1_rows(rule_base, answers).items():
        counts[key] = {cell: answers.by_subject(rows & having) for cell, having in answers.outcomes.items()}
    for key in rates:
        counts[key] = {cell: np.zeros(len(answers.subjects), np.int64) for cell in ("violated", "applicable")}
    return counts


def _count_in_groups(table: GroupAnswers) -> Counts:
    counts = _outcomes(table.rule_base, table.answers, (*CONSISTENCY_KEYS, *RELATION_KEYS))
    for key, units, fails in group_checks(table):
        np.add.at(counts[key]["applicable"], units, 1)
        np.add.at(counts[key]["violated"], units[fails], 1)
    return counts


def _count(rule_base: RuleBase, answers: Answers) -> Counts:
    width = len(answers.subjects)
    counts = _outcomes(rule_base, answers, CONSISTENCY_KEYS)
    paired, alike = negation_pairs(answers)
    counts["neg"] = {"violated": answers.by_subject(alike), "applicable": answers.by_subject(paired)}

    masks: Counter[tuple[str, str, int]] = Counter()
    for key, applicable, violated in subject_checks(rule_base, answers):
        masks[key, "applicable", applicable] += 1
        masks[key, "violated", applicable & violated] += 1
    for (key, cell, mask), repeats in masks.items():
        counts[key][cell] += as_flags(mask, width) * np.int64(repeats)
    return counts


def _placed(cells: dict[str, np.ndarray], places: np.ndarray, size: int) -> dict[str, list[int]]:
    """Each column in the order of the file's subjects."""
    table = np.zeros((len(cells), size), np.int64)
    table[:, places] = list(cells.values())
    return dict(zip(cells, table.tolist(), strict=True))


def _subjects_by_outcome(answers: Answers, places: np.ndarray) -> dict[str, dict[str, list[int]]]:
    """For each predicate, the places of the subjects with each outcome. True negatives, the bulk, count in no F1."""
    found: dict[str, dict[str, list[int]]] = {}
    for cell in PREDICATE_CELLS:
        rows = answers.outcomes[cell]
        pairs = zip(answers.predicate[rows].tolist(), places[answers.subject[rows]].tolist(), strict=True)
        for number, place in pairs:
            name = answers.predicates[number]
            if name not in found:
                found[name] = {each: [] for each in PREDICATE_CELLS}
            found[name][cell].append(place)
    return found
