"""Finds the header among the rows of a sheet or a CSV file, and gives the rows below it their keys."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any, NamedTuple

from loco_ray.errors import InputError, located
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.names import INDEX, INDEX_NAMES, column_keys, columns_by_key
from loco_ray.io.rows import BadRow, Cells, Fits, Row, Table, Uncalculated, UnclearRows, guarded, is_filled

_TITLE_ROWS = 30
_ROWS_AHEAD = 1000


class Header(NamedTuple):
    fits: bool
    width: int
    line: int
    cells: list[Any]
    below: Cells


def find_header(readings: list[Cells], fits: Fits) -> Header | None:
    """The first row that fits, in the reading that gives it the most cells. Rows above it are a title."""
    candidates = []
    faults = []
    for reading in readings:
        top: list[tuple[int, list[Any]]] = []
        filled = (row for row in reading if isinstance(row[1], InputError) or is_filled(row[1]))
        for line, cells in islice(filled, _TITLE_ROWS):
            if isinstance(cells, InputError):
                faults.append(cells)
                reading = chain([(line, cells)], reading)
                break
            top.append((line, cells))
            if _fits(cells, fits):
                break
        for index, (line, cells) in enumerate(top):
            width = sum(bool(text_cell(cell)) for cell in cells) + (not index and not text_cell(cells[0]))
            candidates.append(Header(_fits(cells, fits), width, line, cells, chain(top[index + 1 :], reading)))
    best = max(candidates, key=lambda header: (header.fits, header.width), default=None)
    if best and (best.fits or (best.width > 1 and len(faults) < len(readings))):
        return best
    if faults:
        raise faults[0]
    return best


def _fits(cells: list[Any], fits: Fits) -> bool:
    names = list(map(text_cell, cells))
    keys = column_keys(list(filter(None, names)))
    if fits(keys):
        return True
    shared = [key for key in dict.fromkeys(map(name_key, keys)) if key not in keys]
    others = [INDEX, *shared] if names[0] in INDEX_NAMES else shared
    return bool(others) and fits([*others, *keys])


def table_under(header: Header | None, source: str, separated: bool) -> Table:
    """The table that starts at this header. `separated` is true of a CSV file, and false of a sheet."""
    if not header:
        return Table(source, None, {}, iter([]))
    names = list(map(text_cell, header.cells))
    below = _without_padding(header) if separated else header.below
    # The first rows show which columns with no name have cells.
    ahead = list(islice(below, 0 if separated and all(names) else _ROWS_AHEAD))
    sample = [cells for _, cells in ahead if isinstance(cells, list) and is_filled(cells)]
    width = len(names) if separated else max(map(len, [names, *sample]))
    names += [""] * (width - len(names))
    nameless = [place for place, name in enumerate(names) if not name]
    used = {place for place in nameless if is_filled(cells[place] for cells in sample if place < len(cells))}
    titles = [name or (_unnamed(place) if place and place in used else "") for place, name in enumerate(names)]
    keys = [key or None for key in column_keys(titles)]
    if header.fits:
        columns = columns_by_key(source, header.line, titles)
    else:
        columns = {key: title for key, title in zip(keys, titles, strict=True) if key}
    if not names[0] and 0 in used:
        keys[0] = INDEX
    index_key = keys[0] if names[0] in INDEX_NAMES else None
    rows = _keyed_rows(source, names, keys, index_key, chain(ahead, below), separated)
    return guarded(Table(source, header.line, columns, rows, index_key))


def _without_padding(header: Header) -> Cells:
    """The rows, without the spaces after their separators if the header has such spaces too."""
    if not any(cell.startswith(" ") for cell in header.cells[1:]):
        return header.below
    return (
        (line, cells if isinstance(cells, InputError) else [cell.lstrip(" ") for cell in cells])
        for line, cells in header.below
    )


def _unnamed(place: int) -> str:
    return f"unnamed column {place + 1}"


def _keyed_rows(
    source: str, names: list[str], keys: list[Any], index_key: str | None, rows: Cells, separated: bool
) -> Iterator[Row]:
    width = len(keys)
    keyless = [place for place, key in enumerate(keys) if not key]
    for line, cells in rows:
        if isinstance(cells, UnclearRows):
            raise cells
        if isinstance(cells, InputError):
            yield line, BadRow(cells)
            continue
        if len(cells) < width:
            cells = cells + [""] * (width - len(cells))
        if cells == names or (not separated and list(map(text_cell, cells)) == names):
            continue  # Files that were joined repeat their header.
        if not separated and (formula := next((cell for cell in cells if type(cell) is Uncalculated), None)):
            advice = "Open the workbook in a spreadsheet program and save it, which calculates it."
            raise located(source, line, f"the formula {formula[:60]} has no saved result. {advice}")
        row = dict(zip(keys, cells, strict=False))
        if keyless:
            del row[None]
        if index_key:
            row[INDEX] = cells[0]
        if (keyless or len(cells) > width) and (cause := _stray_cell(cells, width, keyless, separated)):
            yield line, BadRow(located(source, line, cause), row)
        elif is_filled(cells[1:] if index_key else cells):
            yield line, row


def _stray_cell(cells: list[Any], width: int, keyless: list[int], separated: bool) -> str | None:
    """Why a row cannot be read, if it has a cell that belongs to no column."""
    if separated and is_filled(cells[width:]):
        return f"{len(cells)} cells under {width} columns. Quote any cell that holds the separator."
    for place in (*keyless, *range(width, len(cells))):
        if text := text_cell(cells[place]):
            return f"{text[:40]!r} is in column {place + 1}, which has no name. Give that column one."
    return None
