"""Opens a table whose rows may be about pairs, with its subject, object and group under those keys."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from loco_ray.config.data import ColumnsConfig
from loco_ray.errors import located, suggest
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.storage import Location
from loco_ray.io.tables import Fits, Table, read_table
from loco_ray.progress import warn
from loco_ray.rules.formats.item_table import USUAL_NAMES
from loco_ray.rules.formats.row_ids import warn_of_idle_object_column
from loco_ray.rules.rulebase import RuleBase

PAIR_ROLES = ("subject", "object", "group")
_LIKE_A_GROUP = {*USUAL_NAMES["context"], "group", "groups", "topic", "qid", "task", "problem", "instruction"}
_WHOLE, _DECIMAL = re.compile(r"-?\d+"), re.compile(r"-?\d+\.0")


def read_pair_table(path: Location, fits: Fits, rule_base: RuleBase | None, columns: ColumnsConfig | None) -> Table:
    """Beside a rule base with no relation, the table as it is."""
    if not (rule_base and rule_base.relates):
        table = read_table(path, fits)
        if rule_base and {"predicate", "object"} <= table.columns.keys():
            warn_of_idle_object_column(table.source, rule_base)
        return table
    named = (columns or ColumnsConfig()).model_dump(include=set(PAIR_ROLES), exclude_none=True)
    roles = {name_key(name): role for role, name in named.items()}
    table = read_table(path, lambda keys: fits([roles.get(key, key) for key in keys]))
    keys = _renamed(table, roles)
    if not fits(keys):
        return table._replace(columns=keys)
    if "subject" in named and "subject" not in keys:  # Or the row numbers in an `id` column would be the subjects.
        raise table.header_error(f"no {named['subject']!r} column", suggest(name_key(named["subject"]), table.columns))
    if "group" not in keys:
        _account_for_no_group(table, named.get("group"), rule_base)
    rows = [(line, {roles.get(key, key): cell for key, cell in cells.items()}) for line, cells in table.rows]
    _restore_ids([cells for _, cells in rows])
    _warn_of_names_alike(table.source, rows)
    return table._replace(columns=keys, rows=iter(rows))


def restored_ids(names: Iterable[str], others: Iterable[str]) -> dict[str, str]:
    """What `names` were before pandas saved them: in a column with an empty cell, it writes the id 2 as 2.0."""
    written = set(filter(None, names))
    if _all_match(_DECIMAL, written) and _all_match(_WHOLE, set(filter(None, others))):
        return {name: name.removesuffix(".0") for name in written}
    return {}


def _all_match(pattern: re.Pattern[str], names: Collection[str]) -> bool:
    return bool(names) and all(map(pattern.fullmatch, names))


def _restore_ids(rows: list[dict[str, Any]]) -> None:
    subjects, objects = ([text_cell(row.get(role)) for row in rows] for role in ("subject", "object"))
    restored = restored_ids(objects, subjects)
    for row, name in zip(rows, objects, strict=True):
        if name in restored:
            row["object"] = restored[name]


def _warn_of_names_alike(source: object, rows: list[tuple[int, dict[str, Any]]]) -> None:
    """One entity under two spellings hides the cycles that run through it."""
    spellings: dict[tuple[str, str], str] = {}
    for line, row in rows:
        group = text_cell(row.get("group"))
        for name in (text_cell(row.get("subject")), text_cell(row.get("object"))):
            earlier = spellings.setdefault((group, name.casefold()), name)
            if earlier != name:
                warn(f"{source}:{line}: {name!r} and {earlier!r} differ only in case, and count as two entities.")
                return


def _renamed(table: Table, roles: dict[str, str]) -> dict[str, str]:
    keys: dict[str, str] = {}
    for key, name in table.columns.items():
        role = roles.get(key, key)
        if role in keys:
            raise located(table.source, table.line, f"the {role} could be in {keys[role]!r} or {name!r}. Rename one.")
        keys[role] = name
    return keys


def _account_for_no_group(table: Table, named: str | None, rule_base: RuleBase) -> None:
    """Answers to different questions, taken for one graph, would seem to contradict each other."""
    if named:
        raise table.header_error(f"no {named!r} column", suggest(name_key(named), table.columns))
    for key, name in table.columns.items():
        if key.removesuffix("_id") in _LIKE_A_GROUP and not rule_base.candidates(name):
            warn(
                f"{table.source} has no 'group' column, so all its entities form one graph. If {name!r} divides them, "
                "name it as the group, with --columns or data.columns."
            )
            return
