"""Facts: a table with a row for each fact or a column for each predicate, or BeliefBank's JSON."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from loco_ray.config.data import ColumnsConfig
from loco_ray.errors import located
from loco_ray.io.cells import is_missing, text_cell, truth_cell
from loco_ray.io.rows import Row
from loco_ray.io.storage import Location
from loco_ray.io.tables import Table, require_holdable
from loco_ray.io.text import read_saved_text
from loco_ray.progress import say
from loco_ray.records import RowId
from loco_ray.rules.cases import Fact, split_cell
from loco_ray.rules.closure import listed_facts
from loco_ray.rules.formats.beliefbank import beliefbank_fact_rows
from loco_ray.rules.formats.class_numbers import whole_number
from loco_ray.rules.formats.column_names import USUAL_NAMES, is_aside, is_of_labels
from loco_ray.rules.formats.entailmentbank import entailmentbank_fact_rows, is_entailmentbank
from loco_ray.rules.formats.items import read_items
from loco_ray.rules.formats.pair_table import PAIR_ROLES, read_pair_table
from loco_ray.rules.formats.roster import read_roster
from loco_ray.rules.formats.row_ids import (
    described,
    relation_columns,
    require_agreeing_scopes,
    require_one_spelling,
    row_id,
)
from loco_ray.rules.formats.wide import require_no_stray_truths, truth_columns, unread
from loco_ray.rules.rulebase import RuleBase

_COLUMNS = ["subject", "predicate", "value"]

_Rows = Iterable[tuple[int | None, dict[str, Any]]]


def read_facts(
    path: Location, rule_base: RuleBase | None, columns: ColumnsConfig | None = None, *, for_a_model: bool = False
) -> list[Fact]:
    """Each fact once. `for_a_model` is whether one is asked about the subjects, so that a column of texts matters."""
    require_holdable(path)
    columns = columns or ColumnsConfig()
    as_published = ColumnsConfig(case="matters")  # ConceptNet has both `marble` and `Marble`.
    if path.suffix.lower() == ".json" and not read_saved_text(path).lstrip().startswith("["):
        return _facts(path, beliefbank_fact_rows(path), rule_base, as_published)
    if is_entailmentbank(path):
        return _facts(path, entailmentbank_fact_rows(path), rule_base, as_published)

    def fits(keys: Collection[str]) -> bool:
        if "predicate" in keys:
            return set(_COLUMNS).issubset(keys)
        is_wide = "subject" in keys and len(keys) > 1 and (not rule_base or any(map(rule_base.candidates, keys)))
        return is_wide or _lists_labels(keys, rule_base)

    table = read_pair_table(path, fits, rule_base, columns)
    _account_for_texts(table, rule_base, columns, for_a_model)
    if rule_base and _lists_labels(table.columns, rule_base):
        return _listed_facts(path, table, rule_base, columns)
    table.require(_COLUMNS if "predicate" in table.columns else ["subject"])
    rows = table.rows if "predicate" in table.columns else _wide_rows(table, rule_base, columns)
    return _facts(table.source, rows, rule_base, columns)


def _account_for_texts(table: Table, rule_base: RuleBase | None, columns: ColumnsConfig, for_a_model: bool) -> None:
    for key, name in table.columns.items():
        if key in USUAL_NAMES["text"] and not (columns.ignores(name) or (rule_base and rule_base.resolve(name))):
            if for_a_model:
                raise unread(table, name, "is not shown to a model in a table of facts", "give the table as items")
            say(f"{table.source}: the column {name!r} is ignored in facts. A model reads only the texts of items.")


def _lists_labels(keys: Collection[str], rule_base: RuleBase | None) -> bool:
    """Whether a header is that of items: it has a column of labels, and none for a predicate."""
    if not rule_base or "predicate" in keys or any(map(rule_base.candidates, keys)):
        return False
    return any(key in keys for key in USUAL_NAMES["subject"]) and any(map(is_of_labels, keys))


def _listed_facts(path: Location, table: Table, rule_base: RuleBase, columns: ColumnsConfig) -> list[Fact]:
    """Facts need no text, so an id will do for a subject."""
    found = {role: name for role, name in table.columns.items() if role in PAIR_ROLES and rule_base.relates}
    if not any(key in table.columns for key in (*USUAL_NAMES["text"], "subject", "name", "item")):
        found["subject"] = next(key for key in USUAL_NAMES["subject"] if key in table.columns)
    if rule_base.relates:
        named = {role: found.get(role) for role in ("text", "context", *PAIR_ROLES)}
        return read_roster(path, rule_base, columns.model_copy(update=named))[1]
    return listed_facts(rule_base, read_items(path, rule_base, columns.model_copy(update=found)))


def _wide_rows(table: Table, rule_base: RuleBase | None, columns: ColumnsConfig) -> Iterator[Row]:
    roles = ("subject", "split", *relation_columns(rule_base))
    names = {key: name for key, name in table.columns.items() if key not in roles and not columns.ignores(name)}
    rows = list(table.rows)
    predicates = _predicates_of(table, names, rows, rule_base) if rule_base else names
    if not predicates:
        raise table.header_error("no 'predicate' column, nor a column named after a predicate,")
    for line, row in rows:
        about = {key: row.get(key) for key in roles}
        for key, name in predicates.items():
            if not is_missing(row.get(key)):
                yield line, about | {"predicate": name, "value": truth_cell(table.source, line, names[key], row[key])}


def _predicates_of(table: Table, names: dict[str, str], rows: list[Row], rule_base: RuleBase) -> dict[str, str]:
    """Each column's predicate, by key. It stops at any other column that seems to hold facts."""
    filled = {key: [row[key] for _, row in rows if not is_missing(row.get(key))] for key in names}
    predicates = truth_columns(table, names, filled, rule_base, beside_labels=False)
    spare = {key: name for key, name in names.items() if key not in predicates and not is_aside(key)}
    require_no_stray_truths(table, spare, filled, rule_base, predicates, beside_labels=False)
    for key, name in spare.items() if predicates else ():
        words = [text for text in map(text_cell, filled[key]) if whole_number(text) is None]
        labels = sum(bool(rule_base.candidates(word.split(";")[0])) for word in words)
        if labels > len(filled[key]) / 2 and key not in USUAL_NAMES["subject"]:
            raise unread(table, name, "seems to hold labels", "give the table as items")
    return predicates


def _facts(source: object, rows: _Rows, rule_base: RuleBase | None, columns: ColumnsConfig) -> list[Fact]:
    facts: dict[RowId, Fact] = {}
    for line, row in rows:
        about = row_id(source, line, row, rule_base, relation_columns(rule_base))
        value = truth_cell(source, line, "value", row.get("value"))
        split = split_cell(source, line, row.get("split"))
        fact = Fact(about.subject, about.predicate, value, split, line, about.object, about.group)
        earlier = facts.setdefault(about, fact)
        if (earlier.value, earlier.split) != (fact.value, fact.split):
            what = "value" if earlier.value != fact.value else "split"
            raise located(source, line, f"{described(about)} has another {what} on line {earlier.line}.")
    if not facts:
        raise located(source, None, "holds no facts.")
    lines = {about: fact.line for about, fact in facts.items()}
    require_agreeing_scopes(source, lines)
    require_one_spelling(source, lines.items(), columns)
    return list(facts.values())
