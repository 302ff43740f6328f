"""The columns that say whom a table's rows are about: the subject, and with relations the object and the group."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import NamedTuple

from loco_ray.config.data import ColumnsConfig, columns_flag
from loco_ray.errors import located
from loco_ray.io.coded import Coded, numbered
from loco_ray.io.columns import Columns
from loco_ray.io.names import INDEX, key_among
from loco_ray.records import RowId
from loco_ray.rules.exclusions import exclusions_of
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.traits import traits_of

SUBJECT_NAMES = ("subject", "id", "item_id", "sku", "item", "name", INDEX)
LIKE_A_GROUP = {"context", "question", "prompt", "query", "groups", "topic", "qid", "task", "problem", "instruction"}
_WHOLE, _DECIMAL = re.compile(r"-?\d+"), re.compile(r"-?\d+\.0")
_SIDES = re.compile(r"(?:\A|_)(?:l|r|left|right|a|b|x|y|first|second|from|to|source|target|src|dst|other)(?=_|\Z)|[12]")
_SOURCE_COLUMNS = ("source_dataset", "source", "dataset", "table")


class Entities(NamedTuple):
    subject: Coded
    object: Coded
    group: Coded
    read: list[str]
    """The keys of the columns that these stand for, cell for cell."""


def named_roles(columns: ColumnsConfig | None) -> dict[str, str]:
    return (columns or ColumnsConfig()).model_dump(include={"subject", "object", "group"}, exclude_none=True)


def key_for(role: str, keys: Collection[str], named: Mapping[str, str]) -> str:
    """The key of the role's column, or "". A name that was given may be meant for another table of the command."""
    is_of_a_named_pair = "subject" in named and "object" in named
    usual = SUBJECT_NAMES[1:] if role == "subject" and not is_of_a_named_pair else ()
    return key_among(keys, named.get(role), role, *usual)


def entities_in(table: Columns, named: Mapping[str, str], relates: bool, rule_base: RuleBase | None) -> Entities:
    """Each row's subject, object and group. The last two are empty unless the table `relates`."""
    roles = ("subject", "object", "group") if relates else ("subject",)
    found = {role: key for role in roles if (key := key_for(role, table.by_key, named))}
    for role in roles:
        if role not in found and (role == "subject" or (role == "group" and role in named)):
            raise table.header.lacking(named.get(role, role))
    subject, other, group = (table.text(found.get(role, "")) for role in ("subject", "object", "group"))
    entities = Entities(subject, other.map(id_restorer(other.values, subject.values)), group, list(found.values()))
    if "object" in found and rule_base:
        entities = _told_apart_by_table(table, entities, found, rule_base)
        if "group" not in found:
            _require_one_graph(table, entities, rule_base)
    return entities


def id_restorer(names: Iterable[str], others: Iterable[str]) -> Callable[[str], str]:
    """A function that gives `names` as they were before pandas saved them: beside an empty cell, the id 2 is 2.0."""
    were_whole = _all_match(_DECIMAL, set(names)) and _all_match(_WHOLE, set(others))
    return lambda name: name.removesuffix(".0") if were_whole else name


def _all_match(pattern: re.Pattern[str], names: Collection[str]) -> bool:
    return any(names) and all(map(pattern.fullmatch, filter(None, names)))


