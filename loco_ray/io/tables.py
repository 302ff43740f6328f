"""Tables in CSV, TSV, JSON Lines, Parquet and xlsx files. Each row is read with the line that it came from."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from loco_ray.errors import InputError, located, suggest
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.delimited import Cells, read_each_way, read_one_column, write_delimited
from loco_ray.io.files import require_place
from loco_ray.io.rows import BadRow, Row
from loco_ray.io.storage import Location
from loco_ray.io.streams import objects_in, write_objects
from loco_ray.io.text import MAX_TABLE_BYTES, MB, TextFile, require_size, whole_characters
from loco_ray.progress import warn

MAX_PARQUET_CELLS = 100_000_000
WORKBOOKS = (".xlsx", ".xlsm")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")

Fits = Callable[[Collection[str]], bool]
"""Whether a row is the header, from the keys of its cells."""

_JSON = (".jsonl", ".ndjson", ".json")
NAMED_COLUMNS = (*_JSON, ".parquet")
"""The formats in which a column's name cannot be mistaken for a row."""
_WRITTEN = (".csv", ".tsv", ".txt", *_JSON, ".parquet", ".xlsx")
_TITLE_ROWS = 30


class Table(NamedTuple):
    source: str
    """The file, with the sheet where it has several."""
    line: int | None
    """The header's."""
    columns: dict[str, str]
    """Each name as written, by its key: in lower case, with `_` for spaces and hyphens."""
    rows: Iterator[Row]
    """Cells by key, read from the file as they are taken. Blank rows are left out."""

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


class _Header(NamedTuple):
    fits: bool
    width: int
    line: int
    names: list[str]
    below: Cells


def read_rows(path: Location, required: Sequence[str] = ()) -> Iterator[Row]:
    table = read_table(path, set(required).issubset)
    table.require(required)
    return table.rows


def read_table(path: Location, fits: Fits, lenient: bool = False) -> Table:
    """The first table whose header fits. Failing that, the likeliest, so that the caller can say what it lacks.

    If `lenient`, a row that cannot be read comes as a `BadRow`, and reading goes on. A file of one column
    then needs no quotes around its commas.
    """
    tables = read_tables(path, fits, lenient)
    fitting = [table for table in tables if fits(table.columns)]
    if len(fitting) > 1:
        warn(f"{fitting[0].source} is read, and not {', '.join(table.source for table in fitting[1:])}.")
    return (fitting or tables)[0]


def read_tables(path: Location, fits: Fits, lenient: bool = False) -> list[Table]:
    """One for each visible sheet of a workbook; any other file holds one."""
    suffix = path.suffix.lower()
    if suffix in OTHER_SPREADSHEETS:
        raise located(path, None, f"{suffix} files are not read. Save it as .xlsx or CSV.")
    if suffix in _JSON:
        return [_json_table(TextFile(path), lenient)]
    if suffix == ".parquet":
        return [_parquet_table(path)]
    if suffix not in WORKBOOKS:
        return [_delimited_table(TextFile(path), fits, lenient)]
    from loco_ray.io.workbook import read_sheets

    sheets = read_sheets(path) or {"": iter([])}
    names = [f"{path}[{title}]" for title in sheets] if len(sheets) > 1 else [str(path)]
    return [_sheet_table(name, cells, fits) for name, cells in zip(names, sheets.values(), strict=True)]


def require_holdable(path: Location) -> None:
    """For a table that is held in memory whole."""
    require_size(path, MAX_TABLE_BYTES)
    if path.suffix.lower() == ".parquet":
        from loco_ray.io.parquet import unpacks_to_more_than

        _parquet_table(path)  # Its cells are counted sooner than its bytes.
        if unpacks_to_more_than(path, MAX_TABLE_BYTES):
            raise located(path, None, f"unpacked, this table is over the limit of {MAX_TABLE_BYTES // MB:,} MB.")


def require_writable(path: Location) -> None:
    """Refuses, before any work, an output that is a folder, names no table format, or is where none can be made."""
    require_place(path)
    if path.suffix and path.suffix.lower() not in _WRITTEN:
        raise located(path, None, f"{path.suffix} files are not written. End the name in one of: {' '.join(_WRITTEN)}")


def require_no_other_spreadsheet(path: Location) -> None:
    """As `require_writable`, for a command that writes CSV under any ending that it does not know."""
    if path.suffix.lower() in (*OTHER_SPREADSHEETS, ".xlsm"):
        require_writable(path)


