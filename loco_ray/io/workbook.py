"""Excel's xlsx files, as rows of cells."""

import io
import math
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import date, datetime, time
from decimal import Decimal
from numbers import Integral
from typing import Any, cast

from defusedxml.ElementTree import iterparse
from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import KNOWN_TYPES
from openpyxl.cell.text import Text
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import coordinate_to_tuple, range_boundaries
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from loco_ray.errors import InputError, located
from loco_ray.io.cells import flat_cell
from loco_ray.io.files import atomic, read_bytes
from loco_ray.io.rows import Uncalculated
from loco_ray.io.storage import Location
from loco_ray.io.text import MB

MAX_UNPACKED_BYTES = 512 * MB
MAX_CELLS = 20_000_000
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CHARACTERS, _EXCEL_DIGITS = 1_048_576, 16_384, 32_767, 15

_NEEDS_ESCAPE = re.compile(r"_(?=x[0-9A-Fa-f]{4})|[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Only what a writer has cause to escape: pandas saves the text `_x0041_` bare.
_ESCAPED = re.compile(r"_x((?i:00[01][0-9A-F]|005F|FFF[EF]))_")
# pandas also saves a text such as `=) thanks` as a formula. That has no function, no reference and no sum.
_CALCULATION = re.compile(r"^=[\d\s.()]*$|^=[\d\s.()]+[-+*/^]|[A-Za-z]\(|\b[A-Z]{1,3}\$?\d+\b|^=(\"|\w+$)")


def read_sheets(path: Location) -> dict[str, Iterator[tuple[int, list[Any]]]]:
    """The visible sheets by title. A sheet is parsed only as far as its rows are taken."""
    data = io.BytesIO(read_bytes(path))
    with _as_input_error(path), warnings.catch_warnings(action="ignore"):  # They concern styles and the like.
        # zipfile never unpacks more of a member than this says.
        if sum(member.file_size for member in zipfile.ZipFile(data).infolist()) > MAX_UNPACKED_BYTES:
            raise located(path, None, f"this unpacks to over {MAX_UNPACKED_BYTES // MB} MB. Save the sheet as CSV.")
        reader = _Reader(data, read_only=True, data_only=True, keep_links=False)
        reader.read()
        return {sheet.title: _rows(path, sheet) for sheet in reader.wb.worksheets if sheet.sheet_state == "visible"}


class _Reader(ExcelReader):
    def read_strings(self) -> None:
        """openpyxl's own deletes every `x005F_`, after which an escape cannot be told from text."""
        if part := self.package.find(SHARED_STRINGS):
            with self.archive.open(part.PartName[1:]) as source:
                for _, node in iterparse(source):
                    if node.tag == f"{{{SHEET_MAIN_NS}}}si":
                        self.shared_strings.append(cast(Text, Text.from_tree(node)).content)
                        node.clear()


def write_sheet(path: Location, rows: Iterable[Sequence[Any]]) -> None:
    """Writes a workbook of one sheet. What Excel would round is written as text, and what it would cut is refused."""
    book = Workbook(write_only=True)
    with closing(book.create_sheet()) as sheet:
        for line, row in enumerate(rows, 1):
            if line > _EXCEL_ROWS or len(row) > _EXCEL_COLUMNS:
                raise _unfit(path, f"over {_EXCEL_ROWS:,} rows or {_EXCEL_COLUMNS:,} columns")
            sheet.append([_cell(path, sheet, flat_cell(value)) for value in row])
    book.save(saved := io.BytesIO())
    with atomic(path) as draft, zipfile.ZipFile(saved) as parts, zipfile.ZipFile(draft, "w") as archive:
        for part in parts.infolist():  # Whoever parses XML takes a bare carriage return for a line feed.
            is_sheet = part.filename.startswith("xl/worksheets/")
            archive.writestr(part, parts.read(part).replace(b"\r", b"&#13;") if is_sheet else parts.read(part))


def _cell(path: Location, sheet: Any, value: Any) -> Any:
    if isinstance(value, float) and math.isfinite(value):
        cell = WriteOnlyCell(sheet, repr(float(value)))
        cell.data_type = "n"  # Given the number, openpyxl would drop its last digit.
        return cell
    if _is_held_exactly(value):
        return value
    text = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
    if len(text.encode("utf-16-le")) > 2 * _EXCEL_CHARACTERS:
        raise _unfit(path, f"over {_EXCEL_CHARACTERS:,} characters in a cell, as in {text[:40]!r}")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # Or `=1+1` would be stored as a formula.
    return cell


def _is_held_exactly(value: Any) -> bool:
    if isinstance(value, float):
        return math.isnan(value)  # It stands for a gap, and is written as one.
    if isinstance(value, Integral | Decimal):
        return sum(map(str.isdigit, str(value))) <= _EXCEL_DIGITS
    if isinstance(value, date | time):
        is_too_fine = getattr(value, "microsecond", 0) % 1000
        return not (getattr(value, "tzinfo", None) or is_too_fine or getattr(value, "year", 1900) < 1900)
    return isinstance(value, KNOWN_TYPES) and not isinstance(value, str | bytes)


def _unfit(path: Location, what: str) -> InputError:
    return located(path, None, f"a workbook cannot hold {what}. Write .csv or .parquet.")


@contextmanager
def _as_input_error(path: Location) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # A damaged archive fails in openpyxl with an error of any kind.
        raise located(path, None, f"not a readable xlsx workbook, or one with a password: {error}.") from None


def _rows(path: Location, sheet: Any) -> Iterator[tuple[int, list[Any]]]:
    with _as_input_error(path):
        merged, formulas = _merges_and_bare_formulas(sheet)
        sheet.reset_dimensions()  # Some programs record them wrongly, which would cut the table short.
        above: list[Any] = []
        total = 0
        for line, row in enumerate(sheet.iter_rows(), 1):
            if (total := total + len(row)) > MAX_CELLS or line > _EXCEL_ROWS:
                raise located(path, line, f"the sheet {sheet.title!r} spans too many cells. Save it as CSV.")
            cells = [_shown(cell) for cell in row]
            for column, formula in formulas.get(line, {}).items():
                cells[column] = Uncalculated(formula) if _CALCULATION.search(formula) else formula
            for column in merged.get(line, ()):
                cells += [None] * (column + 1 - len(cells))
                cells[column] = above[column] if column < len(above) else None
            above = cells
            yield line, cells


def _shown(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str):
        return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value) if "_x" in value else value
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return value.date() if isinstance(value, datetime) and value.time() == time() else value


