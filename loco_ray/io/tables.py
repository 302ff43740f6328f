"""Tables in CSV, TSV, JSON Lines, Parquet and xlsx files. Each row is read with the line that it came from."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from loco_ray.errors import InputError, located, suggest
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.delimited import read_each_way, write_delimited
from loco_ray.io.files import atomic, read_bytes, write_text
from loco_ray.io.storage import Location
from loco_ray.io.streams import Row, objects_in
from loco_ray.io.text import TextFile, whole_characters
from loco_ray.progress import warn

MAX_PARQUET_CELLS = 100_000_000
WORKBOOKS = (".xlsx", ".xlsm")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")

Fits = Callable[[Collection[str]], bool]
"""Whether a row is the header, from the keys of its cells."""

_Cells = Iterator[tuple[int, list[Any]]]
_TITLE_ROWS = 30


class Table(NamedTuple):
    source: str
    """The file, with the sheet where it has several."""
    line: int | None
    """The header's."""
    columns: dict[str, str]
    """Each name as written, by its key: in lower case, with `_` for spaces and hyphens."""
    rows: Iterator[Row]
    """Cells by key. Blank rows are left out."""

    def require(self, keys: Sequence[str]) -> None:
        for key in keys:
            if key not in self.columns:
                near = suggest(key, set(self.columns) - set(keys))
                hint = " One has a similar name: check its spelling." if near else ""
                raise self.header_error(f"no {key!r} column", hint)

    def header_error(self, lack: str, hint: str = "") -> InputError:
        names = ", ".join(self.columns.values())
        cause = f"{lack} among: {names[:200]}.{hint}" if names else "holds no table."
        return located(self.source, self.line, cause)


def read_rows(path: Location, required: Sequence[str] = ()) -> Iterator[Row]:
    table = read_table(path, set(required).issubset)
    table.require(required)
    return table.rows


def read_table(path: Location, fits: Fits) -> Table:
    """The first table whose header fits. Failing that, the likeliest, so that the caller can say what it lacks."""
    tables = read_tables(path, fits)
    fitting = [table for table in tables if fits(table.columns)]
    if len(fitting) > 1:
        warn(f"{fitting[0].source} is read, and not {', '.join(table.source for table in fitting[1:])}.")
    return (fitting or tables)[0]


def read_tables(path: Location, fits: Fits) -> list[Table]:
    """One for each visible sheet of a workbook; any other file holds one."""
    suffix = path.suffix.lower()
    if suffix in OTHER_SPREADSHEETS:
        raise located(path, None, f"{suffix} files are not read. Save it as .xlsx or CSV.")
    if suffix in (".jsonl", ".ndjson", ".json"):
        return [_json_table(path)]
    if suffix == ".parquet":
        return [_parquet_table(path)]
    if suffix not in WORKBOOKS:
        return [_under_header(str(path), read_each_way(path), fits)]
    from loco_ray.io.workbook import read_sheets

    sheets = read_sheets(path) or {"": iter([])}
    names = [f"{path}[{title}]" for title in sheets] if len(sheets) > 1 else [str(path)]
    return [_under_header(name, [cells], fits) for name, cells in zip(names, sheets.values(), strict=True)]


