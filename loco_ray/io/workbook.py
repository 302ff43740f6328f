"""Excel's xlsx files, as rows of cells."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from typing import Any

from defusedxml.ElementTree import iterparse
from openpyxl import Workbook, load_workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, KNOWN_TYPES
from openpyxl.utils import coordinate_to_tuple, range_boundaries

from loco_ray.errors import InputError, located
from loco_ray.io.cells import flat_cell
from loco_ray.io.files import atomic, read_bytes
from loco_ray.io.storage import Location
from loco_ray.io.text import MB
from loco_ray.progress import warn

MAX_UNPACKED_BYTES = 512 * MB
MAX_CELLS = 20_000_000
_EXCEL_ROWS, _EXCEL_CHARACTERS = 1_048_576, 32_767


def read_sheets(path: Location) -> dict[str, Iterator[tuple[int, list[Any]]]]:
    """The visible sheets by title. A sheet is parsed only as far as its rows are taken."""
    data = io.BytesIO(read_bytes(path))
    with _as_input_error(path), warnings.catch_warnings(action="ignore"):  # They concern styles and the like.
        # zipfile never unpacks more of a member than this says.
        if sum(member.file_size for member in zipfile.ZipFile(data).infolist()) > MAX_UNPACKED_BYTES:
            raise located(path, None, f"this unpacks to over {MAX_UNPACKED_BYTES // MB} MB. Save the sheet as CSV.")
        book = load_workbook(data, read_only=True, data_only=True, keep_links=False)
        return {sheet.title: _rows(path, sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}


def write_sheet(path: Location, rows: Iterable[Iterable[Any]]) -> None:
    book = Workbook(write_only=True)
    with closing(book.create_sheet()) as sheet:
        for line, row in enumerate(rows, 1):
            if line > _EXCEL_ROWS:
                raise _unfit(path, f"over {_EXCEL_ROWS:,} rows")
            sheet.append([_cell(path, sheet, flat_cell(value)) for value in row])
    with atomic(path) as draft, draft.open("wb") as file:
        book.save(file)


def _cell(path: Location, sheet: Any, value: Any) -> Any:
    is_native = isinstance(value, KNOWN_TYPES) and not getattr(value, "tzinfo", None)
    if is_native and not isinstance(value, str | bytes):
        return value
    text = str(value)
    if len(text) > _EXCEL_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(text):
        raise _unfit(path, f"the text {text[:40]!r}")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"  # Or `=1+1` would be stored as a formula.
    return cell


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
                warn(f"{path}:{line}: the formula {formula} has no saved result, and is read as text.")
                cells[column] = formula
            for column in merged.get(line, ()):
                cells += [None] * (column + 1 - len(cells))
                cells[column] = above[column] if column < len(above) else None
            above = cells
            yield line, cells


def _shown(cell: Any) -> Any:
    value = cell.value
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
