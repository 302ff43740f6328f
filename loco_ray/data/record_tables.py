"""A table of records that are to be matched with another's, and the matches that are known."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from loco_ray.config.data import ColumnsConfig
from loco_ray.data.wide import holds_truths
from loco_ray.errors import located
from loco_ray.io.cells import flat_cell, name_key, text_cell, truth_cell
from loco_ray.io.columns import Columns, columns_of_rows, read_columns
from loco_ray.io.names import INDEX, key_among
from loco_ray.io.rows import Table, keys_by_name, with_keys
from loco_ray.io.storage import Location
from loco_ray.io.tables import require_holdable

_IDS = ("subject", "id", "unique_id", "record_id", "rec_id", "item_id")
_TEXTS = ("text", "name", "title")
_TRUTHS = ("value", "label", "is_match", "match")
_PADDED = re.compile(r"(-?\d+)\.0|(\d{4}-\d\d-\d\d)[T ]00:00:00(?:\.0+)?Z?")

Known = dict[tuple[int, int], bool]
"""By the two records' places in their tables."""


class Records(NamedTuple):
    ids: Sequence[str]
    texts: Sequence[str]
    """What names each record."""
    wholes: Sequence[str]
    """All of its cells but the id."""


def open_records(path: Location, columns: ColumnsConfig) -> Columns:
    require_holdable(path)
    usual = {*_IDS, *_TEXTS, *(name_key(name) for name in (columns.subject, columns.object, columns.text) if name)}
    table = read_columns(path, lambda keys: not usual.isdisjoint(keys))
    if not table.by_key:  # The header is then the widest of the first rows.
        table = read_columns(path, set(table.header.columns).issubset)
    if not table.size:
        raise located(table.header.source, None, "holds no records.")
    return table


def open_known(path: Location) -> Columns:
    return read_columns(path, lambda keys: len(keys) > 1)


def table_of(source: str, rows: Sequence[Mapping[str, Any]]) -> Columns:
    """The records of a request. In a message, a row's line is its place from 0."""
    filled = [{name: cell for name, cell in row.items() if cell is not None} for row in rows]
    keys = keys_by_name(source, enumerate(filled))  # A blank record keeps its place, which may be its id.
    keyed = enumerate(with_keys(row, keys) for row in filled)
    return columns_of_rows(Table(source, None, {key: key for key in keys.values()}, keyed))


def records_of(items: Columns, against: Columns, columns: ColumnsConfig) -> tuple[Records, Records]:
    """Each table's records. A column that the user names may be in just one of the two."""
    for name in filter(None, (columns.subject, columns.object, columns.text)):
        if not key_among([*items.by_key, *against.by_key], name):
            raise items.header.lacking(name)
    return _records(items, columns.subject, columns), _records(against, columns.object or columns.subject, columns)


def _records(table: Columns, id_column: str | None, columns: ColumnsConfig) -> Records:
    keys = [key for key, name in table.header.columns.items() if not columns.ignores(name)]
    like_ids = [key for key in keys if key.endswith("_id") and len(table.text(key).values) == table.size]
    id_key = key_among(table.by_key, id_column, *_IDS, *like_ids, INDEX)
    ids = table.text(id_key).cells() if id_key else list(map(str, range(1, table.size + 1)))
    seen: dict[str, int] = {}
    for row, name in enumerate(ids):
        if not name or seen.setdefault(name, row) != row:
            cause = f"the id {name!r} is on line {table.line_of(seen[name])} too." if name else "the id is empty."
            raise table.error(row, cause)
    cells = {
        key: table.cells(key).map(_plain_text).cells() for key in keys if key not in (id_key, table.header.index_key)
    }
    wholes = [" ".join(filter(None, row)) for row in zip(*cells.values(), strict=True)] or list(ids)
    texts = cells.get(key_among(cells, columns.text, *_TEXTS), wholes)
    return Records(ids, [text or whole for text, whole in zip(texts, wholes, strict=True)], wholes)


def _plain_text(cell: Any) -> str:
    """The cell without what a file's format adds, which would be compared too: the `.0` of 12, a date's midnight."""
    text = text_cell(flat_cell(cell))
    return found[1] or found[2] if (found := _PADDED.fullmatch(text)) else text


def known_in(table: Columns, left: Records, right: Records, relation: str) -> Known:
    """Whether each listed pair matches, which all do if no column says. The columns of ids may have any names."""
    header = table.header
    truth = key_among(table.by_key, relation, *_TRUTHS)
    keys = [key for key in header.columns if key not in (truth, header.index_key, "predicate")]
    places = [{name: place for place, name in enumerate(side.ids)} for side in (left, right)]
    if not {"subject", "object"} <= set(keys):
        fits = {
            (one, other): int(table.text(one).apply(places[0].__contains__).sum())
            + int(table.text(other).apply(places[1].__contains__).sum())
            for one in keys
            for other in keys
            if one != other
        }
        best = [pair for pair, count in fits.items() if count == max(fits.values())]
        if len(best) != 1:
            cause = "which columns hold the ids? Call the items' 'subject', and the other table's 'object'."
            raise located(header.source, header.line, cause)
    sides = ("subject", "object") if {"subject", "object"} <= set(keys) else best[0]
    for key in () if truth else set(keys).difference(sides):
        if holds_truths(table.text(key).values):
            raise located(header.source, header.line, f"if {key!r} says which pairs match, call it 'value'.")
    known: Known = {}
    for row in range(table.size):
        names = [table.text(key).at(row) for key in sides]
        for name, own, what in zip(names, places, ("item", "record of the other table"), strict=True):
            if name not in own:
                raise table.error(row, f"no {what} has the id {name!r}.")
        value = not truth or truth_cell(header.source, table.line_of(row), truth, table.text(truth).at(row))
        if known.setdefault((places[0][names[0]], places[1][names[1]]), value) != value:
            raise table.error(row, "an earlier row gives this pair the other value.")
    return known
