"""What each row of facts or of beliefs is about, and whether the rows agree on how far a predicate reaches."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from loco_ray.config.data import ColumnsConfig, columns_flag
from loco_ray.errors import located
from loco_ray.io.cells import text_cell
from loco_ray.progress import warn
from loco_ray.records import EVERY_SUBJECT, RowId
from loco_ray.rules.rulebase import RuleBase

RELATION_COLUMNS = ("object", "group")


def relation_columns(rule_base: RuleBase | None) -> tuple[str, ...]:
    """They mean nothing beside a rule base that has no relation."""
    return RELATION_COLUMNS if rule_base and rule_base.relates else ()


def warn_of_idle_object_column(source: object, rule_base: RuleBase) -> None:
    warn(f"{source}: the 'object' column means nothing, since no sentence in {rule_base.source} has {{y}}.")


def object_and_group(cells: Mapping[str, Any], relating: Collection[str]) -> tuple[str, str]:
    if not relating:
        return "", ""
    return text_cell(cells.get("object")), text_cell(cells.get("group"))


def row_id(
    source: object, line: int | None, cells: Mapping[str, Any], rule_base: RuleBase | None, relating: Collection[str]
) -> RowId:
    subject, predicate = text_cell(cells.get("subject")), text_cell(cells.get("predicate"))
    other, group = object_and_group(cells, relating)
    if not predicate:
        raise located(source, line, "the predicate is empty.")
    if not rule_base:
        return RowId(subject, predicate, other, group)
    predicate = rule_base.require_row(source, line, subject, predicate, other)
    if rule_base.relates and subject and predicate in rule_base.propositions:
        raise located(source, line, f"{predicate!r} speaks of no subject. Beside relations, leave its subject empty.")
    return RowId(subject, predicate, other, group)


def described(row: RowId) -> str:
    whom = " and ".join(map(repr, row.arguments))
    return f"{row.predicate!r} of {whom}" + (f" in the group {row.group!r}" if row.group else "")


def require_agreeing_scopes(source: object, lines: Mapping[RowId, int | None]) -> None:
    """A proposition that holds for all is given once, and either every entity has a group or none has."""
    has_groups = any(row.group for row in lines)
    for row, line in lines.items():
        for_all = RowId(EVERY_SUBJECT, row.predicate)
        if row != for_all and for_all in lines:
            raise located(
                source, line, f"{row.predicate!r} is already given for every subject on line {lines[for_all]}."
            )
        if has_groups and row.subject and not row.group:
            raise located(source, line, "the group is empty, and other rows have one.")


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
