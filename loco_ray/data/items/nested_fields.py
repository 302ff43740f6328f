"""The fields of a column of objects, such as `data.text`, as columns of the table."""

from collections.abc import Iterable, Iterator
from typing import Any

from loco_ray.data.exports.export import Sample
from loco_ray.io.cells import name_key, unpacked
from loco_ray.io.rows import Row
from loco_ray.io.tables import BadRow, Table

Fields = dict[str, tuple[str, ...]]
"""By the new column's key: the key of the column of objects, and the names on the way down from it."""


def fields_of(sample: Sample, parents: Iterable[str]) -> Fields:
    """All that the sample shows. A field keeps its own name, unless a column has it: then it is `PARENT.FIELD`."""
    fields: Fields = {}
    for parent in filter(sample.has, parents):
        objects = (unpacked(record.get(parent)) for record in sample.records)
        for name in dict.fromkeys(name for each in objects if isinstance(each, dict) for name in each):
            key = name_key(str(name))
            fields[f"{parent}.{key}" if key in sample.columns or key in fields else key] = (parent, name)
    return fields


def fields_named(sample: Sample, names: Iterable[str]) -> Fields:
    """Those that a user names with dots."""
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
