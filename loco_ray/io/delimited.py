"""CSV and TSV files, as rows of cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from loco_ray.errors import located
from loco_ray.io.files import write_text
from loco_ray.io.storage import Location
from loco_ray.io.text import read_saved_text

_LIKE_A_FORMULA = re.compile(r"'*(?![+-][\d.]+(?:[eE][+-]?\d+)?\Z)[=+\-@\t\r]")


def read_each_way(path: Location) -> list[Iterator[tuple[int, list[Any]]]]:
    """The rows under each separator, likeliest first. Only the header shows which is right."""
    text = read_saved_text(path)
    return [_rows(path, text, separator) for separator in ("\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|")]


def write_delimited(path: Location, rows: Iterable[Iterable[Any]]) -> None:
    text = io.StringIO()
    csv.writer(text, delimiter="\t" if path.suffix.lower() == ".tsv" else ",").writerows(
        map(_cell, row) for row in rows
    )
    write_text(path, text.getvalue())


def _rows(path: Location, text: str, separator: str) -> Iterator[tuple[int, list[Any]]]:
    # Unlike a StringIO, this makes no copy of the text for each separator that is tried.
    lines = (match[0] for match in re.finditer(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, [_unguarded(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise located(path, line, f"not valid CSV: {error}. Check this row's quotes.") from None


def _cell(value: Any) -> Any:
    """Keeps a spreadsheet from running text as a formula. Reading undoes it."""
    if isinstance(value, bool):
        return str(value).lower()
    return f"'{value}" if isinstance(value, str) and _LIKE_A_FORMULA.match(value) else value


def _unguarded(text: str) -> str:
    return text[1:] if text.startswith("'") and _LIKE_A_FORMULA.match(text) else text
