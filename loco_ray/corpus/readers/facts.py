"""Facts: a table of subject, predicate, value and optionally split, or BeliefBank's JSON."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from loco_ray.corpus.readers.beliefbank import beliefbank_fact_rows
from loco_ray.corpus.readers.tables import read_rows, text_cell, truth_cell
from loco_ray.corpus.rulebase import RuleBase
from loco_ray.errors import located
from loco_ray.records import EVERY_SUBJECT, Facts

_COLUMNS = ["subject", "predicate", "value"]
_SPLITS = {"": None, "train": "train", "test": "test"}
_SPLITS |= dict.fromkeys(("validation", "valid", "val", "dev"), "validation")


class Fact(NamedTuple):
    subject: str
    predicate: str
    value: bool
    split: str | None = None
    line: int | None = None


def read_facts(path: Path, rule_base: RuleBase | None) -> list[Fact]:
    rows = beliefbank_fact_rows(path) if path.suffix.lower() == ".json" else read_rows(path, _COLUMNS)
    facts: dict[tuple[str, str], Fact] = {}
    for line, row in rows:
        subject, predicate, split = (text_cell(row.get(column)) for column in ("subject", "predicate", "split"))
        if rule_base:
            rule_base.require_row(path, line, subject, predicate)
        if split.lower() not in _SPLITS:
            raise located(path, line, f"split is {split!r}; expected train, validation or test.")
        fact = Fact(subject, predicate, truth_cell(path, line, "value", row["value"]), _SPLITS[split.lower()], line)
        earlier = facts.setdefault((subject, predicate), fact)
        if (earlier.value, earlier.split) != (fact.value, fact.split):
            what = "value" if earlier.value != fact.value else "split"
            raise located(path, line, f"{predicate!r} of {subject!r} has another {what} on line {earlier.line}.")
    if not facts:
        raise located(path, None, "holds no facts.")
    for fact in facts.values():
        if fact.subject != EVERY_SUBJECT and (shared := facts.get((EVERY_SUBJECT, fact.predicate))):
            raise located(
                path, fact.line, f"{fact.predicate!r} is already given for every subject on line {shared.line}."
            )
    return list(facts.values())


def fact_table(facts: Iterable[Fact]) -> Facts:
    table: Facts = {}
    for fact in facts:
        table.setdefault(fact.subject, {})[fact.predicate] = fact.value
    return table
