"""The text of a file, however it was saved, and how large such a file may be."""

import codecs
import io
import math
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from loco_ray.errors import located
from loco_ray.io.storage import Location, StorePath, open_bytes
from loco_ray.progress import warn

MB = 2**20
MAX_TABLE_BYTES = 1024 * MB
MAX_DOCUMENT_BYTES = 64 * MB
"""For YAML and RDF, whose parsers are far slower."""

_OPENING_BYTES = 4096

NOT_TEXT = "this is not text, or is UTF-16 with no byte-order mark. Save the file as UTF-8."

# Left to choose among all code pages, charset_normalizer reads "£5" as "Ł5". These can be told apart.
_OTHER_ENCODINGS = ["utf_16", "utf_32", "cp1252"]
_GARBLED = re.compile(
    r"[¡-ÿ]{4,}"  # Another script.
    r"|(?<=[a-z])[ŠŒŽŸÕ]|(?<=[A-Za-z])[\u201a„†‡\u02c6‰\u2039ƒ¤§¿³¹¥](?=[a-z])"  # Accents of a Mac, DOS or Poland.
)


class TextFile:
    """A file in UTF-8, in UTF-16 or UTF-32 with a byte-order mark, or in Windows-1252, as Excel and Notepad write.

    The whole file is checked first. It can then be opened any number of times.
    """

    def __init__(self, path: Location) -> None:
        self.path = path
        with open_bytes(path) as file:
            self._piped = None if file.seekable() else file.read()
        self._encoding = "utf-8-sig"
        if line := self._first_line_not_utf8():
            self._encoding = self._detected(line)
        with self.open() as text:
            if "\0" in text.read(256):
                raise located(path, None, NOT_TEXT)

    @contextmanager
    def open(self, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
        with self._bytes() as file:
            yield io.TextIOWrapper(file, self._encoding, newline=newline)

    def _bytes(self) -> AbstractContextManager[Any]:
        return open_bytes(self.path) if self._piped is None else io.BytesIO(self._piped)

    def _first_line_not_utf8(self) -> int | None:
        line = 1
        try:
            with self._bytes() as file:
                for block in codecs.iterdecode(iter(lambda: file.read(MB), b""), "utf-8"):
                    line += block.count("\n")
        except UnicodeDecodeError as error:
            return line + error.object.count(b"\n", 0, error.start)
        return None

    def _detected(self, line: int) -> str:
        from charset_normalizer import from_bytes

        with self._bytes() as file:
            content = file.read()
        # With a threshold, it would refuse sound Finnish, and a column of prices in euros.
        found = from_bytes(content, cp_isolation=_OTHER_ENCODINGS, threshold=math.inf).best()
        if found and found.bom:
            return found.encoding
        if b"\0" in content[:256]:
            raise located(self.path, None, NOT_TEXT)
        if not found or _is_garbled(content):
            raise located(self.path, line, "this is not UTF-8 or Windows-1252 text. Save the file as UTF-8.")
        _warn_once(f"{self.path}:{line}: this is not UTF-8, so the file is read as Windows-1252.", hash(content))
        return found.encoding


@lru_cache
def _warn_once(message: str, _content_hash: int) -> None:
    """Several readers may open one file in turn."""
    warn(message)


def _is_garbled(content: bytes) -> bool:
    """Whether Windows-1252 makes nonsense of a file: part of it is UTF-8, or it is in another code page."""
    if not content.decode("utf-8", "ignore").isascii():
        return True
    text = content.decode("cp1252")
    return sum(map(len, _GARBLED.findall(text))) > (len(text) - len(text.encode("ascii", "ignore"))) / 4


def read_saved_text(path: Location) -> str:
    with TextFile(path).open(newline="") as file:
        if "\0" in (text := file.read()):
            raise located(path, None, NOT_TEXT)
        return text


def require_size(path: Location, limit: int) -> None:
    """Refuses a file of over `limit` bytes, without reading it."""
    with suppress(OSError):  # Reading the file says what is wrong with it.
        size = path.filesystem.get_file_info(str(path.key)).size if isinstance(path, StorePath) else path.stat().st_size
        if (size or 0) > limit:
            raise located(path, None, f"this file is over the limit of {limit // MB:,} MB.")


def whole_characters(source: object, line: int | None, text: str) -> str:
    """The text, unless an escape such as \\ud800 left half a character in it, which nothing could print."""
    if text.isascii() or not re.search(r"[\ud800-\udfff]", text):
        return text
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise located(source, line, f"{text[:40]!r} holds half of a Unicode surrogate pair.") from None


def stream_lines(path: Location) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, trimmed, with its number."""
    with TextFile(path).open() as file:
        yield from ((number, line.strip()) for number, line in enumerate(file, 1) if line.strip())


def first_character(path: Location) -> str:
    return next((line[0] for _, line in stream_lines(path)), "")


def opening_of(path: Location) -> bytes:
    """The file's first bytes, less the zeros of UTF-16. Empty for a pipe, which can be read only once."""
    if isinstance(path, Path) and not path.is_file():
        return b""
    with open_bytes(path) as file:
        return file.read(_OPENING_BYTES).replace(b"\0", b"")
