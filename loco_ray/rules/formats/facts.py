"""Facts: a table with a row for each fact or a column for each predicate, or BeliefBank's JSON."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from loco_ray.errors import located
from loco_ray.io.cells import is_missing, text_cell, truth_cell
from loco_ray.io.storage import Location
from loco_ray.io.tables import Table, read_table
from loco_ray.io.text import MAX_TABLE_BYTES, read_saved_text, require_size
from loco_ray.records import EVERY_SUBJECT
from loco_ray.rules.cases import Fact
from loco_ray.rules.formats.beliefbank import beliefbank_fact_rows
from loco_ray.rules.formats.entailmentbank import entailmentbank_fact_rows, is_entailmentbank
from loco_ray.rules.formats.wide import predicate_columns
from loco_ray.rules.rulebase import RuleBase

_COLUMNS = ["subject", "predicate", "value"]
_SPLITS = {"": None, "train": "train", "test": "test"}
_SPLITS |= dict.fromkeys(("validation", "valid", "val", "dev"), "validation")

_Rows = Iterable[tuple[int | None, dict[str, Any]]]


def read_facts(path: Location, rule_base: RuleBase | None) -> list[Fact]:
    require_size(path, MAX_TABLE_BYTES)
    if path.suffix.lower() == ".json" and not read_saved_text(path).lstrip().startswith("["):
        return _facts(path, beliefbank_fact_rows(path), rule_base)
    if is_entailmentbank(path):
        return _facts(path, entailmentbank_fact_rows(path), rule_base)

    def fits(keys: Collection[str]) -> bool:
        if "predicate" in keys:
            return set(_COLUMNS).issubset(keys)
        return "subject" in keys and len(keys) > 1 and (not rule_base or any(map(rule_base.candidates, keys)))

    table = read_table(path, fits)
    table.require(_COLUMNS if "predicate" in table.columns else ["subject"])
    return _facts(table.source, table.rows if "predicate" in table.columns else _wide_rows(table, rule_base), rule_base)


def _wide_rows(table: Table, rule_base: RuleBase | None) -> Iterator[tuple[int, dict[str, Any]]]:
    predicates = predicate_columns(table, rule_base, ("subject", "split"))
    for line, row in table.rows:
        about = {"subject": row.get("subject"), "split": row.get("split")}
        for key, name in predicates.items():
            if not is_missing(row.get(key)):
                yield line, about | {"predicate": name, "value": truth_cell(table.source, line, name, row[key])}


def _facts(source: object, rows: _Rows, rule_base: RuleBase | None) -> list[Fact]:
    facts: dict[tuple[str, str], Fact] = {}
    for line, row in rows:
        subject, predicate, split = (text_cell(row.get(column)) for column in ("subject", "predicate", "split"))
        if not predicate:
            raise located(source, line, "the predicate is empty.")
        if rule_base:
            predicate = rule_base.require_row(source, line, subject, predicate)
        if split.lower() not in _SPLITS:
            raise located(source, line, f"split is {split!r}; expected train, validation or test.")
        value = truth_cell(source, line, "value", row.get("value"))
        fact = Fact(subject, predicate, value, _SPLITS[split.lower()], line)
        earlier = facts.setdefault((subject, predicate), fact)
        if (earlier.value, earlier.split) != (fact.value, fact.split):
            what = "value" if earlier.value != fact.value else "split"
            raise located(source, line, f"{predicate!r} of {subject!r} has another {what} on line {earlier.line}.")
    if not facts:
        raise located(source, None, "holds no facts.")
    for fact in facts.values():
        if fact.subject != EVERY_SUBJECT and (shared := facts.get((EVERY_SUBJECT, fact.predicate))):
            raise located(
                source, fact.line, f"{fact.predicate!r} is already given for every subject on line {shared.line}."
            )
    return list(facts.values())
