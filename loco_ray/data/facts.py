"""Facts: a table with a row for each fact or a column for each predicate, or BeliefBank's JSON."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from loco_ray.config.data import ColumnsConfig
from loco_ray.data.closure import listed_facts
from loco_ray.data.entity_columns import key_for, named_roles
from loco_ray.data.items.class_numbers import whole_number
from loco_ray.data.items.column_names import USUAL_NAMES, is_aside, is_of_labels
from loco_ray.data.items.reading import read_items
from loco_ray.data.keyed import Keyed, Values, holds_keys, keyed_in
from loco_ray.data.roster import read_roster
from loco_ray.data.wide import holds_truths, require_no_stray_truths, truth_columns, unread
from loco_ray.errors import located
from loco_ray.io.cells import is_missing, text_cell, truth_cell
from loco_ray.io.columns import Columns, columns_of_rows, read_columns
from loco_ray.io.names import INDEX, key_among
from loco_ray.io.rows import Table
from loco_ray.io.storage import Location
from loco_ray.io.tables import require_holdable
from loco_ray.io.text import read_saved_text
from loco_ray.progress import say
from loco_ray.records import Facts, by_subject
from loco_ray.rules.cases import Fact, split_cell
from loco_ray.rules.formats.beliefbank import beliefbank_fact_rows
from loco_ray.rules.formats.entailmentbank import entailmentbank_fact_rows, is_entailmentbank
from loco_ray.rules.keys import Keys
from loco_ray.rules.rulebase import RuleBase

_CELLS_LOOKED_AT = 1000


class FactTable(NamedTuple):
    """Each fact once, as columns."""

    keys: Keys
    values: np.ndarray
    splits: Sequence[str | None]
    line_of: Callable[[int], int | None]

    @classmethod
    def of(cls, facts: Sequence[Fact]) -> "FactTable":
        keys, values = Keys.of(fact.row for fact in facts), np.array([fact.value for fact in facts], bool)
        return cls(keys, values, [fact.split for fact in facts], lambda place: facts[place].line)

    def listed(self) -> list[Fact]:
        subjects, predicates, objects, groups = (column.cells() for column in self.keys.columns)
        lines = map(self.line_of, range(len(self.keys)))
        return list(map(Fact, subjects, predicates, self.values.tolist(), self.splits, lines, objects, groups))

    def by_subject(self) -> Facts:
        keys = self.keys
        if keys.has_pairs or keys.has_groups:
            return by_subject(dict(zip(keys.rows(), self.values.tolist(), strict=True)))
        known: list[dict[str, bool]] = [{} for _ in keys.subject.values]
        for place, name, value in zip(
            keys.subject.codes.tolist(), keys.predicate.cells(), self.values.tolist(), strict=True
        ):
            known[place][name] = value
        return dict(zip(keys.subject.values, known, strict=True))


def read_facts(
    path: Location, rule_base: RuleBase | None, columns: ColumnsConfig | None = None, *, for_a_model: bool = False
) -> list[Fact]:
    return read_fact_table(path, rule_base, columns, for_a_model=for_a_model).listed()


def read_fact_table(
    path: Location, rule_base: RuleBase | None, columns: ColumnsConfig | None = None, *, for_a_model: bool = False
) -> FactTable:
    """The file's facts. If they are `for_a_model`, a column of texts is an error, since no model would see it."""
    require_holdable(path)
    columns = columns or ColumnsConfig()
    as_published = ColumnsConfig(case="matters")  # ConceptNet has both `marble` and `Marble`.
    if path.suffix.lower() == ".json" and not read_saved_text(path).lstrip().startswith("["):
        table, columns = _as_columns(path, beliefbank_fact_rows(path)), as_published
    elif is_entailmentbank(path):
        table, columns = _as_columns(path, entailmentbank_fact_rows(path)), as_published
    else:
        table = read_columns(path, partial(_fits, rule_base, columns))
        _account_for_texts(table.header, rule_base, columns, for_a_model)
        has_objects = key_for("object", table.by_key, named_roles(columns))
        labels = (cell for key in filter(is_of_labels, table.by_key) for cell in table.text(key).values if cell)
        labels_are_truths = has_objects and holds_truths(list(labels))
        if rule_base and not labels_are_truths and _lists_labels(table.header.columns, rule_base, columns):
            return FactTable.of(_listed_facts(path, table.header, rule_base, columns))
    return _each_once(keyed_in(table, rule_base, columns, _TRUTHS), columns)


