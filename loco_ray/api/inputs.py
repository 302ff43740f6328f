"""Dicts, lists and DataFrames as the files that they stand for, so that the same readers check them."""

import io
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, TypeAlias, cast

from loco_ray.errors import InputError
from loco_ray.io.storage import Location, StorePath, location

Source: TypeAlias = str | os.PathLike[str] | StorePath | Mapping[str, Any] | Iterable[Any]
"""A path or URI, a DataFrame, a list of rows, or a dict."""


@dataclass(frozen=True)
class InMemory:
    """Answers the calls that a reader makes of a path. In a table, a message's line is the row, counted from 1."""

    name: str
    suffix: str
    content: bytes

    def __str__(self) -> str:
        return self.name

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
        return location(source if isinstance(source, StorePath) else os.fspath(source))
    if isinstance(source, Mapping) and name == "rules":  # As a YAML file holds them.
        suffix, text = ".yaml", _json(source, name, indent=1)
    elif isinstance(source, Mapping) and name == "facts" and _is_nested(source):
        suffix, text = ".json", _json(source, name, indent=1)
    else:
        suffix, text = ".jsonl", "".join(f"{_json(row, name)}\n" for row in table_rows(source, name))
    return cast(Location, InMemory(name, suffix, text.encode(errors="backslashreplace")))


def table_rows(source: Any, name: str) -> list[dict[str, Any]]:
    import pandas as pd

    if hasattr(source, "to_pandas"):
        source = source.to_pandas()
    try:
        if isinstance(source, pd.DataFrame):
            frame = source.reset_index() if any(source.index.names) else source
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
