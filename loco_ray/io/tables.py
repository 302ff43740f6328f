"""Tables in CSV, TSV, JSON Lines, Parquet and xlsx files. Each row is read with the line that it came from."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

from loco_ray.errors import located
from loco_ray.io.cells import text_cell
from loco_ray.io.delimited import read_each_way, read_one_column, write_delimited
from loco_ray.io.files import require_place
from loco_ray.io.headers import find_header, table_under
from loco_ray.io.jsontable import json_table, write_objects
from loco_ray.io.rows import BadRow, Fits, Row, Table
from loco_ray.io.storage import Location
from loco_ray.io.text import MAX_TABLE_BYTES, MB, TextFile, require_size
from loco_ray.progress import say

WORKBOOKS = (".xlsx", ".xlsm")
OTHER_SPREADSHEETS = (".xls", ".xlsb", ".ods", ".numbers")

JSON_TABLES = (".jsonl", ".ndjson", ".json")
NAMED_COLUMNS = (*JSON_TABLES, ".parquet")
"""The formats in which a column's name cannot be mistaken for a row."""
_WRITTEN = (".csv", ".tsv", ".txt", *JSON_TABLES, ".parquet", ".xlsx")


def read_rows(path: Location, required: Sequence[str] = ()) -> Iterator[Row]:
    table = read_table(path, set(required).issubset)
    table.require(required)
    return table.rows


def read_table(path: Location, fits: Fits, lenient: bool = False) -> Table:
    """The table whose header fits. Failing that, the likeliest, so that the caller can say what it lacks.

    If `lenient`, a row that cannot be read comes as a `BadRow`, and reading goes on. A file of one column
    then needs no quotes around its commas.
    """
    tables = read_tables(path, fits, lenient)
    fitting = [table for table in tables if table.fits(fits)]
    return _only_sheet(fitting) if fitting else tables[0]


def _only_sheet(fitting: list[Table]) -> Table:
    """The one to read, of the sheets whose header fits. It is an error if another may hold more of the same table."""
    if len(fitting) == 1:
        return fitting[0]
    held = [(table, list(table.rows)) for table in fitting]
    (first, rows), *others = [each for each in held if each[1]] or held[:1]
    for other, other_rows in others:
        if _texts(other_rows) == _texts(rows):
            continue
        shared = other.columns.keys() & first.columns.keys()
        if len(other.columns) >= len(first.columns) or len(shared) > len(other.columns) / 2:
            cause = f"this sheet and {first.source} could each be the table. Join them, or hide the one to leave out."
            raise located(other.source, other.line, cause)
        say(f"{first.source} is read. {other.source} has other columns, and is left out.")
    return first._replace(rows=iter(rows))


def _texts(rows: list[Row]) -> list[dict[str, str]]:
    return [{key: text_cell(cell) for key, cell in row.items()} for _, row in rows]


def read_tables(path: Location, fits: Fits, lenient: bool = False) -> list[Table]:
    """A table for each visible sheet of a workbook. Any other file holds one."""
    suffix = path.suffix.lower()
    if suffix in OTHER_SPREADSHEETS:
        raise located(path, None, f"{suffix} files are not read. Save it as .xlsx or CSV.")
    if suffix in JSON_TABLES:
        return [json_table(TextFile(path), lenient)]
    if suffix == ".parquet":
        from loco_ray.io.parquet import parquet_table

        return [parquet_table(path)]
    if suffix in WORKBOOKS:
        from loco_ray.io.workbook import read_sheets

        sheets = read_sheets(path) or {"": iter([])}
        tables = [
            table_under(
                find_header([cells], fits), f"{path}[{title}]" if len(sheets) > 1 else str(path), separated=False
            )
            for title, cells in sheets.items()
        ]
    else:
        header = find_header(read_each_way(file := TextFile(path)), fits)
        if lenient and header and len(header.cells) == 1:
            header = header._replace(below=read_one_column(file, header.line))
        tables = [table_under(header, str(path), separated=True)]
    return tables if lenient else [table._replace(rows=_strictly(table.rows)) for table in tables]


def require_holdable(path: Location) -> None:
    """Refuses a table that is too large to be held in memory whole."""
    require_size(path, MAX_TABLE_BYTES)
    if path.suffix.lower() == ".parquet":
        from loco_ray.io.parquet import parquet_table, unpacks_to_more_than

        parquet_table(path)  # Its cells are counted sooner than its bytes.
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
    elif suffix in JSON_TABLES:
        write_objects(path, (dict(zip(columns, row, strict=True)) for row in cells))
    elif suffix == ".xlsx":
        from loco_ray.io.workbook import write_sheet

        write_sheet(path, chain([columns], cells))
    else:
        write_delimited(path, chain([columns], cells))


def _strictly(rows: Iterator[Row]) -> Iterator[Row]:
    for line, row in rows:
        if isinstance(row, BadRow):
            raise row.error
        yield line, row
