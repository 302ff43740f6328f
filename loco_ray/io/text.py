"""The text of a file, however it was saved, and how large such a file may be."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loco_ray.errors import located
from loco_ray.io.storage import Location, StorePath, open_bytes
from loco_ray.progress import warn

MB = 2**20
MAX_TABLE_BYTES = 1024 * MB
MAX_DOCUMENT_BYTES = 64 * MB
"""For YAML and RDF, whose parsers are far slower."""

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
NOT_TEXT = "this is not text, or is UTF-16 with no byte-order mark. Save the file as UTF-8."


class TextFile:
    """In the encoding that a byte-order mark names, else UTF-8, else Windows-1252, as Excel and Notepad write.

    The whole file is checked first, a block at a time. It can then be opened any number of times.
    """

    def __init__(self, path: Location) -> None:
        self.path = path
        with open_bytes(path) as file:
            start = file.read(256)
            self._piped = None if file.seekable() else start + file.read()
        marked = next((encoding for mark, encoding in _MARKS.items() if start.startswith(mark)), None)
        self._encoding = marked or "utf-8"
        if "\0" in start.decode(self._encoding, "ignore"):
            raise located(path, None, NOT_TEXT)
        if line := self._undecodable_line():
            self._encoding = "cp1252"
            partly_utf8 = not all(map(str.isascii, codecs.iterdecode(self._blocks(), "utf-8", "ignore")))
            if marked or partly_utf8 or self._undecodable_line():
                raise located(path, line, "this is not UTF-8 or Windows-1252 text. Save the file as UTF-8.")
            warn(f"{path}:{line}: this is not UTF-8, so the file is read as Windows-1252.")

    @contextmanager
    def open(self, newline: str | None = None) -> Iterator[io.TextIOWrapper]:
        with open_bytes(self.path) if self._piped is None else io.BytesIO(self._piped) as file:
            yield io.TextIOWrapper(file, self._encoding, newline=newline)

    def _blocks(self) -> Iterator[bytes]:
        with self.open() as file:
            while block := file.buffer.read(MB):
                yield bytes(block)

    def _undecodable_line(self) -> int | None:
        line = 1
        try:
            for block in codecs.iterdecode(self._blocks(), self._encoding):
                line += block.count("\n")
        except UnicodeDecodeError as error:
            return line + error.object.count(b"\n", 0, error.start)
        return None


def read_saved_text(path: Location) -> str:
    with TextFile(path).open(newline="") as file:
        if "\0" in (text := file.read()):
            raise located(path, None, NOT_TEXT)
        return text


def require_size(path: Location, limit: int) -> None:
    """Asks for the size alone, so that refusing takes no time."""
    with suppress(OSError):  # Reading the file says what is wrong with it.
        size = path.filesystem.get_file_info(str(path.key)).size if isinstance(path, StorePath) else path.stat().st_size
        if (size or 0) > limit:
            raise located(path, None, f"this file is over the limit of {limit // MB:,} MB.")


def whole_characters(source: object, line: int | None, text: str) -> str:
    """An escape such as \\ud800 can spell half a character, which nothing could print or store."""
    if text.isascii() or not re.search(r"[\ud800-\udfff]", text):
        return text
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise located(source, line, f"{text[:40]!r} holds half of a Unicode surrogate pair.") from None
