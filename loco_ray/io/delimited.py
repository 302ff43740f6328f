"""CSV and TSV files, as rows of cells."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import dropwhile
from typing import Any

from loco_ray.errors import InputError, located
from loco_ray.io import quotes
from loco_ray.io.cells import flat_cell
from loco_ray.io.files import atomic
from loco_ray.io.rows import Cells, UnclearRows
from loco_ray.io.storage import Location
from loco_ray.io.text import NOT_TEXT, TextFile

MAX_CELL_CHARACTERS = 10_000_000

_NEEDS_QUOTES = re.compile(r'["\r\n]')
_LIKE_A_FORMULA = re.compile(r"'*(?![+-][\d.]+(?:[eE][+-]?\d+)?\Z)[=+\-@\t\r]")
_NO_SEPARATOR = "\0"
_CODE_FENCE = re.compile(r"```\w*\s*")  # Around a table that was copied from a chat.
_INNER_BREAK = re.compile(r"[\r\n][^\r\n]")
_JOINED_ROWS = (
    "a quote here and a later one join lines that look like rows. If they are rows, put each cell that has a quote in "
    'quotes, and double its own: "12"" gull". If they are one text, quote the names in the header.'
)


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


def as_written(value: Any, separator: str) -> str:
    """A cell as `write_delimited` writes it."""
    text = "" if value is None else str(_cell(value))
    return '"' + text.replace('"', '""') + '"' if separator in text or _NEEDS_QUOTES.search(text) else text


def _rows(source: TextFile, separator: str) -> Cells:
    is_quoted_throughout = cache(lambda: quotes.starts_with_quotes(source, separator))

    @cache
    def has_long_texts() -> bool:
        sound = ((cells, record) for _, cells, record in _records(source, separator) if isinstance(cells, list))
        return quotes.has_texts_of_several_lines(sound, separator)

    def joins_rows(cells: list[str], record: str) -> bool:
        if is_quoted_throughout():
            return False
        if quotes.is_plainly_rows(cells, record, separator):
            return True
        return quotes.may_be_rows(cells, record, separator) and not has_long_texts()

    for line, cells, record in _records(source, separator):
        if isinstance(cells, InputError):
            yield line, cells
        elif '"' in record and _INNER_BREAK.search(record) and joins_rows(cells, record):
            yield line, UnclearRows(f"{source.path}:{line}: {_JOINED_ROWS}")
        elif not (record[0] == "`" and _CODE_FENCE.fullmatch(record)):
            if f"{separator} " in record or record[0] == " ":
                cells = _with_leading_spaces(cells, record)
            yield line, list(map(_unguarded, cells)) if "'" in record else cells


def _records(source: TextFile, separator: str) -> Iterator[tuple[int, list[str] | InputError, str]]:
    """Each row's line, its cells and its text in the file.

    After a fault, reading starts again on the row's second line, since an open quote takes in the rows below.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))  # The setting is the whole process's.
    is_unquoted = separator == "\t" and quotes.is_unquoted_tsv(source)
    taken: list[str] = []
    given_back: deque[str] = deque()
    line = 1

    def lines() -> Iterator[str]:
        while text := given_back.popleft() if given_back else file.readline():
            taken.append(_quoted(text) if is_unquoted else text)
            if "\0" in text:
                raise located(source.path, line, NOT_TEXT)
            yield taken[-1]

    with source.open(newline="") as file:
        while True:
            try:
                for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True, strict=True):
                    yield line, cells, "".join(taken)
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
                yield line, located(source.path, line, f"{cause}. Check this row's quotes."), ""
            except InputError as error:
                yield line, error, ""
            given_back.extendleft(reversed(taken[1:]))
            taken.clear()
            line += 1


def _quoted(line: str) -> str:
    """A line of unquoted TSV, as a writer would have quoted it."""
    cells = line.rstrip("\r\n").split("\t")
    return "\t".join('"' + cell.replace('"', '""') + '"' if '"' in cell else cell for cell in cells) + "\n"


def _with_leading_spaces(cells: list[str], record: str) -> list[str]:
    """The cells with their leading spaces, which the reader skips so as to see a quote after `, `."""
    exact, start = [], 0
    for cell in cells:
        end = start
        while record[end : end + 1] == " ":
            end += 1
        is_quoted = record[end : end + 1] == '"'
        exact.append(cell if is_quoted else record[start:end] + cell)
        start = end + len(cell) + 1 + (cell.count('"') + 2 if is_quoted else 0)
    return exact


def _cell(value: Any) -> Any:
    """The value to write. Text that a spreadsheet would run as a formula gains an apostrophe."""
    if value is None or type(value) is float or (type(value) is str and value[:1].isalnum()):
        return value
    if isinstance(value, bool):
        return str(value).lower()
    value = flat_cell(value)
    return f"'{value}" if isinstance(value, str) and _LIKE_A_FORMULA.match(value) else value


def _unguarded(text: str) -> str:
    return text[1:] if text[:1] == "'" and _LIKE_A_FORMULA.match(text) else text
