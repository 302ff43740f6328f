"""A table with a column for each level."""

import re
from collections.abc import Collection
from itertools import pairwise

from loco_ray.errors import located
from loco_ray.io.cells import name_key
from loco_ray.rules.formats.sheets import Sheet
from loco_ray.rules.formats.taxonomies.columns import id_columns
from loco_ray.rules.formats.taxonomies.paths import from_path_rows
from loco_ray.rules.formats.taxonomy import Taxonomy

_NUMBERED = re.compile(
    r"((?:(?:category|class)_?)?(?:level|tier|lvl|lv|l|depth|cat|label|topic)?)_?(\d\d?)(?:_name|_label|_category)?"
)
_NESTED = re.compile(r"((?:sub_?)*)(category|topic|class|type|intent|label|domain|group|genre)")


def fits(keys: Collection[str]) -> bool:
    return "subject" not in keys and bool(_usual_columns(keys))


def read(sheet: Sheet) -> Taxonomy | None:
    columns = level_columns(sheet)
    if not columns:
        return None
    others = sheet.columns.keys() - {*columns, *id_columns(sheet.columns)}
    if columns[0] == "0" and (others or sheet.line not in (None, 1)):
        return None  # A row of data may well hold a 0 and a 1.
    paths = row_paths(sheet, columns)
    for (line, _), labels in zip(sheet.rows, paths, strict=True):
        if not labels:
            raise located(sheet.source, line, "every level is empty.")
    return from_path_rows(sheet, paths, columns)


def level_columns(sheet: Sheet) -> list[str]:
    return sheet.pick("level", _usual_columns([key for key in sheet.columns if key not in sheet.named]))


def row_paths(sheet: Sheet, columns: list[str]) -> list[list[str]]:
    """Each row's classes from the top down. An outline leaves out those that a row shares with the one above."""
    paths = []
    above: list[str] = []
    for (line, _), cells in zip(sheet.rows, _without_gaps(sheet, columns), strict=True):
        filled = [depth for depth, cell in enumerate(cells) if cell]
        labels = above[: filled[0]] + [cells[depth] for depth in filled] if filled else []
        if filled and len(labels) <= filled[-1]:
            gap = next(depth for depth in range(min(len(above), filled[0]), len(cells)) if depth not in filled)
            raise located(sheet.source, line, f"{sheet.columns[columns[gap]]!r} is empty, and a later level is not.")
        paths.append(labels)
        above = labels or above
    return paths


def _without_gaps(sheet: Sheet, columns: list[str]) -> list[list[str]]:
    """Each row's levels, with an empty text for a mark such as NA.

    A doubtful word is a gap where it follows itself to pad a row, and a class where it is only ever at the top.
    """
    rows = list(zip(*map(sheet.cells, columns), strict=True))
    padding = {name_key(cell) for cells in rows for before, cell in pairwise(cells) if cell == before}
    below_the_top = {name_key(cell) for cells in rows for cell in cells[1:]}

    def is_gap(line: int, cell: str, later: tuple[str, ...]) -> bool:
        if (verdict := sheet.is_gap(cell)) is not None:
            return verdict
        if name_key(cell) not in below_the_top:
            return False
        if name_key(cell) in padding and all(sheet.is_gap(other) is not False for other in later):
            return True
        raise sheet.doubt(line, cell)

    return [
        ["" if is_gap(line, cell, cells[depth:]) else cell for depth, cell in enumerate(cells)]
        for (line, _), cells in zip(sheet.rows, rows, strict=True)
    ]


def _usual_columns(keys: Collection[str]) -> list[str]:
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