def write_rows(path: Location, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    """In the format that the file's ending names; CSV where it names none."""
    table = [{column: row.get(column) for column in columns} for row in rows]
    suffix = path.suffix.lower()
    if suffix in (*OTHER_SPREADSHEETS, ".xlsm"):
        raise located(path, None, f"{suffix} files are not written. Name it .xlsx or .csv.")
    if suffix == ".parquet":
        import pyarrow as pa
        import pyarrow.parquet as pq

        with atomic(path) as draft:
            pq.write_table(pa.table({column: [row[column] for row in table] for column in columns}), draft)
    elif suffix in (".jsonl", ".ndjson", ".json"):
        lines = [json.dumps(row, ensure_ascii=False) for row in table]
        write_text(path, "[" + ",\n".join(lines) + "]\n" if suffix == ".json" else "\n".join([*lines, ""]))
    elif suffix == ".xlsx":
        from loco_ray.io.workbook import write_sheet

        write_sheet(path, [columns, *(row.values() for row in table)])
    else:
        write_delimited(path, [columns, *(row.values() for row in table)])


def _under_header(source: str, readings: list[_Cells], fits: Fits) -> Table:
    """The header is the first row that fits, in the reading that gives it the most cells. Rows above it are a title."""
    candidates, faults = [], []
    for reading in readings:
        rows = ((line, cells) for line, cells in reading if any(map(text_cell, cells)))
        top: list[tuple[int, list[Any]]] = []
        try:
            for line, cells in islice(rows, _TITLE_ROWS):
                top.append((line, cells))
                if fits(_keys(cells)):
                    break
        except InputError as error:
            faults.append(error)
        for index, (line, cells) in enumerate(top):
            keys = _keys(cells)
            candidates.append(((fits(keys), len(keys)), line, cells, chain(top[index + 1 :], rows)))
    best = max(candidates, key=lambda candidate: candidate[0], default=None)
    if faults and not (best and best[0][0]) and (len(faults) == len(readings) or not best or best[0][1] < 2):
        raise faults[0]
    if not best:
        return Table(source, None, {}, iter([]))
    (fitting, _), line, header, below = best
    names = [text_cell(cell) for cell in header]
    columns = _by_key(source, line, names) if fitting else {name_key(name): name for name in names if name}
    return Table(source, line, columns, _keyed_rows(source, names, below, separated=len(readings) > 1))


def _keys(cells: list[Any]) -> list[str]:
    return [name_key(name) for name in map(text_cell, cells) if name]


def _by_key(source: object, line: int | None, names: Iterable[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for name in filter(None, map(str.strip, names)):
        if (key := name_key(name)) in columns:
            raise located(source, line, f"the column {name!r} appears twice.")
        columns[key] = whole_characters(source, line, name)
    return columns


def _keyed_rows(source: str, names: list[str], rows: _Cells, separated: bool) -> Iterator[Row]:
    keys = [name_key(name) for name in names]
    for line, cells in rows:
        if cells == names:  # Files that were joined repeat their header.
            continue
        # A workbook may have notes beside its table. In separated text, extra cells mean that the others have shifted.
        if separated and any(map(text_cell, cells[len(keys) :])):
            cause = f"{len(cells)} cells under {len(keys)} columns. Quote any cell that holds the separator."
            raise located(source, line, cause)
        row = {key: cell for key, cell in zip(keys, chain(cells, [""] * len(keys)), strict=False) if key}
        if any(map(text_cell, row.values())):
            yield line, row


def _json_table(path: Location) -> Table:
    columns: dict[str, str] = {}
    rows: list[Row] = []
    keys_of: dict[tuple[str, ...], list[str]] = {}
    for line, fields in objects_in(TextFile(path)):
        if (names := tuple(fields)) not in keys_of:
            columns |= {key: name for key, name in _by_key(path, line, names).items() if key not in columns}
            keys_of[names] = [name_key(name) for name in names]
        cells = [whole_characters(path, line, cell) if isinstance(cell, str) else cell for cell in fields.values()]
        if any(map(text_cell, cells)):
            rows.append((line, dict(zip(keys_of[names], cells, strict=True))))
    return Table(str(path), rows[0][0] if rows else None, columns, iter(rows))


def _parquet_table(path: Location) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    data = read_bytes(path)
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        if file.metadata.num_rows * file.metadata.num_columns > MAX_PARQUET_CELLS:
            raise located(path, None, f"this table is over the limit of {MAX_PARQUET_CELLS:,} cells.")
        table = file.read()
        columns = _by_key(path, None, table.column_names)
        rows = table.select(list(filter(str.strip, table.column_names))).rename_columns(list(columns)).to_pylist()
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise located(path, None, f"not a valid Parquet file: {error}") from None
    filled = ((line, row) for line, row in enumerate(rows, 1) if any(map(text_cell, row.values())))
    return Table(str(path), None, columns, filled)