def write_rows(path: Location, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    """In the format that the file's ending names; CSV where it names none. The rows are never all in memory."""
    columns = list(dict.fromkeys(columns))
    cells = (list(map(row.get, columns)) for row in rows)
    suffix = path.suffix.lower()
    if suffix in (*OTHER_SPREADSHEETS, ".xlsm"):
        raise located(path, None, f"{suffix} files are not written. Name it .xlsx or .csv.")
    if suffix == ".parquet":
        from loco_ray.io.parquet import write_parquet

        write_parquet(path, columns, cells)
    elif suffix in _JSON:
        write_objects(path, (dict(zip(columns, row, strict=True)) for row in cells))
    elif suffix == ".xlsx":
        from loco_ray.io.workbook import write_sheet

        write_sheet(path, chain([columns], cells))
    else:
        write_delimited(path, chain([columns], cells))


def _delimited_table(file: TextFile, fits: Fits, lenient: bool) -> Table:
    header = _find_header(read_each_way(file), fits)
    if lenient and header and len(header.names) == 1:
        header = header._replace(below=read_one_column(file, header.line))
    table = _under(header, str(file.path), separated=True)
    return table if lenient else table._replace(rows=_strictly(table.rows))


def _sheet_table(source: str, cells: Cells, fits: Fits) -> Table:
    return _under(_find_header([cells], fits), source, separated=False)


def _find_header(readings: list[Cells], fits: Fits) -> _Header | None:
    """The first row that fits, in the reading that gives it the most cells. Rows above it are a title."""
    candidates = []
    faults = []
    for reading in readings:
        top: list[tuple[int, list[Any]]] = []
        filled = (row for row in reading if isinstance(row[1], InputError) or _is_filled(row[1]))
        for line, cells in islice(filled, _TITLE_ROWS):
            if isinstance(cells, InputError):
                faults.append(cells)
                reading = chain([(line, cells)], reading)
                break
            top.append((line, cells))
            if fits(_keys(cells)):
                break
        for index, (line, cells) in enumerate(top):
            keys = _keys(cells)
            below = chain(top[index + 1 :], reading)
            candidates.append(_Header(fits(keys), len(keys), line, list(map(text_cell, cells)), below))
    best = max(candidates, key=lambda header: (header.fits, header.width), default=None)
    if best and (best.fits or (best.width > 1 and len(faults) < len(readings))):
        return best
    if faults:
        raise faults[0]
    return best


def _under(header: _Header | None, source: str, separated: bool) -> Table:
    if not header:
        return Table(source, None, {}, iter([]))
    if header.fits:
        columns = _by_key(source, header.line, header.names)
    else:
        columns = {name_key(name): name for name in header.names if name}
    return Table(source, header.line, columns, _keyed_rows(source, header.names, header.below, separated))


def _keyed_rows(source: str, names: list[str], rows: Cells, separated: bool) -> Iterator[Row]:
    keys = [name_key(name) for name in names]
    width = len(keys)
    for line, cells in rows:
        if isinstance(cells, InputError):
            yield line, BadRow(cells)
            continue
        if cells == names:  # Files that were joined repeat their header.
            continue
        if len(cells) < width:
            cells = cells + [""] * (width - len(cells))
        row = dict(zip(keys, cells, strict=False))
        row.pop("", None)
        # A workbook may have notes beside its table. In separated text, extra cells mean that the others have shifted.
        if separated and len(cells) > width and _is_filled(cells[width:]):
            cause = f"{len(cells)} cells under {width} columns. Quote any cell that holds the separator."
            yield line, BadRow(located(source, line, cause), row)
        elif _is_filled(row.values()):
            yield line, row


def _json_table(file: TextFile, lenient: bool) -> Table:
    """The file is gone through once for the columns, and again for the rows."""
    columns: dict[str, str] = {}
    first = None
    for line, row in _json_rows(file, columns, lenient):
        if isinstance(row, BadRow) and not lenient:
            raise row.error
        first = first or (line, row)
    if first and isinstance(first[1], BadRow) and not columns:  # No row can be read, and this says why.
        raise first[1].error
    return Table(str(file.path), first[0] if first else None, columns, _json_rows(file, {}, lenient))


def _json_rows(file: TextFile, columns: dict[str, str], lenient: bool) -> Iterator[Row]:
    """The rows, whose names are added to `columns` as they are met."""
    names: list[str] = []
    keys: list[str] = []
    for line, fields in objects_in(file, lenient):
        if isinstance(fields, BadRow):
            yield line, fields
            continue
        try:
            if list(fields) != names:
                for key, name in _by_key(file.path, line, fields).items():
                    columns.setdefault(key, name)
                names = list(fields)
                keys = [name_key(name) for name in names]
            _require_whole(file.path, line, fields.values(), nested=lenient)
        except InputError as error:
            yield line, BadRow(error)
            continue
        if _is_filled(fields.values()):
            yield line, fields if keys == names else dict(zip(keys, fields.values(), strict=True))


def _require_whole(source: object, line: int, cells: Iterable[Any], nested: bool) -> None:
    waiting = list(cells)
    while waiting:
        cell = waiting.pop()
        if isinstance(cell, str):
            whole_characters(source, line, cell)
        elif nested and isinstance(cell, list):
            waiting += cell
        elif nested and isinstance(cell, dict):
            waiting += [*cell, *cell.values()]


def _parquet_table(path: Location) -> Table:
    from loco_ray.io.parquet import parquet_shape, read_parquet

    names, cells = parquet_shape(path)
    if cells > MAX_PARQUET_CELLS:
        raise located(path, None, f"this table is over the limit of {MAX_PARQUET_CELLS:,} cells.")
    columns = _by_key(path, None, names)
    rows = enumerate(read_parquet(path, list(columns)), 1)
    return Table(str(path), None, columns, ((line, row) for line, row in rows if _is_filled(row.values())))


def _strictly(rows: Iterator[Row]) -> Iterator[Row]:
    for line, row in rows:
        if isinstance(row, BadRow):
            raise row.error
        yield line, row


def _is_filled(cells: Iterable[Any]) -> bool:
    return any(map(text_cell, cells))


def _keys(cells: list[Any]) -> list[str]:
    return [name_key(name) for name in map(text_cell, cells) if name]


def _by_key(source: object, line: int | None, names: Iterable[str]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for name in filter(None, map(str.strip, names)):
        if (key := name_key(name)) in columns:
            raise located(source, line, f"the column {name!r} appears twice.")
        columns[key] = whole_characters(source, line, name)
    return columns
