"""Items under a rule base with relations. A row is an entity, or with an object, a pair; either may have labels."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from loco_ray.config.data import ColumnsConfig
from loco_ray.data.closure import listed_facts
from loco_ray.data.entity_columns import (
    described,
    entities_in,
    id_restorer,
    key_for,
    named_roles,
    require_one_spelling,
)
from loco_ray.data.items.labels import Labels
from loco_ray.data.items.table import RELATION_ROLES, Habits, ItemTable
from loco_ray.errors import located, suggest
from loco_ray.io.columns import read_columns
from loco_ray.io.storage import Location
from loco_ray.io.tables import require_holdable
from loco_ray.records import EVERY_SUBJECT, RowId
from loco_ray.rules.cases import Fact, Item
from loco_ray.rules.groups import Roster
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.traits import forward, traits_of


class ListedPair(NamedTuple):
    row: RowId
    cells: dict[str, Any]
    """By the columns' names as written."""


def read_roster(
    path: Location,
    rule_base: RuleBase,
    columns: ColumnsConfig | None = None,
    habits: Habits | None = None,
    closes: bool = True,
    *,
    with_labels: bool = True,
) -> tuple[Roster, list[Fact], list[ListedPair]]:
    """The entities, what the labels say, and the rows of pairs. If it `closes`, what labels leave out is false."""
    require_holdable(path)
    table = ItemTable(path, rule_base, columns, habits)
    items, listed = _rows(table, rule_base, with_labels)
    roster = _roster(table.table.source, items)
    named = ((RowId(item.subject, "", item.object, item.group), item.line) for item in items)
    require_one_spelling(table.table.source, () if roster.has_texts else named, columns)
    facts: dict[RowId, Fact] = {}
    for item in items:
        for fact in _facts(rule_base, item, closes):
            earlier = facts.setdefault(fact.row, fact)
            if earlier.value != fact.value:
                cause = f"{described(fact.row)} has another value on line {earlier.line}."
                raise located(table.table.source, item.line, cause)
    return roster, list(facts.values()), listed


def read_pairs(path: Location, rule_base: RuleBase, roster: Roster, columns: ColumnsConfig | None) -> list[ListedPair]:
    """The rows of a table of pairs, whose names are those of the roster's entities."""
    require_holdable(path)
    named = named_roles(columns)
    table = read_columns(path, lambda keys: bool(key_for("object", keys, named)))
    header = table.header
    if not table.by_key:
        header.require(["object"])
    subjects, objects, groups, _ = entities_in(table, named, True, rule_base)
    cells = {name: table.cells(key).cells() for key, name in header.all_columns.items()}
    listed, lines = [], {}
    for row, (subject, other, group) in enumerate(zip(subjects.cells(), objects.cells(), groups.cells(), strict=True)):
        if not (subject and other):
            raise table.error(row, f"the {'object' if subject else 'subject'} is empty.")
        _require_distinct(header.source, table.line_of(row), subject, other)
        listed.append(ListedPair(RowId(subject, "", other, group), {name: own[row] for name, own in cells.items()}))
        lines[listed[-1].row] = table.line_of(row)
    if not listed:
        raise located(header.source, None, "holds no pairs.")
    _require_groups_or_none(header.source, lines)
    require_one_spelling(header.source, () if roster.texts else lines.items(), columns)
    require_known(header.source, lines.items(), roster, always=bool(roster.texts))
    return listed


def _require_groups_or_none(source: object, lines: Mapping[RowId, int | None]) -> None:
    if any(row.group for row in lines):
        for row, line in lines.items():
            if row.subject and not row.group:
                raise located(source, line, "the group is empty, and other rows have one.")


def _require_distinct(source: object, line: int, subject: str, other: str) -> None:
    if other == subject:
        raise located(source, line, f"a pair is of distinct entities, and this row has {other!r} twice.")


