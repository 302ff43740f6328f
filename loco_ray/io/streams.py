"""The lines and JSON objects of a file, each with its line number."""

import re
from collections.abc import Iterator
from typing import Any

from loco_ray.errors import InputError, located
from loco_ray.io.jsontext import DECODER, explained
from loco_ray.io.storage import Location
from loco_ray.io.text import TextFile

Row = tuple[int, dict[str, Any]]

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


def objects_in(source: TextFile) -> Iterator[Row]:
    """The objects of JSON Lines, a line at a time. An array, or objects that span lines, are read as one text."""
    with source.open() as file:
        lines = ((line, text) for line, text in enumerate(file, 1) if not text.isspace())
        for index, (line, text) in enumerate(lines):
            if index == 0 and text.lstrip().startswith("["):
                yield from _objects(source.path, text + file.read(), line, _ARRAY_START, _ARRAY_GAP)
                return
            try:
                yield from list(_objects(source.path, text, line))
            except InputError:
                yield from _objects(source.path, text + file.read(), line)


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
