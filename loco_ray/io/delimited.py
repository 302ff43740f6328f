"""CSV and TSV files, as rows of cells."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from typing import Any

from loco_ray.errors import InputError, located
from loco_ray.io.cells import flat_cell
from loco_ray.io.files import atomic
from loco_ray.io.rows import Cells
from loco_ray.io.storage import Location
from loco_ray.io.text import NOT_TEXT, TextFile
from loco_ray.progress import warn

MAX_CELL_CHARACTERS = 10_000_000

_LIKE_A_FORMULA = re.compile(r"'*(?![+-][\d.]+(?:[eE][+-]?\d+)?\Z)[=+\-@\t\r]")
_NO_SEPARATOR = "\0"


def read_each_way(source: TextFile) -> list[Cells]:
    """The rows under each separator, likeliest first. Only the header shows which is right."""
    separators = "\t,;|" if source.path.suffix.lower() == ".tsv" else ",;\t|"
    return [_rows(source, separator) for separator in separators]


def read_one_column(source: TextFile, header_line: int) -> Cells:
    """The rows below the header, unsplit: with one column, a comma or semicolon can only be part of the cell."""
    return dropwhile(lambda row: row[0] <= header_line, _rows(source, _NO_SEPARATOR))


def has_only_named_columns(path: Location, count: int) -> bool:
    """Whether the very first row is a header of so many cells, with no title above it and no cell left empty."""
    firsts = (next(reading, (0, []))[1] for reading in read_each_way(TextFile(path)))
    return any(isinstance(cells, list) and len(cells) == count and all(map(str.strip, cells)) for cells in firsts)


def write_delimited(path: Location, rows: Iterable[Iterable[Any]]) -> None:
    with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
        writer.writerows(map(_cell, row) for row in rows)


def _rows(source: TextFile, separator: str) -> Cells:
    """After a fault, reading starts again on the row's second line, since an open quote takes in the rows below."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))  # The setting is the whole process's.
    taken: list[str] = []
    given_back: deque[str] = deque()
    line = 1
    warned = False

    def lines() -> Iterator[str]:
        while text := given_back.popleft() if given_back else file.readline():
            taken.append(text)
            if "\0" in text:
                raise located(source.path, line, NOT_TEXT)
            yield text

    with source.open(newline="") as file:
        while True:
            try:
                for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True):
                    if len(taken) > 1 and not warned and _look_like_rows(taken, separator, len(cells)):
                        warn(f"{source.path}:{line}: quotes make one row of {len(taken)} lines that look like rows.")
                        warned = True
                    if f"{separator} " in (record := "".join(taken)) or record[0] == " ":
                        cells = _with_leading_spaces(cells, record)
                    yield line, [_unguarded(cell) if cell[:1] == "'" else cell for cell in cells]
                    line += len(taken)
                    taken.clear()
                return
            except csv.Error as error:
                is_long = "field limit" in str(error)
                cause = (
                    f"a cell is over the limit of {MAX_CELL_CHARACTERS:,} characters"
                    if is_long
                    else f"not valid CSV: {error}"
                )
                yield line, located(source.path, line, f"{cause}. Check this row's quotes.")
            except InputError as error:
                yield line, error
            given_back.extendleft(reversed(taken[1:]))
            taken.clear()
            line += 1


def _with_leading_spaces(cells: list[str], record: str) -> list[str]:
    """The reader skips them so as to see a quote after `, `. Where no quote follows, they are part of the cell."""
    exact, start = [], 0
    for cell in cells:
        end = start
        while record[end : end + 1] == " ":
            end += 1
        is_quoted = record[end : end + 1] == '"'
        exact.append(cell if is_quoted else record[start:end] + cell)
        start = end + len(cell) + 1 + (cell.count('"') + 2 if is_quoted else 0)
    return exact


def _look_like_rows(lines: list[str], separator: str, width: int) -> bool:
    """A second stray quote can close the first, which leaves valid CSV."""
    return width > 1 and all(text.count(separator) == width - 1 for text in lines)


def _cell(value: Any) -> Any:
    """Keeps a spreadsheet from running text as a formula. Reading undoes it."""
    if value is None or type(value) is float or (type(value) is str and value[:1].isalnum()):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    value = flat_cell(value)
    return f"'{value}" if isinstance(value, str) and _LIKE_A_FORMULA.match(value) else value


def _unguarded(text: str) -> str:
    return text[1:] if _LIKE_A_FORMULA.match(text) else text