def _told_apart_by_table(table: Columns, entities: Entities, keys: dict[str, str], rule_base: RuleBase) -> Entities:
    """The entities with each id written `table:id`, where a pair joins two tables whose ids could be the same."""
    subject, other, group, read = entities
    sources = _sources(table, keys["subject"], keys["object"], rule_base)
    are_usual = read[:2] == ["subject", "object"]
    if not sources and not are_usual and _pairs_off(rule_base) and _all_match(_WHOLE, subject.values + other.values):
        for name in sorted(set(subject.values).intersection(other.values) - {""})[:1]:
            cause = (
                f"the id {name} is in both {keys['subject']!r} and {keys['object']!r}. For two tables, name "
                "them after the tables, as in 'shop_id' and 'depot_id'. For one, call them 'subject' and 'object'."
            )
            raise located(table.header.source, table.header.line, cause)
    if not sources or len((sources[0] + sources[1]).values) < 2:
        return entities
    if not _all_match(_WHOLE, subject.values + other.values) and set(subject.values).isdisjoint(other.values):
        return entities

    def qualified(source: Coded, ids: Coded) -> Coded:
        firsts, codes = numbered(source.codes, ids.codes)
        names = zip(source.cells(firsts), ids.cells(firsts), strict=True)
        return Coded([name and f"{prefix}:{name}" for prefix, name in names], codes).map(str)

    usual = [key for key in read[:2] if key in ("subject", "object")]
    return Entities(qualified(sources[0], subject), qualified(sources[1], other), group, usual + read[2:])


def _sources(table: Columns, first: str, second: str, rule_base: RuleBase) -> tuple[Coded, Coded] | None:
    """The table of each side's records: from columns such as Splink's `source_dataset_l`, or from the headers."""
    for name in _SOURCE_COLUMNS:
        for pattern, part in ((f"{name}_{{}}", -1), (f"{{}}_{name}", 0)):
            left, right = (pattern.format(key.split("_")[part]) for key in (first, second))
            if left != right and left in table.by_key and right in table.by_key:
                return table.text(left), table.text(right)
    left, right = (re.sub(r"\Aid_?|_?id\Z", "", key) for key in (first, second))
    are_ids = left != first and right != second
    # Where records are matched, headers that differ in more than their side can only name two kinds of record.
    are_matched = traits_of(rule_base, True).symmetric or _pairs_off(rule_base)
    are_unlike = are_matched and _SIDES.sub("", left).strip("_") != _SIDES.sub("", right).strip("_")
    if left != right and (("table" in left and "table" in right) or (are_ids and are_unlike)):
        return Coded.constant(left, table.size), Coded.constant(right, table.size)
    return None


def _pairs_off(rule_base: RuleBase) -> bool:
    """Whether a relation is `one_to_one`."""
    return any("chain" in exclusions_of(component) for component in rule_base.components)


def _require_one_graph(table: Columns, entities: Entities, rule_base: RuleBase) -> None:
    """Stops at a column that seems to hold groups. In one graph, their answers would seem to contradict each other."""
    for key, name in table.header.columns.items():
        if key.removesuffix("_id") in LIKE_A_GROUP and key not in entities.read and not rule_base.candidates(name):
            names, groups = entities.subject + entities.object, table.text(key) + table.text(key)
            if len(numbered(names.codes, groups.codes)[0]) > len(names.values) + len(groups.values) * (
                "" in names.values
            ):
                cause = (
                    f"the same entities occur under several values of {name!r}. If those divide them, give "
                    f"--columns group={name!r}. If all are one graph, add an empty column called 'group'."
                )
                raise located(table.header.source, table.header.line, cause)


def described(row: RowId) -> str:
    whom = " and ".join(map(repr, row.arguments))
    return f"{row.predicate!r} of {whom}" + (f" in the group {row.group!r}" if row.group else "")


def require_one_spelling(
    source: object, rows: Iterable[tuple[RowId, int | None]], columns: ColumnsConfig | None
) -> None:
    """Stops at two names in one group that differ only in case. If they are one, contradictions would go unseen."""
    if columns and columns.case:
        return
    spellings: dict[tuple[str, str], tuple[str, int | None]] = {}
    for row, line in rows:
        for name in row.arguments:
            earlier, earlier_line = spellings.setdefault((row.group, name.lower()), (name, line))
            if earlier != name:
                where = f" on line {earlier_line}" if earlier_line else ""
                advice = f"If they are one, spell them alike. If they are two, use {columns_flag('case=matters')}."
                raise located(source, line, f"{name!r} and {earlier!r}{where} differ only in case. {advice}")
