"""A whole table as columns, from a file of any format or from a DataFrame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from loco_ray.errors import InputError, located
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.coded import Coded
from loco_ray.io.names import INDEX, column_keys, guard_of
from loco_ray.io.rows import Fits, Table
from loco_ray.io.storage import Location
from loco_ray.io.tables import read_table

_WORTH_ARROW_BYTES = 2**18
_READ_BY_ARROW = (".csv", ".tsv", ".parquet")


class Column(Protocol):
    def coded(self) -> Coded:
        """The cells as they are."""

    def numbers(self) -> np.ndarray | None:
        """Floats, with NaN for an empty cell. None unless every cell is plainly one of those."""


@dataclass
class Columns:
    header: Table
    """Its rows are not to be read."""
    by_key: dict[str, Column]
    size: int
    line_of: Callable[[int], int]
    _texts: dict[str, Coded] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if guard := guard_of(self.header.source, self.header.line, self.header.columns):
            self.by_key = guard(self.by_key)

    def cells(self, key: str) -> Coded:
        return self.by_key[key].coded() if key in self.by_key else Coded.constant(None, self.size)

    def text(self, key: str) -> Coded:
        if key not in self._texts:
            self._texts[key] = self.cells(key).map(text_cell)
        return self._texts[key]

    def parsed(self, key: str, parse: Callable[[int | None, Any], Any], dtype: type) -> np.ndarray:
        """`parse(line, cell)` for each row. Lines are slow to find, so it gets one only for a cell that it refuses."""
        cells = self.cells(key)
        results = []
        for code, cell in enumerate(cells.values):
            try:
                results.append(parse(None, cell))
            except InputError:
                parse(self.line_of(int((cells.codes == code).argmax())), cell)
                raise
        return np.array(results, dtype)[cells.codes]

    def error(self, row: int, cause: str) -> InputError:
        return located(self.header.source, self.line_of(row), cause)


def read_columns(path: Location, fits: Fits) -> Columns:
    """The table that `read_table` finds. It has no columns if its header does not fit."""
    if (frame := getattr(path, "frame", None)) is not None and (columns := _of_frame(str(path), frame, fits)):
        return columns
    table = read_table(path, fits)
    if not table.fits(fits):
        return Columns(table, {}, 0, int)
    return _by_arrow(path, table, fits) or columns_of_rows(table)


class _Cells:
    def __init__(self, cells: Sequence[Any]) -> None:
        self._cells = cells

    def coded(self) -> Coded:
        if set(map(type, self._cells)) <= {str, type(None)}:
            return Coded.of(self._cells)
        return Coded(list(self._cells), np.arange(len(self._cells)))  # As keys, 1, 1.0 and True would be one value.

    def numbers(self) -> np.ndarray | None:
        return np.array(self._cells, float) if set(map(type, self._cells)) <= {float, int, type(None)} else None


class _Series:
    def __init__(self, series: Any) -> None:
        self._series = series

    def coded(self) -> Coded:
        import pandas as pd

        series = self._series.convert_dtypes() if self._series.dtype.kind == "f" else self._series
        if series.dtype == object and pd.api.types.infer_dtype(series) != "string":
            return _Cells(series.where(series.notna(), None).tolist()).coded()
        codes, values = pd.factorize(series, use_na_sentinel=False)
        return Coded([None if pd.isna(value) else value for value in values.tolist()], codes)

    def numbers(self) -> np.ndarray | None:
        return self._series.to_numpy(float, na_value=np.nan) if self._series.dtype.kind in "fiu" else None


def _of_frame(source: str, frame: Any, fits: Fits) -> Columns | None:
    """The frame's columns, or None if it must be read by rows. Its index is one only if the header needs it."""
    names = [str(name).strip() for name in frame.columns]
    keys = column_keys(names)
    header = Table(source, None, dict(zip(keys, names, strict=True)), iter([]))
    by_key: dict[str, Column] = {key: _Series(frame.iloc[:, place]) for place, key in enumerate(keys)}
    if not fits(keys):
        header, by_key[INDEX] = header._replace(index_key=INDEX), _Series(frame.index.to_series())
    if keys != list(map(name_key, names)) or len(header.columns) < len(keys) or not header.fits(fits):
        return None
    return _without_blank_rows(Columns(header, by_key, len(frame), lambda row: row + 1))


def _by_arrow(path: Location, table: Table, fits: Fits) -> Columns | None:
    if not (isinstance(path, Path) and path.suffix.lower() in _READ_BY_ARROW and table.line in (None, 1)):
        return None
    if path.stat().st_size < _WORTH_ARROW_BYTES:
        return None
    from loco_ray.io.arrow_columns import read_arrow_columns

    if not (read := read_arrow_columns(path, list(table.all_columns.values()))):
        return None

    @cache
    def lines() -> list[int]:
        return [line for line, _ in read_table(path, fits).rows]

    by_key: dict[str, Column] = dict(zip(table.all_columns, read, strict=True))
    by_key |= {INDEX: by_key[table.index_key]} if table.index_key else {}
    return _without_blank_rows(Columns(table, by_key, len(read[0]), lambda row: lines()[row]))


def _without_blank_rows(columns: Columns) -> Columns | None:
    """The columns, or None if a row is blank: the row reader skips those."""
    blank = np.ones(columns.size, bool)
    for key in columns.header.columns:
        if key != columns.header.index_key and blank.any():
            numbers = columns.by_key[key].numbers()
            blank &= ~columns.text(key).apply(bool) if numbers is None else np.isnan(numbers)
    return None if blank.any() else columns


def columns_of_rows(table: Table) -> Columns:
    lines: list[int] = []
    cells: dict[str, list[Any]] = {key: [] for key in (*table.columns, *[INDEX] * bool(table.index_key))}
    for line, row in table.rows:
        lines.append(line)
        for key, column in cells.items():
            column.append(row.get(key))
    return Columns(table, {key: _Cells(column) for key, column in cells.items()}, len(lines), lines.__getitem__)
