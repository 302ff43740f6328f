"""Large CSV files a column at a time. Only a file that needs no mending or explaining is read this way."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.text import MB

Column = Any
"""An Arrow array of text."""

_WELL_QUOTED = re.compile(rb'(?:[^"\0]*+(?:(?<![^,\n])"(?:[^"\0\r\n]++|"")*+"(?![^,\r\n]))?)*+')
_PLAIN_HEADER = re.compile(r"\w[\w -]*(,\w[\w -]*)+")
_PLAIN_NUMBER = r"^([0-9]{1,20}(\.[0-9]{1,40})?(e[+-]?[0-9]{1,3})?)?$"


def plain_columns(path: Path) -> dict[str, Column] | None:
    """By the names as written. None wherever reading row by row might find anything else, or anything to say."""
    try:
        with path.open("rb") as file:
            header = file.readline(MB).decode("utf-8-sig").rstrip("\r\n")
            if not _PLAIN_HEADER.fullmatch(header):
                return None
            while block := file.read(MB) + file.readline(2 * MB):
                if len(block) > 2 * MB or not _WELL_QUOTED.fullmatch(block):
                    return None
        names = [name.strip() for name in header.split(",")]
        table = csv.read_csv(
            path,
            csv.ReadOptions(column_names=names, skip_rows=1, use_threads=False),
            convert_options=csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except (OSError, UnicodeDecodeError, pa.ArrowInvalid):
        return None
    if not len(table) or len(set(map(name_key, names))) < len(names) or not all(map(_is_tidy, table.columns)):
        return None
    return dict(zip(names, table.columns, strict=True))


def _is_tidy(column: Column) -> bool:
    doubtful = column.filter(pc.match_substring_regex(column, r"^[ ']| $|[^ -~]")).unique().to_pylist()
    return all(text == text_cell(text) and not text.startswith("'") for text in doubtful)


def distinct(column: Column) -> tuple[list[str], np.ndarray]:
    """The values in order of appearance, and each row's place among them."""
    values = column.unique()
    return values.to_pylist(), _as_numpy(pc.index_in(column, values), np.int32)


def probabilities(column: Column) -> np.ndarray | None:
    """NaN for an empty cell. None if any other is not plainly a probability."""
    if not pc.all(pc.match_substring_regex(column, _PLAIN_NUMBER)).as_py():
        return None
    numbers = _as_numpy(pc.replace_substring_regex(column, "^$", "nan").cast(pa.float64()), np.float64)
    return None if (numbers > 1).any() else numbers


def _as_numpy(column: Column, dtype: type) -> np.ndarray:
    """`to_numpy` would import pandas, which takes longer than the reading."""
    return np.from_dlpack(column.combine_chunks()).astype(dtype)
