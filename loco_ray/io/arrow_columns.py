"""Large CSV and Parquet files as columns, by Arrow. Files that need mending are left to the row reader."""

import re
from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv, parquet

from loco_ray.io.coded import Coded
from loco_ray.io.delimited import as_written
from loco_ray.io.files import atomic
from loco_ray.io.storage import Location
from loco_ray.io.text import MB

_WELL_QUOTED = rb'(?:[^"\0]*+(?:(?<![^%b\n])"(?:[^"\0\r\n]++|"")*+"(?![^%b\r\n]))?)*+'
_ROWS_AT_ONCE = 65_536
_PLAIN_NUMBER = r"^([0-9]{1,20}(\.[0-9]{1,40})?(e[+-]?[0-9]{1,3})?)?$"


class ArrowColumn:
    def __init__(self, column: Any) -> None:
        self._column = column.dictionary_decode() if pa.types.is_dictionary(column.type) else column

    def __len__(self) -> int:
        return len(self._column)

    def coded(self) -> Coded:
        if pa.types.is_nested(self._column.type):
            return Coded(self._column.to_pylist(), np.arange(len(self._column)))
        encoded = self._column.dictionary_encode(null_encoding="encode")
        # Through DLPack, since `to_numpy` would import pandas, which takes longer than the reading.
        return Coded(encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices))

    def numbers(self) -> np.ndarray | None:
        column = self._column
        if not pa.types.is_floating(column.type):
            if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
                return None
            if not pc.all(pc.match_substring_regex(column, _PLAIN_NUMBER)).as_py():
                return None
            column = pc.replace_substring_regex(column, "^$", "nan")
        column = column.cast(pa.float64())
        return np.from_dlpack(column.fill_null(np.nan) if column.null_count else column)


def read_arrow_columns(path: Path, names: list[str]) -> list[ArrowColumn] | None:
    """A column for each name of the header, or None where the row reader might find anything else."""
    try:
        table = parquet.ParquetFile(path).read() if path.suffix.lower() == ".parquet" else _read_csv(path, names)
    except (OSError, UnicodeDecodeError, pa.ArrowException):
        return None
    if table is None or table.num_columns != len(names):
        return None
    return [ArrowColumn(column.combine_chunks()) for column in table.columns]


def write_delimited_columns(path: Location, columns: Mapping[str, Coded | np.ndarray]) -> None:
    """As `write_delimited`, with each distinct cell spelt once. An array holds floats, with NaN for an empty cell."""
    separator = "\t" if path.suffix.lower() == ".tsv" else ","

    def spelt(values: Iterable[Any]) -> list[str]:
        return [value if type(value) is str and value.isalnum() else as_written(value, separator) for value in values]

    def strings(texts: list[str]) -> Any:  # From buffers, since `pa.array` would import pandas.
        encoded = list(map(str.encode, texts))
        ends = np.fromiter(chain([0], map(len, encoded)), np.int64).cumsum()
        return pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(ends), pa.py_buffer(b"".join(encoded)))

    def numbers(array: np.ndarray) -> Any:
        buffer = pa.py_buffer(np.ascontiguousarray(array))
        return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), [None, buffer])

    empty, point, between, ending = strings(["", ".0", separator, "\r\n"])
    words = {name: strings(spelt(each.values)) for name, each in columns.items() if isinstance(each, Coded)}

    def cells(name: str, part: slice) -> Any:
        if isinstance(column := columns[name], Coded):
            return words[name].take(numbers(column.codes[part]))
        if np.isnan(column[part]).all():
            return empty
        floats = numbers(column[part])
        texts = floats.cast(pa.large_string())
        ends = pc.if_else(pc.equal(floats, pc.floor(floats)), point, empty)
        return pc.if_else(pc.is_nan(floats), empty, pc.binary_join_element_wise(texts, ends, empty))

    with atomic(path) as draft, draft.open("wb") as file:
        file.write(f"{separator.join(spelt(columns))}\r\n".encode())
        for start in range(0, len(next(iter(columns.values()))), _ROWS_AT_ONCE):
            row = pc.binary_join_element_wise(
                *(cells(n, slice(start, start + _ROWS_AT_ONCE)) for n in columns), between
            )
            lines = pc.binary_join_element_wise(row, ending, empty)
            file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _read_csv(path: Path, names: list[str]) -> Any:
    with path.open("rb") as file:
        header = file.readline(MB).decode("utf-8-sig").rstrip("\r\n").replace('"', "")
        separator = next((each for each in ",;\t|" if len(header.split(each)) == len(names) > 1), None)
        if not separator or header.split(separator) != names:
            return None
        well_quoted = re.compile(_WELL_QUOTED % (separator.encode(), separator.encode()))
        while block := file.read(MB) + file.readline(2 * MB):
            is_plain = b'"' not in block and b"\0" not in block
            if len(block) > 2 * MB or not (is_plain or well_quoted.fullmatch(block)):
                return None
            if separator == "\t" and b'"' in block:  # Whether a TSV file quotes its cells is the row reader's to say.
                return None
    table = csv.read_csv(
        path,
        csv.ReadOptions(column_names=names, skip_rows=1, use_threads=False),
        csv.ParseOptions(delimiter=separator),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    # The row reader sees a quote after spaces, takes off a formula's guard, and skips a repeated header.
    for name, column in zip(names, table.columns, strict=True):
        if pc.any(pc.match_substring_regex(column, f"^([ ']|{re.escape(name) or ' '}$)")).as_py():
            return None
    return table
