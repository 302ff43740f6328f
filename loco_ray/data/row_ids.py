"""What each row of facts or of beliefs is about, and whether the rows agree on how far a predicate reaches."""

from collections.abc import Iterable, Mapping

from loco_ray.config.data import ColumnsConfig, columns_flag
from loco_ray.errors import located
from loco_ray.progress import warn
from loco_ray.records import RowId
from loco_ray.rules.rulebase import RuleBase


def warn_of_idle_object_column(source: object, rule_base: RuleBase) -> None:
    warn(f"{source}: the 'object' column means nothing, since no sentence in {rule_base.source} has {{y}}.")


def described(row: RowId) -> str:
    whom = " and ".join(map(repr, row.arguments))
    return f"{row.predicate!r} of {whom}" + (f" in the group {row.group!r}" if row.group else "")


def require_groups_or_none(source: object, lines: Mapping[RowId, int | None]) -> None:
    """Either every entity has a group, or none has."""
    if any(row.group for row in lines):
        for row, line in lines.items():
            if row.subject and not row.group:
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
