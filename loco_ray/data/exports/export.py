"""What a reader of another tool's export is given, and what it gives back."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from loco_ray.io.cells import unpacked
from loco_ray.io.storage import Location, open_bytes

Record = dict[str, Any]
"""A row's cells, by key."""

_OPENING_BYTES = 4096


class Sample(NamedTuple):
    """The start of a table, where a reader looks for its tool's marks."""

    path: Location
    columns: dict[str, str]
    records: list[Record]

    def has(self, *keys: str) -> bool:
        return all(key in self.columns for key in keys)

    def holds(self, key: str, kind: type) -> bool:
        """Whether a cell of this column is of this type, or spells one."""
        return self.has(key) and any(isinstance(unpacked(record.get(key)), kind) for record in self.records)


class Annotation(NamedTuple):
    answers: dict[str, Any]
    """By the question's key: a label, a list of labels or of paths, truths by label, or a `Choice`."""
    annotator: str | None = ""
    """None where the answers are no one person's, so that rows of one id add up as in any table."""


class Choice(NamedTuple):
    """An answer that says nothing of labels that were not offered."""

    chosen: list[str]
    offered: list[str]


class Export(NamedTuple):
    tool: str
    annotations: Callable[[Record], list[Annotation]]
    """Those that count: no suggestion, and none that was cancelled."""
    own: Collection[str] = ()
    """The tool's own columns, which say nothing more."""
    nested: tuple[str, ...] = ()
    """Columns of objects, whose fields are columns of the table. The text is in the first."""
    roles: Mapping[str, str] = {}
    """The column of the subject or the text, where the tool has its own place for it."""
    empty_means_nothing: bool = False
    """Whether `[]` surely says that no label is true. Annotation tools also write it for work not done."""
    omits_empty: bool = False
    """Whether an annotation with nothing chosen has no answer at all, in place of `[]`."""
    groups_by_text: bool = False
    """Whether records with one text and no id are about one item."""


def opening_of(path: Location) -> bytes:
    """The file's first bytes, less the zeros of UTF-16. Empty for a pipe, which can be read only once."""
    if isinstance(path, Path) and not path.is_file():
        return b""
    with open_bytes(path) as file:
        return file.read(_OPENING_BYTES).replace(b"\0", b"")