def _fits(rule_base: RuleBase | None, columns: ColumnsConfig, keys: Collection[str]) -> bool:
    keys = [key for key in keys if key != INDEX]  # Or a rule with an empty first cell could pass for the header.
    return holds_keys(keys, rule_base, columns, _TRUTHS) or _lists_labels(keys, rule_base, columns)


def _as_columns(path: Location, rows: Iterable[Any]) -> Columns:
    names = {name: name for name in ("subject", "predicate", "value", "split")}
    return columns_of_rows(Table(str(path), None, names, iter(rows)))


def _account_for_texts(table: Table, rule_base: RuleBase | None, columns: ColumnsConfig, for_a_model: bool) -> None:
    for key, name in table.columns.items():
        if key in USUAL_NAMES["text"] and not (columns.ignores(name) or (rule_base and rule_base.resolve(name))):
            if for_a_model:
                raise unread(table, name, "is not shown to a model in a table of facts", "give the table as items")
            say(f"{table.source}: the column {name!r} is ignored in facts. A model reads only the texts of items.")


def _lists_labels(keys: Collection[str], rule_base: RuleBase | None, columns: ColumnsConfig) -> bool:
    """Whether a header is that of items: it has a column of labels, and none for a predicate."""
    if not rule_base or "predicate" in keys or any(map(rule_base.candidates, keys)):
        return False
    return bool(key_for("subject", keys, named_roles(columns))) and any(map(is_of_labels, keys))


def _listed_facts(path: Location, table: Table, rule_base: RuleBase, columns: ColumnsConfig) -> list[Fact]:
    """The facts in a table of items, which here need no texts."""
    roles = ("subject", "object", "group") if rule_base.relates else ("subject",)
    found = {role: table.columns.get(key_for(role, table.columns, named_roles(columns))) for role in roles}
    if rule_base.relates:
        return read_roster(path, rule_base, columns.model_copy(update=found | {"text": None, "context": None}))[1]
    has_texts = any(key in table.columns for key in USUAL_NAMES["text"])
    return listed_facts(rule_base, read_items(path, rule_base, columns.model_copy(update={} if has_texts else found)))


def _truths(table: Columns, key: str, allows_gaps: bool) -> np.ndarray:
    def parse(line: int | None, cell: Any) -> float:
        if allows_gaps and is_missing(cell):
            return np.nan
        return truth_cell(table.header.source, line, table.header.columns[key], cell)

    return table.parsed(key, parse, float)


def _truth_columns(table: Columns, names: dict[str, str], rule_base: RuleBase) -> dict[str, str]:
    """Each column's predicate, by key. It stops at any other column that seems to hold facts."""
    header, filled = table.header, {}
    for key in names:
        cells = table.cells(key)
        filled[key] = cells.cells(np.flatnonzero(~cells.apply(is_missing))[:_CELLS_LOOKED_AT])
    predicates = truth_columns(header, names, filled, rule_base, beside_labels=False)
    spare = {key: name for key, name in names.items() if key not in predicates and not is_aside(key)}
    require_no_stray_truths(header, spare, filled, rule_base, predicates, beside_labels=False)
    for key, name in spare.items() if predicates else ():
        words = [text for text in map(text_cell, filled[key]) if whole_number(text) is None]
        labels = sum(bool(rule_base.candidates(word.split(";")[0])) for word in words)
        if labels > len(filled[key]) / 2 and key not in USUAL_NAMES["subject"]:
            raise unread(header, name, "seems to hold labels", "give the table as items")
    return predicates


_TRUTHS = Values(("value",), _truths, _truth_columns, ("label", "is_match", "match"), are_known=True)


def _each_once(keyed: Keyed, columns: ColumnsConfig) -> FactTable:
    table, keys = keyed.table, keyed.keys
    if not len(keys):
        raise located(table.header.source, None, "holds no facts.")
    split_key = key_among(table.by_key, columns.split, None if columns.ignores("split") else "split")
    splits = table.parsed(split_key, partial(split_cell, table.header.source), object)
    splits = splits if keyed.rows is None else splits[keyed.rows]
    firsts, _ = keys.distinct
    if len(firsts) == len(keys):
        return FactTable(keys, keyed.values > 0, splits.tolist(), keyed.line_of)
    keyed.require_alike(keyed.values, "value")
    keyed.require_alike(splits, "split")
    return FactTable(
        keys.take(firsts), keyed.values[firsts] > 0, splits[firsts].tolist(), lambda place: keyed.line_of(firsts[place])
    )
