"""Dicts, lists and DataFrames as the files that they stand for, so that the same readers check them."""

import io
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, TypeAlias, cast

from loco_ray.errors import InputError
from loco_ray.evaluation.beliefs import belief_rows
from loco_ray.io.storage import Location, StorePath, location
from loco_ray.records import Belief

Source: TypeAlias = str | os.PathLike[str] | StorePath | Mapping[str, Any] | Iterable[Any]
"""A path or URI, a DataFrame, a list of rows, or a dict."""

_FILE_NAME = re.compile(r"\.(csv|tsv|txt|json|jsonl|ndjson|parquet|xls[xm]?|ods)(\?.*)?$", re.IGNORECASE)


@dataclass(frozen=True)
class InMemory:
    """Answers the calls that a reader makes of a path. In a table, a message's line is the row, counted from 1."""

    name: str
    suffix: str
    content: bytes

    def __str__(self) -> str:
        return self.name

    @property
    def row_numbers(self) -> range:
        return range(1, self.content.count(b"\n") + 1)

    def read_bytes(self) -> bytes:
        return self.content

    def open(self, mode: str = "r", **options: Any) -> Any:
        file = io.BytesIO(self.content)
        return file if mode == "rb" else io.TextIOWrapper(file, **options)

    def stat(self) -> Any:
        return SimpleNamespace(st_size=len(self.content))


def as_file(source: Source, name: str) -> Location:
    """`name` is the argument's: rules, facts, items or beliefs."""
    if isinstance(source, str | os.PathLike | StorePath):
        return as_location(source)
    if isinstance(source, Mapping) and name == "rules":  # As a YAML file holds them.
        suffix, text = ".yaml", _json(source, name, indent=1)
    elif isinstance(source, Mapping) and name == "facts" and _is_nested(source):
        suffix, text = ".json", _json(source, name, indent=1)
    else:
        suffix, text = ".jsonl", "".join(f"{_json(row, name)}\n" for row in table_rows(source, name))
    return cast(Location, InMemory(name, suffix, text.encode(errors="backslashreplace")))


def as_location(path: str | os.PathLike[str] | StorePath) -> Location:
    return location(path if isinstance(path, StorePath) else os.fspath(path))


def plain_strings(source: Any) -> tuple[list[str] | None, Source]:
    """The strings, if the source is a list or the like of nothing else; and the source, fit to be read again."""
    import pandas as pd

    if isinstance(source, str) and not _FILE_NAME.search(source):
        source = [source]
    if isinstance(source, str | os.PathLike | StorePath | Mapping) or hasattr(source, "columns"):
        return None, source
    listed = list(source)
    if any(isinstance(each, Mapping) for each in listed):
        return None, listed
    for number, each in enumerate(listed, 1):
        if not pd.api.types.is_scalar(each):
            raise InputError(f"items: item {number} is a {type(each).__name__}; expected a text, or a dict for a row.")
        if pd.isna(each) or not str(each).strip():
            raise InputError(f"items: item {number} is empty.")
    return list(map(str, listed)), listed


def table_rows(source: Any, name: str) -> list[dict[str, Any]]:
    import pandas as pd

    if hasattr(source, "to_pandas"):
        source = source.to_pandas()
    elif isinstance(source, list) and source and isinstance(source[0], Belief):  # Such as a slice of a result.
        columns, rows = belief_rows(source)
        source = pd.DataFrame(rows, columns=columns)
    try:
        if isinstance(source, pd.DataFrame):
            frame = source.reset_index() if any(source.index.names) else source
            frame = frame.convert_dtypes()  # A gap has made fractions of any whole numbers.
        else:  # As objects, or one gap would turn a column of whole numbers into fractions.
            frame = pd.DataFrame(source if isinstance(source, Mapping) else list(source), dtype=object)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name}: expected a path, a DataFrame, a list of rows or a dict of columns: {error}"
        ) from None
    if frame.columns.has_duplicates:
        raise InputError(f"{name}: the column {frame.columns[frame.columns.duplicated()][0]!r} appears twice.")
    return frame.astype(object).where(frame.notna(), None).rename(columns=str).to_dict("records")


def _is_nested(facts: Mapping[str, Any]) -> bool:
    return all(isinstance(known, Mapping) for known in facts.values())


def _json(value: Any, name: str, indent: int | None = None) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, indent=indent, default=_plain)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: {error}.") from None


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)
