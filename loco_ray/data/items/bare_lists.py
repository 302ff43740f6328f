"""Lists with no known header: a text file with an entry on each line, or a table of one column."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from loco_ray.config.data import columns_flag
from loco_ray.errors import InputError, located
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.rows import Row
from loco_ray.io.storage import Location
from loco_ray.io.tables import NAMED_COLUMNS, Fits, Table, read_table
from loco_ray.io.text import NOT_TEXT, TextFile
from loco_ray.progress import say

_COLUMN = "item"
_LINES_EXAMINED = 30
_LONGEST_NAME = 4
_SHORT_HEADING = re.compile(r"\w+([ -]\w+)?")
_HEADING = re.compile(r"#+ .*|[\w ]{1,30}:|names|items|subjects|texts", re.IGNORECASE)
_MARKS = tuple(map(re.compile, (r"\s*(?:[-*•]|\d+[.)]) +(.+)", r"(.+),\s*", r'\s*"([^"]+)"\s*')))
"""A bullet or a number, a comma at the end, and quotes."""


def read_table_or_list(path: Location, fits: Fits, lenient: bool) -> tuple[Table, bool]:
    """The table, and whether it is a bare list, whose one column has no name that says what it holds."""
    suffix = path.suffix.lower()
    if suffix == ".txt" and _is_list(file := TextFile(path), fits):
        return Table(str(path), None, {_COLUMN: _COLUMN}, _entries(file)), True
    table = read_table(path, fits, lenient)
    if len(table.columns) != 1:
        return table, False
    if suffix in NAMED_COLUMNS or table.index_key:
        return table, not fits(table.columns)
    if not fits(table.columns):
        return _under_unknown_heading(table), True
    if table.line != 1 and _has_rows_above(path, table):  # A list with no heading may hold a word such as "item".
        raise _unsure_heading(table)
    return table, False


def is_long(entry: str) -> bool:
    """Whether it has too many words for a name."""
    return len(entry.split()) > _LONGEST_NAME


def _under_unknown_heading(table: Table) -> Table:
    """The table, if its first row is a word or two above longer texts. Anything else may be an item itself."""
    ((key, heading),) = table.columns.items()
    first = list(islice(table.rows, _LINES_EXAMINED))
    long_entries = sum(is_long(text_cell(cells.get(key))) for _, cells in first)
    if not (_SHORT_HEADING.fullmatch(heading) and long_entries > len(first) / 2):
        raise _unsure_heading(table)
    return table._replace(rows=chain(first, table.rows))


def _has_rows_above(path: Location, table: Table) -> bool:
    return read_table(path, lambda keys: True, lenient=True).line != table.line


def _unsure_heading(table: Table) -> InputError:
    (heading,) = table.columns.values()
    return located(
        table.source,
        table.line,
        f"{heading[:60]!r} may be the column's heading, or an item. For a heading of names, use "
        f"{columns_flag(f'subject={heading[:60]}')}, and of texts, text= in its place. If the list has no heading, "
        "put the word 'name' or 'text' in a new first row.",
    )


def _is_list(file: TextFile, fits: Fits) -> bool:
    """Whether a .txt file is a list. It is a table if it opens with a header, or if its lines have cells."""
    lines = [cells[_COLUMN].strip() for _, cells in islice(_lines(file), _LINES_EXAMINED)]
    if not lines or any("\t" in line for line in lines) or fits([name_key(lines[0].strip('"'))]):
        return False
    for separator in ",;|":
        rows = [[name_key(cell.strip('" ')) for cell in line.split(separator)] for line in lines]
        widths = {len(row) for row in rows}
        if any(len(row) > 1 and fits(row) for row in rows):
            return False
        if len(rows) > 2 and len(widths) == 1 and widths != {1} and all(row[-1] for row in rows):
            raise located(
                file.path,
                None,
                f"every line has a {separator!r}, so this may be a table or a list. For a table, head a column 'name' "
                "or 'text', or use --columns. For a list, put each line in quotes, under a first line 'name'.",
            )
    return True


def _entries(file: TextFile) -> Iterator[Row]:
    """The lines, without a heading, and without the marks of a list where each of the first lines has them."""
    lines = _lines(file)
    opening = list(islice(lines, _LINES_EXAMINED))
    is_heading = [bool(_HEADING.fullmatch(cells[_COLUMN].strip())) for _, cells in opening]
    if is_heading[1:] and is_heading[0] and not any(is_heading[1:]):
        number, cells = opening.pop(0)
        say(f"{file.path}:{number}: {cells[_COLUMN].strip()!r} is taken for a heading, and is left out.")
    marks: list[re.Pattern[str]] = []
    for mark in _MARKS:
        unmarked = sum(not mark.fullmatch(_unmarked(cells[_COLUMN], marks)) for _, cells in opening)
        if len(opening) > 1 and unmarked <= (len(opening) > 2):  # The last line may lack its comma.
            marks.append(mark)
    for number, cells in chain(opening, lines):
        yield number, {_COLUMN: _unmarked(cells[_COLUMN], marks)}


def _unmarked(line: str, marks: list[re.Pattern[str]]) -> str:
    for mark in marks:
        if found := mark.fullmatch(line):
            line = found[1]
    return line


def _lines(file: TextFile) -> Iterator[Row]:
    with file.open() as lines:
        for number, line in enumerate(lines, 1):
            if "\0" in line:
                raise located(file.path, number, NOT_TEXT)
            if line.strip():
                yield number, {_COLUMN: line.rstrip("\n")}
