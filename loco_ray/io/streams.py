"""The lines and JSON objects of a file, read each with its line number, and written one at a time."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from datetime import date, time
from typing import Any

from loco_ray.errors import InputError, located
from loco_ray.io.files import atomic
from loco_ray.io.jsontext import DECODER, explained
from loco_ray.io.rows import BadRow, Row
from loco_ray.io.storage import Location
from loco_ray.io.text import TextFile

_SPACE = re.compile(r"\s*")
_ARRAY_START = re.compile(r"\s*\[\s*(\]\s*\Z|(?=\S))")
_ARRAY_GAP = re.compile(r"\s*(\]\s*\Z|,\s*(?=\S))")


def stream_lines(path: Location) -> Iterator[tuple[int, str]]:
    """Trimmed, and without the blank ones."""
    with TextFile(path).open() as file:
        yield from ((number, line.strip()) for number, line in enumerate(file, 1) if line.strip())


def first_character(path: Location) -> str:
    return next((line[0] for _, line in stream_lines(path)), "")


def stream_objects(path: Location) -> Iterator[Row]:
    return objects_in(TextFile(path))


def objects_in(source: TextFile, lenient: bool = False) -> Iterator[Row]:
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
    """An array where the name ends in .json; else JSON Lines."""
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
    """JSON has no NaN, which is how many tables mark a gap."""
    return None if isinstance(value, float) and math.isnan(value) else value


def _plain(value: Any) -> Any:
    """What JSON has no type for. A decimal is text, which keeps all its digits."""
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