def _rows(table: ItemTable, rule_base: RuleBase, with_labels: bool) -> tuple[list[Item], list[ListedPair]]:
    source, rows = table.table.source, list(table)
    if not rows:
        raise located(source, None, "holds no items.")
    items, listed = [], []
    has_groups = bool(table.column("group"))
    numbers: dict[RowId, list[int]] = {}
    restore = id_restorer((table.cell("object", row.cells) for row in rows), (row.subject for row in rows))
    for number, ((line, subject, text, cells, *_), split) in enumerate(zip(rows, table.splits(rows), strict=True)):
        other, group, context = (table.cell(role, cells) for role in RELATION_ROLES)
        other = restore(other)
        _require_distinct(source, line, subject, other)
        if context and not has_groups:  # Then the answers to one question are a group.
            group = context
        items.append(Item(subject, text, {}, False, split, line, other, group, context))
        numbers.setdefault(RowId(subject, "", other, group), []).append(number)
        if other:
            by_name = {name: cells.get(key) for key, name in table.table.columns.items()}
            listed.append(ListedPair(RowId(subject, "", other, group), by_name))
    if with_labels:
        labels = Labels(table, rows, rule_base)
        labels.require_no_unnamed_annotators(list(numbers.values()))
        for own in numbers.values():
            said = labels.of(own)
            first = next((number for number in own if rows[number].line == said.line), own[0])
            items[first] = items[first]._replace(stated=said.stated, is_closed=said.is_closed)
    return items, listed


def _roster(source: object, items: list[Item]) -> Roster:
    lines = {RowId(item.subject, "", item.object, item.group): item.line for item in items}
    _require_groups_or_none(source, lines)
    roster = Roster(pairs=[row for row in lines if row.object])
    for item in items:
        if item.text and (roster.texts.get((item.group, item.subject)) or item.text) != item.text:
            raise located(source, item.line, f"{item.subject!r} has another text above. Give each text its own id.")
        if item.context and roster.contexts.setdefault(item.group, item.context) != item.context:
            raise located(source, item.line, f"the group {item.group!r} has another shared text above.")
        roster.texts[item.group, item.subject] = item.text or roster.texts.get((item.group, item.subject), "")
        if item.object:
            roster.texts.setdefault((item.group, item.object), "")
        if item.split:
            roster.splits[RowId(item.subject, "", item.object, item.group)] = item.split
    require_known(source, lines.items(), roster)
    return roster


def require_known(
    source: object, lines: Iterable[tuple[RowId, int | None]], roster: Roster, always: bool = False
) -> None:
    """Stops at a name that no item has. Where items have texts, the model would be shown its bare id."""
    has_texts = roster.has_texts
    if not (has_texts or always):
        return
    known = {entity for entity, text in roster.texts.items() if text or not has_texts}
    for row, line in lines:
        for name in row.arguments:
            if name != EVERY_SUBJECT and (row.group, name) not in known:
                where = f" in the group {row.group!r}" if row.group else ""
                hint = suggest(name, [other for group, other in roster.texts if group == row.group and other != name])
                if not row.group and any(group for group, _ in roster.texts):
                    hint = " The items have groups, so this table needs a 'group' column."
                raise located(source, line, f"no item{' with a text' * has_texts} is called {name!r}{where}.{hint}")


def _facts(rule_base: RuleBase, item: Item, closes: bool) -> list[Fact]:
    if not (item.stated or item.is_closed):
        return []
    if not item.object:
        own = listed_facts(rule_base.of_one, [item], closes)
        return [fact._replace(group=item.group) for fact in own if fact.predicate not in rule_base.propositions]
    known = {forward(name): value for name, value in item.stated.items()}
    if item.is_closed and closes:
        traits = traits_of(rule_base)
        known = {forward(name): False for name in rule_base.relations} | traits.forced(known)
    stated = {name: known[forward(name)] for name in rule_base.relations if forward(name) in known}
    return [Fact(item.subject, *each, item.split, item.line, item.object, item.group) for each in stated.items()]
