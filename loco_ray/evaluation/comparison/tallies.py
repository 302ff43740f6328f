"""A stage's stored results as counts for each unit that the bootstrap resamples."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from loco_ray.evaluation.agreement import QUESTION_KEYS
from loco_ray.evaluation.comparison.predicate_f1 import Outcomes
from loco_ray.evaluation.invariance import invariance_metrics
from loco_ray.evaluation.metrics import CONSISTENCY_KEYS, F1_KEYS, RELATION_KEYS
from loco_ray.io.files import hash_json
from loco_ray.io.storage import Location
from loco_ray.io.tables import read_rows, text_cell
from loco_ray.problems.pairs import LONE_SENTENCE, NEGATED_CONCLUSION, Pair
from loco_ray.problems.problem import Problem, story_of
from loco_ray.progress import warn

_COLUMNS = ("set", "id", "rule", "premises", "question", "label", "prediction")
_RATES = ("accuracy", "accuracy_rewrites", "control_change_rate", "contradiction_rate")


class Tally(NamedTuple):
    units: list[str]
    hashes: dict[str, str]
    """Of what was evaluated, by the name that a message gives it."""
    metrics: dict[str, np.ndarray]
    """[units, 2]: the terms of each metric's numerator and denominator."""
    per_predicate: Outcomes | None = None
    unit: str = ""
    """With relations, `group` or `pair`."""


def subject_tally(document: dict[str, Any], stage: str) -> Tally:
    counts, metrics = document["stages"][stage], {}
    for key in F1_KEYS:
        tp, fp, fn = (np.array(counts[key][cell]) for cell in ("tp", "fp", "fn"))
        metrics[key] = np.stack([2 * tp, 2 * tp + fp + fn], axis=1)
    tp, fp, fn = (np.array(counts["f1"][cell]) for cell in ("tp", "fp", "fn"))
    metrics["precision"] = np.stack([tp, tp + fp], axis=1)
    metrics["recall"] = np.stack([tp, tp + fn], axis=1)
    metrics["exact_match"] = np.stack([document["exact_match"][stage][cell] for cell in ("count", "total")], axis=1)
    for key in (*CONSISTENCY_KEYS, *(RELATION_KEYS if "unit" in document else ())):
        violated, applicable = (np.array(counts[key][cell]) for cell in ("violated", "applicable"))
        metrics[key] = np.stack([applicable - violated, applicable], axis=1)
    per_predicate = document.get("per_predicate", {}).get(stage)
    return Tally(document["subjects"], document["sha256"], metrics, per_predicate, document.get("unit", ""))


def question_tally(path: Location) -> Tally:
    rows = sorted((row for _, row in read_rows(path)), key=lambda row: row["id"])
    counts = {key: np.array([(row[f"{key}_count"], row[f"{key}_total"]) for row in rows], int) for key in QUESTION_KEYS}
    hashes = {"questions": hash_json([(row["question"], row["answer"]) for row in rows])}
    return Tally([row["id"] for row in rows], hashes, counts, unit="question")


def story_tallies(path: Location) -> dict[str, Tally]:
    """For each set in a table of predictions. Problems that share their premises are one unit, a story."""
    sets: dict[str, list[dict[str, str]]] = {}
    for _, row in read_rows(path, _COLUMNS):
        sets.setdefault(text_cell(row["set"]), []).append({column: text_cell(row[column]) for column in _COLUMNS})
    return {name: _story_tally(f"{path.name}: {name}", rows) for name, rows in sets.items()}


def _story_tally(source: str, rows: list[dict[str, str]]) -> Tally:
    asked = [(row["rule"], _problem(row)) for row in rows]
    predicted = {problem: row["prediction"] or None for (_, problem), row in zip(asked, rows, strict=True)}
    originals = [problem for rule, problem in asked if not rule]
    by_id = {problem.id: problem for problem in originals}
    if ambiguous := len(by_id) < len(set(originals)):
        warn(f"{source} gives several problems one id, so rewrites cannot be traced and only accuracy is compared.")
    pairs = [] if ambiguous else list(_traced(asked, by_id))

    stories: dict[str, tuple[list[Problem], list[Pair], list[Pair]]] = {}
    for problem in originals:
        stories.setdefault(problem.story, ([], [], []))[0].append(problem)
    for pair in pairs:
        _, rewrites, controls = stories.setdefault(by_id.get(pair.original.id, pair.original).story, ([], [], []))
        (controls if pair.rule == NEGATED_CONCLUSION else rewrites).append(pair)
    units = sorted(stories)
    measured = [invariance_metrics(*stories[story], predicted) for story in units]
    hashes = {
        "problems": hash_json(sorted(map(_content, originals))),
        "rewrites": hash_json(sorted((_content(p.original), p.rule, _content(p.rewritten)) for p in pairs)),
    }
    rates = {key: np.array([(m[key]["count"], m[key]["total"]) for m in measured]).reshape(-1, 2) for key in _RATES}
    return Tally(units, hashes, rates)


def _traced(asked: list[tuple[str, Problem]], by_id: dict[str, Problem]) -> Iterator[Pair]:
    for (rule_before, before), (rule, problem) in pairwise(asked):
        if rule_before == LONE_SENTENCE:
            yield Pair(before, problem, rule)
        elif rule and rule != LONE_SENTENCE and problem.id in by_id:
            yield Pair(by_id[problem.id], problem, rule)


def _problem(row: dict[str, str]) -> Problem:
    premises = tuple(row["premises"].splitlines())
    return Problem(row["id"], premises, row["question"], row["label"] or None, story_of(premises))


def _content(problem: Problem) -> tuple[tuple[str, ...], str, str]:
    """Without the id, which may come from a file's name."""
    return problem.premises, problem.question, problem.label or ""
