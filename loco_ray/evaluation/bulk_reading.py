"""Reads large, plain CSV files of beliefs or facts as arrays.

Each function gives None for a file that is small, or in any way irregular. The row-by-row readers take those, and
they alone word errors.
"""

from pathlib import Path
from typing import Any

import numpy as np

from loco_ray.evaluation.belief_columns import ANSWER_WORDS, BeliefColumns, Coded
from loco_ray.evaluation.beliefs import OWN_COLUMNS
from loco_ray.io.cells import TRUTH_WORDS, name_key
from loco_ray.io.storage import Location
from loco_ray.io.text import MAX_TABLE_BYTES, MB
from loco_ray.records import Facts
from loco_ray.rules.rulebase import RuleBase

_WORTHWHILE_BYTES = MB


def bulk_beliefs(path: Location, rule_base: RuleBase | None) -> BeliefColumns | None:
    if not (table := _open(path, rule_base)):
        return None
    from loco_ray.io.columns import distinct, probabilities

    subject, predicate, columns = table
    rows = len(subject.codes)
    own = {name_key(name): column for name, column in columns.items()}
    numbers = {
        key: probabilities(own[key]) if key in own else np.full(rows, np.nan) for key in ("p", "p_negated", "posterior")
    }
    p, p_negated, posterior = numbers.values()
    text, words, reason = (
        Coded(*distinct(own[key])) if key in own else Coded.empty(rows) for key in ("text", "answer", "reason")
    )
    if p is None or p_negated is None or posterior is None or np.isnan(p).any() or own.keys() & {"object", "group"}:
        return None
    if not set(words.values) <= set(ANSWER_WORDS):
        return None
    answer = np.array(list(map(ANSWER_WORDS.index, words.values)), np.int8)[words.codes]
    extra = {name: Coded(*distinct(column)) for name, column in columns.items() if name_key(name) not in OWN_COLUMNS}
    return BeliefColumns(subject, predicate, p, p_negated, text, answer, posterior, reason, extra)


def bulk_facts(path: Location, rule_base: RuleBase) -> Facts | None:
    if not (table := _open(path, rule_base)) or list(map(name_key, table[2])) != ["value"]:
        return None
    from loco_ray.io.columns import distinct

    subject, predicate, columns = table
    words, codes = distinct(*columns.values())
    truths = [TRUTH_WORDS.get(word.lower()) for word in words]
    if None in truths:
        return None
    known: list[dict[str, Any]] = [{} for _ in subject.values]
    for place, name, code in zip(subject.codes.tolist(), predicate[:], codes.tolist(), strict=True):
        known[place][name] = truths[code]
    return dict(zip(subject.values, known, strict=True))


def _open(path: Location, rule_base: RuleBase | None) -> tuple[Coded, Coded, dict[str, Any]] | None:
    """The subjects, the predicates and the other columns, where each row names a statement of its own."""
    if not (rule_base and not rule_base.relates and isinstance(path, Path) and path.suffix.lower() == ".csv"):
        return None
    if not (path.is_file() and _WORTHWHILE_BYTES <= path.stat().st_size <= MAX_TABLE_BYTES):
        return None
    from loco_ray.io.columns import distinct, plain_columns

    columns = plain_columns(path) or {}
    names = {name_key(name): name for name in columns}
    if not names.keys() >= {"subject", "predicate"}:
        return None
    subject, predicate = (Coded(*distinct(columns.pop(names[key]))) for key in ("subject", "predicate"))
    if "" in subject.values or not all(name in rule_base.predicates for name in predicate.values):
        return None
    statements = np.sort(subject.codes.astype(np.int64) * len(predicate.values) + predicate.codes)
    return None if (statements[1:] == statements[:-1]).any() else (subject, predicate, columns)
