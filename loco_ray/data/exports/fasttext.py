"""fastText's training files: a text on each line, among words such as `__label__bug`."""

import re
from collections.abc import Iterator

from loco_ray.io.rows import Row
from loco_ray.io.storage import Location
from loco_ray.io.tables import NAMED_COLUMNS, WORKBOOKS, Table
from loco_ray.io.text import opening_of, stream_lines

PREFIX = "__label__"
_LABEL = re.compile(rf"(?<![^\s,]){PREFIX}([^\s,]+)(?:\s*,)?\s*")
_COMMENTS = re.compile(r"\s__comment__.*")  # doccano adds them to the line.
_HEADER = re.compile(rb"(?i)(^|[,;\t|])\W*(text|labels?)\W*([,;\t|]|$)")


def labelled_lines(path: Location) -> Table | None:
    if path.suffix.lower() in (*NAMED_COLUMNS, *WORKBOOKS):
        return None
    lines = opening_of(path).splitlines()
    first = next((number for number, line in enumerate(lines) if PREFIX.encode() in line), None)
    if first is None or any(map(_HEADER.search, lines[:first])):
        return None
    if first and path.suffix.lower() in (".csv", ".tsv"):
        return None
    return Table(str(path), None, {"text": "text", "labels": "labels"}, _rows(path))


def _rows(path: Location) -> Iterator[Row]:
    for number, line in stream_lines(path):
        text = _LABEL.sub("", _COMMENTS.sub("", line)).rstrip()
        yield number, {"text": text, "labels": _LABEL.findall(line) or None}
