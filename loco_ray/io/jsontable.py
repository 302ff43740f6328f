"""JSON Lines, or an array of objects: read with each object's line, and written an object at a time."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from datetime import date, time
from itertools import chain, islice
from typing import Any

from loco_ray.errors import InputError, located
from loco_ray.io.files import atomic
from loco_ray.io.jsontext import DECODER, explained
from loco_ray.io.rows import BadRow, Row, Table, keyed_table, keys_by_name, with_keys
from loco_ray.io.storage import Location
from loco_ray.io.text import TextFile, whole_characters

_SPACE = re.compile(r"\s*")
_ARRAY_START = re.compile(r"\s*\[\s*(\]\s*\Z|(?=\S))")
_ARRAY_GAP = re.compile(r"\s*(\]\s*\Z|,\s*(?=\S))")


def json_table(file: TextFile, lenient: bool) -> Table:
    """The file's table. It is read once for the columns, and again for the rows."""
    objects = _sound_objects(file, lenient)
    first = list(islice(objects, 1))
    keys = keys_by_name(file.path, chain(first, objects))
    line, row = first[0] if first else (None, None)
    if isinstance(row, BadRow) and not keys:  # No row can be read, and this says why.
        raise row.error
    rows = _sound_objects(file, lenient)
    if any(name != key for name, key in keys.items()):
        rows = ((number, with_keys(each, keys)) for number, each in rows)
    return keyed_table(file.path, line, keys, rows)


def _sound_objects(file: TextFile, lenient: bool) -> Iterator[Row]:
    for line, fields in _objects_in(file, lenient):
        try:
            _require_whole(file.path, line, [fields] if lenient else fields.values(), nested=lenient)
        except InputError as error:
            if not lenient:
                raise
            fields = BadRow(error)
        if isinstance(fields, BadRow) or fields:
            yield line, fields


def _require_whole(source: object, line: int, cells: Iterable[Any], nested: bool) -> None:
    waiting = list(cells)
    while waiting:
        cell = waiting.pop()
        if isinstance(cell, str):
            whole_characters(source, line, cell)
        elif nested and isinstance(cell, list):
            waiting += cell
        elif nested and isinstance(cell, dict):
            waiting += [*cell, *cell.values()]


def stream_objects(path: Location) -> Iterator[Row]:
    return _objects_in(TextFile(path))


def _objects_in(source: TextFile, lenient: bool = False) -> Iterator[Row]:
    """The objects of JSON Lines, a line at a time. An array, or objects that span lines, are read as one text.

    If `lenient`, a broken line of JSON Lines comes as a `BadRow`.
    """
    with source.open() as file:
        lines = ((line, text) for line, text in enumerate(file, 1) if not text.isspace())
        for index, (line, text) in enumerate(lines):
            if index == 0 and text.lstrip().startswith("["):
                yield from _objects(source.path, text + file.read(), line, _ARRAY_START, _ARRAY_GAP)
                return
            try:
                yield from list(_objects(source.path, text, line))
            except InputError as error:
                is_indented_json = index == 0 and text.strip() == "{"
                if lenient and not is_indented_json:
                    yield line, BadRow(error)
                else:
                    yield from _objects(source.path, text + file.read(), line)


def write_objects(path: Location, objects: Iterable[dict[str, Any]]) -> None:
    """Writes an array where the name ends in .json, and otherwise JSON Lines."""
    encode = json.JSONEncoder(ensure_ascii=False, default=_plain).encode
    texts = (encode({key: _without_nan(value) for key, value in fields.items()}) for fields in objects)
    with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        if path.suffix.lower() == ".json":
            file.write("[" + next(texts, ""))
            file.writelines(f",\n{text}" for text in texts)
            file.write("]\n")
        else:
            file.writelines(f"{text}\n" for text in texts)


def _without_nan(value: Any) -> Any:
    """None for NaN, which many tables have for a gap, and JSON does not allow."""
    return None if isinstance(value, float) and math.isnan(value) else value


def _plain(value: Any) -> Any:
    """A stand-in for a value that JSON has no type for. A decimal is text, which keeps all its digits."""
    if isinstance(value, date | time):
        return value.isoformat()
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _objects(
    path: Location, text: str, line: int, start: re.Pattern[str] = _SPACE, between: re.Pattern[str] = _SPACE
) -> Iterator[Row]:
    at = end = 0
    gap = start.match(text)
    while gap and gap.end() < len(text):
        line += text.count("\n", at, gap.end())
        at = gap.end()
        if text[at] != "{":
            raise located(path, line, "expected a JSON object here.")
        try:
            value, end = DECODER.raw_decode(text, at)
        except (RecursionError, ValueError) as error:
            raise explained(error, path, text, at, line) from None
        yield line, value
        gap = between.match(text, end)
    if not gap:
        raise located(path, line + text.count("\n", at, end), "not valid JSON: expecting ',' or a final ']'.")
