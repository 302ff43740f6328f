"""A table with a column for each level."""

import re
from collections.abc import Collection

from loco_ray.errors import located
from loco_ray.io.cells import text_cell
from loco_ray.io.tables import Table
from loco_ray.rules.formats.taxonomies.columns import from_path_rows, id_columns
from loco_ray.rules.formats.taxonomy import Taxonomy

_NUMBERED = re.compile(r"((?:(?:category|class)_?)?(?:level|tier|lvl|lv|l|depth|cat|label|topic)?)_?(\d\d?)(?:_name)?")
_NESTED = re.compile(r"((?:sub_?)*)(category|topic|class|type)")
_EMPTY = ("", "-", "nan", "null", "n/a", "#n/a", "<na>")


def fits(keys: Collection[str]) -> bool:
    return "subject" not in keys and bool(level_columns(keys))


def read(table: Table) -> Taxonomy | None:
    columns = level_columns(table.columns)
    others = table.columns.keys() - {*columns, *id_columns(table.columns)}
    if columns[0] == "0" and (others or table.line not in (None, 1)):
        return None  # A row of data may well hold a 0 and a 1.
    rows = []
    above: list[str] = []
    for line, row in table.rows:
        cells = [text_cell(row.get(column)) for column in columns]
        filled = [depth for depth, cell in enumerate(cells) if cell.lower() not in _EMPTY]
        if not filled:
            raise located(table.source, line, "every level is empty.")
        # An outline leaves out the levels that a row shares with the one above.
        labels = above[: filled[0]] + [cells[depth] for depth in filled]
        if len(labels) <= filled[-1]:
            gap = next(depth for depth in range(min(len(above), filled[0]), len(cells)) if depth not in filled)
            raise located(table.source, line, f"{table.columns[columns[gap]]!r} is empty, and a later level is not.")
        rows.append((line, row, labels))
        above = labels
    return from_path_rows(table, rows, columns)


def level_columns(keys: Collection[str]) -> list[str]:
    """From the top down: `Level 1`, `Level 2`; or `category`, `subcategory`; or pandas' own `0`, `1`."""
    series: dict[str, dict[int, str]] = {}
    for key in keys:
        if numbered := _NUMBERED.fullmatch(key):
            series.setdefault(numbered[1], {})[int(numbered[2])] = key
        elif nested := _NESTED.fullmatch(key):
            series.setdefault(f"sub {nested[2]}", {})[nested[1].count("sub")] = key
    for word, columns in series.items():
        depths = sorted(columns)
        firsts = (0, 1) if word else (0,)
        if len(depths) > 1 and depths[0] in firsts and depths[-1] - depths[0] == len(depths) - 1:
            return [columns[depth] for depth in depths]
    return []
