"""JSON Lines, or an array of objects, as a table."""

from collections.abc import Iterable, Iterator
from typing import Any

from loco_ray.errors import InputError
from loco_ray.io.cells import name_key
from loco_ray.io.names import INDEX, INDEX_NAMES, columns_by_key
from loco_ray.io.rows import BadRow, Row, Table, guarded, is_filled
from loco_ray.io.streams import objects_in
from loco_ray.io.text import TextFile, whole_characters


def json_table(file: TextFile, lenient: bool) -> Table:
    """The file is gone through once for the columns, and again for the rows."""
    names: dict[str, None] = {}
    shared: set[str] = set()  # Keys with two spellings in one row. Spellings that never meet are one column.
    first = None
    previous: list[str] = []
    for line, row in _sound_objects(file, lenient):
        first = first or (line, row)
        if list(row) != previous:
            previous = list(row)
            names |= dict.fromkeys(previous)
            own = columns_by_key(file.path, line, [name.strip() for name in previous])
            shared |= {name_key(key) for key in own if key != name_key(key)}
    if first and isinstance(first[1], BadRow) and not names:  # No row can be read, and this says why.
        raise first[1].error
    keys = {name: name.strip() if name_key(name) in shared else name_key(name) or INDEX for name in names}
    columns: dict[str, str] = {}
    for name in filter(str.strip, names):
        columns.setdefault(keys[name], name.strip())
    index_key = next((key for name, key in keys.items() if name.strip() in INDEX_NAMES), None)
    rows = _keyed(_sound_objects(file, lenient), keys, index_key)
    return guarded(Table(str(file.path), first[0] if first else None, columns, rows, index_key))


def _sound_objects(file: TextFile, lenient: bool) -> Iterator[Row]:
    for line, fields in objects_in(file, lenient):
        try:
            _require_whole(file.path, line, [fields] if lenient else fields.values(), nested=lenient)
        except InputError as error:
            if not lenient:
                raise
            fields = BadRow(error)
        if isinstance(fields, BadRow) or fields:
            yield line, fields


def _keyed(objects: Iterator[Row], keys: dict[str, str], index_key: str | None) -> Iterator[Row]:
    renames = any(name != key for name, key in keys.items())
    for line, fields in objects:
        if isinstance(fields, BadRow):
            yield line, fields
        elif is_filled(fields.values()):
            row = {keys[name]: cell for name, cell in fields.items()} if renames else fields
            if index_key:
                row[INDEX] = row.get(index_key)
            yield line, row


def _require_whole(source: object, line: int, cells: Iterable[Any], nested: bool) -> None:
    waiting = list(cells)
    while waiting:
        cell = waiting.pop()
        if isinstance(cell, str):
            whole_characters(source, line, cell)
        elif nested and isinstance(cell, list):
            waiting += cell
        elif nested and isinstance(cell, dict):
            waiting += [*cell, *cell.values()]
