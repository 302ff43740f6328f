"""A stage's stored results as counts for each unit that the bootstrap resamples."""

from typing import Any, NamedTuple

import numpy as np

from loco_ray.data.questions.question import LONE_SENTENCE, NEGATED_CONCLUSION, Question, Wording
from loco_ray.evaluation.agreement import QUESTION_KEYS, rewrite_rates
from loco_ray.evaluation.comparison.bootstrap import Outcomes
from loco_ray.evaluation.metrics import CONSISTENCY_KEYS, F1_KEYS, RELATION_KEYS
from loco_ray.inference.polls import Poll
from loco_ray.io.files import hash_json
from loco_ray.io.storage import Location
from loco_ray.io.tables import read_rows, text_cell
from loco_ray.progress import warn
from loco_ray.scorers.questions import Answered

PROBLEM_COLUMNS = ("set", "id", "rule", "premises", "question", "label", "prediction")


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
    per_predicate = document["per_predicate"][stage]
    return Tally(document["subjects"], document["sha256"], metrics, per_predicate, document.get("unit", ""))


def question_tally(path: Location) -> Tally:
    rows = sorted((row for _, row in read_rows(path)), key=lambda row: row["id"])
    counts = {key: np.array([(row[f"{key}_count"], row[f"{key}_total"]) for row in rows], int) for key in QUESTION_KEYS}
    hashes = {"questions": hash_json([(row["question"], row["answer"]) for row in rows])}
    return Tally([row["id"] for row in rows], hashes, counts, unit="question")


def story_tallies(path: Location) -> dict[str, Tally]:
    """A tally for each set in a table of predictions. Problems that share their premises are one unit, a story."""
    sets: dict[str, list[dict[str, str]]] = {}
    for _, row in read_rows(path, PROBLEM_COLUMNS):
        sets.setdefault(text_cell(row["set"]), []).append({key: text_cell(row[key]) for key in PROBLEM_COLUMNS})
    return {name: _story_tally(f"{path.name}: {name}", rows) for name, rows in sets.items()}


def _story_tally(source: str, rows: list[dict[str, str]]) -> Tally:
    originals = [row for row in rows if not row["rule"]]
    story_of = {row["id"]: _poll([row]).question.story for row in originals}
    if len(story_of) < len(originals):
        warn(f"{source} gives several problems one id, so rewrites cannot be traced and only accuracy is compared.")
        rows, story_of = originals, {}
    questions: list[list[dict[str, str]]] = []
    latest: dict[tuple[str, bool], list[dict[str, str]]] = {}  # By id, and whether it has premises.
    for row in rows:
        key = row["id"], bool(row["premises"])
        if row["rule"] == NEGATED_CONCLUSION:
            questions.append([row])
        elif row["rule"] in ("", LONE_SENTENCE):
            questions.append([row])
            latest[key] = questions[-1]
        elif key in latest:  # Earlier releases wrote a problem's rewrites far below it.
            latest[key].append(row)
    stories: dict[str, list[Poll]] = {}
    for poll in map(_poll, questions):
        stories.setdefault(story_of.get(poll.question.id, poll.question.story), []).append(poll)
    units = sorted(stories)
    measured = [rewrite_rates(stories[story]) for story in units]
    rates = {key: np.array([(each[key]["count"], each[key]["total"]) for each in measured]) for key in measured[0]}
    hashes = {"problems": _hash(originals), "rewrites": _hash([row for own in questions for row in own[1:]])}
    return Tally(units, hashes, rates)


def _poll(rows: list[dict[str, str]]) -> Poll:
    wordings = tuple(Wording(row["question"], row["premises"], rule=row["rule"]) for row in rows)
    answers = [Answered(each.asking, row["prediction"] or None, {}) for each, row in zip(wordings, rows, strict=True)]
    return Poll(Question(rows[0]["id"], wordings, rows[0]["label"]), answers, {})


def _hash(rows: list[dict[str, str]]) -> str:
    """A hash of the problems without their ids, which may come from a file's name."""
    return hash_json(sorted((row["rule"], row["premises"], row["question"], row["label"]) for row in rows))
