"""Lines and JSON objects of a file of any size, read a piece at a time, each with its line number."""

import codecs
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from loco_ray.errors import located
from loco_ray.io.files import read_text
from loco_ray.io.jsontext import RepeatedKey, repeated_key, unique_keys
from loco_ray.io.storage import Location

Row = tuple[int, dict[str, Any]]

_PIECE = 1 << 16
_SPACE = re.compile(r"\s*")


def stream_lines(path: Location) -> Iterator[tuple[int, str]]:
    """Trimmed, and without the blank ones."""
    with _opened(path) as file:
        yield from ((number, line.strip()) for number, line in enumerate(file, 1) if line.strip())


def first_character(path: Location) -> str:
    with _opened(path) as file:
        return _Scanner(path, file).peek()


def stream_objects(path: Location) -> Iterator[Row]:
    """The objects of a JSON array, or of JSON Lines."""
    with _opened(path) as file:
        yield from objects_in(path, file)


def objects_in(path: Location, file: TextIO) -> Iterator[Row]:
    scanner = _Scanner(path, file)
    if not scanner.take("["):
        while scanner.peek():
            yield scanner.object()
        return
    if scanner.peek() != "]":
        yield scanner.object()
        while scanner.take(","):
            yield scanner.object()
    if not scanner.take("]"):
        raise located(path, scanner.line, "not valid JSON: expecting ',' or ']'.")
    if scanner.peek():
        raise located(path, scanner.line, "not valid JSON: there is more after the array.")


@contextmanager
def _opened(path: Location) -> Iterator[TextIO]:
    try:
        with path.open("rb") as raw:
            wide = raw.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
        file = path.open(encoding="utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise located(path, None, f"cannot be read: {error.strerror or error}.") from None
    with file:
        try:
            yield file
        except UnicodeDecodeError:
            read_text(path)  # Fails too, and finds the line.
            raise


class _Scanner:
    def __init__(self, path: Location, file: TextIO) -> None:
        self._path, self._file = path, file
        self._decoder = json.JSONDecoder(object_pairs_hook=unique_keys)
        self._text, self._at = "", 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            space = _SPACE.match(self._text, self._at)
            self._move_to(space.end() if space else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self, character: str) -> bool:
        if found := self.peek() == character:
            self._at += 1
        return found

    def object(self) -> tuple[int, dict[str, Any]]:
        if self.peek() != "{":
            raise located(self._path, self.line, "expected a JSON object here.")
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # No token spans a line break, so only a fault on the last line can come of the cut.
                if self._text.find("\n", error.pos) < 0 and self._read_more():
                    continue
                before = self._text[self._at : error.pos]
                # An object left open is noticed only where the next one starts.
                left_open = self._text[error.pos : error.pos + 1] in ("{", "")
                line = self.line + (before.rstrip() if left_open else before).count("\n")
                raise located(self._path, line, f"not valid JSON: {error.msg.removesuffix(' at')}.") from None
            except RepeatedKey:
                raise repeated_key(self._path, self._text[self._at :], self.line) from None
            except (RecursionError, ValueError) as error:
                raise located(self._path, self.line, f"not usable JSON: {error}.") from None
            line = self.line
            self._move_to(end)
            return line, value

    def _move_to(self, position: int) -> None:
        self.line += self._text.count("\n", self._at, position)
        self._at = position

    def _read_more(self) -> bool:
        # Doubling keeps the time linear in the size of one very large object.
        if piece := self._file.read(max(_PIECE, len(self._text) - self._at)):
            self._text, self._at = self._text[self._at :] + piece, 0
        return bool(piece)