def _merges_and_bare_formulas(sheet: Any) -> tuple[dict[int, list[int]], dict[int, dict[int, str]]]:
    """By row: the columns merged with the cell above, and formulas that were never calculated.

    Streaming, openpyxl gives both as empty cells: a class would lose its parent, and a fact its value.
    """
    with sheet._get_source() as source:
        xml = source.read()
    merged: dict[int, list[int]] = {}
    formulas: dict[int, dict[int, str]] = {}
    if not re.search(rb"[<:](?:mergeCell|f)[ >]", xml):
        return merged, formulas
    total = 0
    for _, element in iterparse(io.BytesIO(xml)):
        tag = element.tag.rpartition("}")[2]
        if tag == "mergeCell":
            column, top, _, bottom = (bound or 1 for bound in range_boundaries(element.get("ref")))
            if (total := total + bottom - top) > MAX_CELLS:
                raise ValueError("too many merged cells")
            for row in range(top + 1, bottom + 1):
                merged.setdefault(row, []).append(column - 1)
        elif tag == "c" and (formula := element.find("{*}f")) is not None:
            if element.get("r") and element.get("t") != "str" and not element.findtext("{*}v"):
                row, column = coordinate_to_tuple(element.get("r"))
                formulas.setdefault(row, {})[column - 1] = f"={formula.text or ''}"
        elif tag == "row":
            element.clear()
    return merged, formulas
