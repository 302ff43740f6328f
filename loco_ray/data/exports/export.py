"""What a reader of another tool's export is given and gives back, and how nested fields become columns."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from loco_ray.io.cells import name_key, unpacked
from loco_ray.io.rows import BadRow, Row, Table
from loco_ray.io.storage import Location

Record = dict[str, Any]
"""A row's cells, by key."""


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


Fields = dict[str, tuple[str, ...]]
"""Nested fields by their keys as columns: the key of the column of objects, and the names on the way down."""


def fields_of(sample: Sample, parents: Iterable[str]) -> Fields:
    """The fields of these columns of objects. Each keeps its name, or is `PARENT.FIELD` if a column has that."""
    fields: Fields = {}
    for parent in filter(sample.has, parents):
        objects = (unpacked(record.get(parent)) for record in sample.records)
        for name in dict.fromkeys(name for each in objects if isinstance(each, dict) for name in each):
            key = name_key(str(name))
            fields[f"{parent}.{key}" if key in sample.columns or key in fields else key] = (parent, name)
    return fields


def fields_named(sample: Sample, names: Iterable[str]) -> Fields:
    """The fields that a user names with dots, such as `meta.id`."""
    fields: Fields = {}
    for name in names:
        parent, *steps = name.split(".")
        place = (name_key(parent), *steps)
        is_new = bool(steps) and not sample.has(name_key(name)) and sample.has(place[0])
        if is_new and any(value_at(record, place) is not None for record in sample.records):
            fields[name_key(name)] = place
    return fields


def with_fields(table: Table, fields: Fields) -> Table:
    def rows() -> Iterator[Row]:
        for line, cells in table.rows:
            own = {key: value_at(cells, place) for key, place in fields.items()}
            yield line, cells if isinstance(cells, BadRow) else cells | own

    names = {key: key if "." in key else str(place[-1]) for key, place in fields.items()}
    return table._replace(columns=table.columns | names, rows=rows()) if fields else table


def value_at(cells: Any, place: tuple[str, ...]) -> Any:
    for step in place:
        cells = unpacked(cells)
        cells = cells.get(step) if isinstance(cells, dict) else None
    return cells
