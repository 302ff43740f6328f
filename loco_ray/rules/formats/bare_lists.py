"""Lists with no known header: a text file with an entry on each line, or a table of one column."""

from collections.abc import Iterator
from itertools import islice

from loco_ray.errors import located
from loco_ray.io.cells import name_key
from loco_ray.io.rows import Row
from loco_ray.io.storage import Location
from loco_ray.io.tables import NAMED_COLUMNS, Fits, Table, read_table
from loco_ray.io.text import NOT_TEXT, TextFile
from loco_ray.progress import warn

_COLUMN = "item"
_LINES_EXAMINED = 30


def read_table_or_list(path: Location, fits: Fits, lenient: bool) -> tuple[Table, bool]:
    """The table, and whether it is a bare list, whose one column has no name that says what it holds."""
    suffix = path.suffix.lower()
    if suffix == ".txt" and _is_list(file := TextFile(path), fits):
        return Table(str(path), None, {_COLUMN: _COLUMN}, _lines(file)), True
    table = read_table(path, fits, lenient)
    if len(table.columns) != 1:
        return table, False
    is_bare = not fits(table.columns)
    # A list with no heading may also hold a word such as "item" further down.
    if suffix not in NAMED_COLUMNS and (is_bare or table.line != 1):
        (heading,) = table.columns.values()
        warn(
            f"{table.source}:{table.line}: {heading!r} is taken for the column's heading, and the items start below "
            "it. If it is an item itself, put the word 'name' or 'text' in a new first row."
        )
    return table, is_bare


def _is_list(file: TextFile, fits: Fits) -> bool:
    """False for a table that is saved as .txt: it opens with a header, or its lines have cells."""
    lines = [cells[_COLUMN].strip() for _, cells in islice(_lines(file), _LINES_EXAMINED)]
    if not lines or any("\t" in line for line in lines) or fits([name_key(lines[0].strip('"'))]):
        return False
    for separator in ",;|":
        rows = [[name_key(cell.strip('" ')) for cell in line.split(separator)] for line in lines]
        widths = {len(row) for row in rows}
        if any(len(row) > 1 and fits(row) for row in rows) or (len(rows) > 2 and len(widths) == 1 and widths != {1}):
            return False
    return True


def _lines(file: TextFile) -> Iterator[Row]:
    with file.open() as lines:
        for number, line in enumerate(lines, 1):
            if "\0" in line:
                raise located(file.path, number, NOT_TEXT)
            if line.strip():
                yield number, {_COLUMN: line.rstrip("\n")}
