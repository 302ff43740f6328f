"""A table as it is read: its columns, its rows with their lines, and what stands in for a row that cannot be read."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from loco_ray.errors import InputError, located, suggest
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.names import INDEX, INDEX_NAMES, columns_by_key, guard_of, key_among

Row = tuple[int, dict[str, Any]]

Cells = Iterator[tuple[int, list[Any] | InputError]]
"""Each row's first line, with its cells or with why they cannot be read."""

Fits = Callable[[Collection[str]], bool]
"""Whether a row is the header, from the keys of its cells. If its first is empty, it is asked again with `INDEX`."""


class BadRow(dict[str, Any]):
    """A row that cannot be read, with its error and any cells that could be made out."""

    def __init__(self, error: InputError, cells: dict[str, Any] | None = None) -> None:
        super().__init__(cells or {})
        self.error = error


class UnclearRows(InputError):
    """Where rows begin is in doubt, so that even a lenient reader cannot go on."""


class Uncalculated(str):
    """A workbook's formula that has no saved result."""


class Table(NamedTuple):
    source: str
    """The file, with the sheet where it has several."""
    line: int | None
    """The header's."""
    columns: dict[str, str]
    """Each name as written, by its key: in lower case, with `_` for spaces and hyphens."""
    rows: Iterator[Row]
    """Cells by key, exactly as they are, read from the file as they are taken. Blank rows are left out."""
    index_key: str | None = None
    """The column that holds pandas' or R's index: `INDEX`, which is not among `columns`, or one such as `Unnamed: 0`.

    Either way, the rows have its cells under `INDEX`.
    """

    @property
    def all_columns(self) -> dict[str, str]:
        """The columns with a nameless index before them: what to write, so that no cell is lost."""
        return {INDEX: "", **self.columns} if self.index_key == INDEX else self.columns

    def fits(self, fits: Fits) -> bool:
        """Whether the header is one that the reader looked for, with or without the index."""
        return fits(self.columns) or bool(self.index_key and fits([INDEX, *self.columns]))

    def key_of(self, name: str) -> str:
        """The key that a name has, or would have if it were a column's."""
        return key_among(self.columns, name) or name_key(name)

    def require(self, keys: Sequence[str]) -> None:
        for key in keys:
            if key not in self.columns:
                near = suggest(key, set(self.columns) - set(keys))
                hint = " One has a similar name: check its spelling." if near else ""
                raise self.header_error(f"no {key!r} column", hint)

    def lacking(self, name: str, among: Iterable[str] | None = None) -> InputError:
        """The error for a column that the user named and the table lacks. It offers the nearest key."""
        return self.header_error(
            f"no {name!r} column", suggest(name_key(name), self.columns if among is None else among)
        )

    def header_error(self, lack: str, hint: str = "") -> InputError:
        names = ", ".join(self.columns.values())
        cause = f"{lack} among: {names[:200]}.{hint}" if names else "holds no table."
        return located(self.source, self.line, cause)


def table_of_objects(source: object, objects: Sequence[Row]) -> Table:
    """The table of rows in memory whose cells are by name, as in JSON."""
    keys = keys_by_name(source, objects)
    return keyed_table(source, None, keys, ((line, with_keys(row, keys)) for line, row in objects))


def with_keys(row: dict[str, Any], keys: Mapping[str, str]) -> dict[str, Any]:
    return row if isinstance(row, BadRow) else {keys[name]: cell for name, cell in row.items()}


def keys_by_name(source: object, headers: Iterable[tuple[int | None, Iterable[str]]]) -> dict[str, str]:
    """The key of each name in these lines. Two spellings are one column, unless some line has both."""
    names: dict[str, None] = {}
    shared: set[str] = set()
    previous: list[str] = []
    for line, header in headers:
        if list(header) != previous:
            previous = list(header)
            names |= dict.fromkeys(previous)
            own = columns_by_key(source, line, [name.strip() for name in previous])
            shared |= {name_key(key) for key in own if key != name_key(key)}
    return {name: name.strip() if name_key(name) in shared else name_key(name) or INDEX for name in names}


def keyed_table(source: object, line: int | None, keys: Mapping[str, str], rows: Iterable[Row]) -> Table:
    """The table of rows whose cells have the `keys` that `keys_by_name` gave."""
    columns: dict[str, str] = {}
    for name in filter(str.strip, keys):
        columns.setdefault(keys[name], name.strip())
    index_key = next((key for name, key in keys.items() if name.strip() in INDEX_NAMES), None)

    def filled() -> Iterator[Row]:
        for number, row in rows:
            if isinstance(row, BadRow):
                yield number, row
            elif is_filled(row.values()):
                yield number, row | {INDEX: row.get(index_key)} if index_key else row

    return guarded(Table(str(source), line, columns, filled(), index_key))


def guarded(table: Table) -> Table:
    """The table, made to refuse a key that could mean two of its columns."""
    guard = guard_of(table.source, table.line, table.columns)
    if not guard:
        return table
    rows = ((line, row if isinstance(row, BadRow) else guard(row)) for line, row in table.rows)
    return table._replace(columns=guard(table.columns), rows=rows)


def is_filled(cells: Iterable[Any]) -> bool:
    return any(map(text_cell, cells))
