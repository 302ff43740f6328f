"""The text of a user's file, however it was saved, and how large such a file may be."""

import codecs
import re
from contextlib import suppress

from loco_ray.errors import located
from loco_ray.io.files import read_bytes
from loco_ray.io.storage import Location, StorePath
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


def require_size(path: Location, limit: int) -> None:
    """Asks for the size alone, so that refusing takes no time."""
    with suppress(OSError):  # Reading the file says what is wrong with it.
        size = path.filesystem.get_file_info(str(path.key)).size if isinstance(path, StorePath) else path.stat().st_size
        if (size or 0) > limit:
            raise located(path, None, f"this file is over the limit of {limit // MB:,} MB.")


def read_saved_text(path: Location) -> str:
    """What a byte-order mark says, else UTF-8, else Windows-1252, as Excel and Notepad write."""
    data = read_bytes(path)
    marked = next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), None)
    try:
        text = data.decode(marked or "utf-8")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        text = data.decode("cp1252", "replace")
        # Read as Windows-1252, a file that is partly UTF-8 would be garbled.
        if marked or "\ufffd" in text or not data.decode("utf-8", "ignore").isascii():
            raise located(path, line, "this is not UTF-8 or Windows-1252 text. Save the file as UTF-8.") from None
        if "\0" not in text:
            warn(f"{path}:{line}: this is not UTF-8, so the file is read as Windows-1252.")
    if "\0" in text:
        raise located(path, None, "this is not text, or is UTF-16 with no byte-order mark. Save the file as UTF-8.")
    return text


def whole_characters(source: object, line: int | None, text: str) -> str:
    """An escape such as \\ud800 can spell half a character, which nothing could print or store."""
    if text.isascii() or not re.search(r"[\ud800-\udfff]", text):
        return text
    try:
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise located(source, line, f"{text[:40]!r} holds half of a Unicode surrogate pair.") from None
