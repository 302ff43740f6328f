"""`subjects.json`: each metric's counts, subject by subject, so that runs can be compared without their data."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from loco_ray.config.migrate import migrated_counts
from loco_ray.errors import located
from loco_ray.evaluation.answers import OUTCOMES, Answers
from loco_ray.evaluation.checks import Checks
from loco_ray.evaluation.factuality import exact_matches, f1_rows
from loco_ray.evaluation.metrics import CONSISTENCY_KEYS, F1_KEYS, RELATION_KEYS, rate_keys
from loco_ray.io.files import hash_json, read_json, require_format, write_text
from loco_ray.io.storage import Location
from loco_ray.logic.bitwise import as_flags
from loco_ray.logic.formula import render
from loco_ray.rules.rulebase import RuleBase

FORMAT_VERSION = 2
FILE_NAME = "subjects.json"
PREDICATE_CELLS = ("tp", "fp", "fn")
_CELLS = dict.fromkeys(F1_KEYS, tuple(OUTCOMES)) | dict.fromkeys(CONSISTENCY_KEYS, ("violated", "applicable"))

Counts = dict[str, dict[str, np.ndarray]]
"""By metric, then by what is counted, with a number for each subject."""


def write_subject_counts(
    path: Location, stages: Mapping[str, Answers], texts: Mapping[str, str] | Sequence[object] = {}
) -> None:
    """Writes the counts of these stages and baselines, which all answer the same statements.

    `texts` has the subjects' by name, or with relations the rows of those that were read.
    """
    first = next(iter(stages.values()))
    layout = first.layout
    rule_base, about = layout.rule_base, dict[str, Any](format_version=FORMAT_VERSION)
    if layout.relates:
        truths = sorted(zip(layout.keys.rows(), first.truth.tolist(), strict=True))
        about |= {"sha256": _hashes(rule_base, truths, sorted(rule_base.predicates.items())), "unit": layout.unit_name}
    else:
        assert isinstance(texts, Mapping)
        asked = sorted({row[:2] for each in {each.layout.keys for each in stages.values()} for row in each.rows()})
        about["sha256"] = _hashes(rule_base, layout.facts, _sentences(rule_base, asked, texts))
        texts = {subject: texts[subject] for subject in sorted(first.units) if texts.get(subject)}
    if texts:
        about["sha256"]["texts"] = hash_json(texts)
    units = sorted({unit for each in stages.values() for unit in each.units})
    _write(path, about, units, ((stage, answers, _count(answers)) for stage, answers in stages.items()))


def _hashes(rule_base: RuleBase, facts: object, sentences: object) -> dict[str, str]:
    """Hashes of what was evaluated. Neither a file's format nor the order and names of its rules changes them."""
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
        "exact_match": {},
        "per_predicate": {},
    }
    for stage, answers, counts in stages:
        places = np.array([place_of[subject] for subject in answers.units], np.int64)
        exact, judged = exact_matches(answers)
        document["stages"][stage] = {key: _placed(cells, places, len(subjects)) for key, cells in counts.items()}
        document["exact_match"][stage] = _placed({"count": exact, "total": judged}, places, len(subjects))
        document["per_predicate"][stage] = _subjects_by_outcome(answers, places)
    write_text(path, json.dumps(document, ensure_ascii=False, separators=(",", ":")) + "\n")


def read_subject_counts(path: Location) -> dict[str, Any]:
    document = require_format(path, read_json(path), FORMAT_VERSION)
    try:
        document = migrated_counts(document)
        whole = document["sha256"].keys() >= {"rules", "facts", "sentences"} and all(
            _is_whole(document, stage) for stage in document["stages"]
        )
    except (AttributeError, KeyError, TypeError, ValueError):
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
    columns += [document["exact_match"][stage][cell] for cell in ("count", "total")]
    by_predicate = (document["per_predicate"][stage] or {}).values()
    places = [place for cells in by_predicate for cell in PREDICATE_CELLS for place in cells[cell]]
    are_counts = all(len(column) == size and all(type(n) is int for n in column) for column in columns)
    return are_counts and all(type(place) is int and 0 <= place < size for place in places)


def _count(answers: Answers) -> Counts:
    counts: Counts = {}
    for key, rows in f1_rows(answers).items():
        counts[key] = {cell: answers.by_unit(rows & having) for cell, having in answers.outcomes.items()}
    for key in rate_keys(answers):
        counts[key] = {cell: np.zeros(len(answers.units), np.int64) for cell in ("violated", "applicable")}
    # Thousands of rules apply to the same subjects, so each distinct mask is unpacked once.
    masks: Counter[tuple[str, str, int, int]] = Counter()
    units: dict[int, np.ndarray] = {}
    for check in Checks(answers):
        units[id(check.units)] = check.units
        for cell in ("violated", "applicable"):
            masks[check.metric, cell, id(check.units), getattr(check, cell)] += 1
    for (key, cell, things, mask), repeats in masks.items():
        np.add.at(counts[key][cell], units[things][as_flags(mask, len(units[things])) > 0], repeats)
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
        pairs = zip(answers.predicate[rows].tolist(), places[answers.unit[rows]].tolist(), strict=True)
        for number, place in pairs:
            name = answers.predicates[number]
            if name not in found:
                found[name] = {each: [] for each in PREDICATE_CELLS}
            found[name][cell].append(place)
    return found
