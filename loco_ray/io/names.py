"""The keys under which readers find a table's columns."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, KeysView, Sequence
from typing import Any

from loco_ray.errors import InputError, located
from loco_ray.io.cells import name_key
from loco_ray.io.text import whole_characters

INDEX = "(index)"
"""The key of a first column with no name, which is how pandas and R write their rows' labels."""
INDEX_NAMES = ("", "Unnamed: 0", "__index_level_0__", "...1")
"""With the names that pandas, Parquet and readr give to such a column when it is saved again."""


def column_keys(names: Sequence[str]) -> list[str]:
    """Each name's key. Names that would share one, such as `ID` and `id`, are their own keys."""
    keys = list(map(name_key, names))
    counts = Counter(keys)
    return [key if counts[key] == 1 else name for key, name in zip(keys, names, strict=True)]


def key_among(keys: Collection[str], *names: str | None) -> str:
    """The key of the first of these names that has a column, or "". The exact spelling wins: `ID` is not `id`."""
    return next((key for name in names if name for key in (name, name_key(name)) if key in keys), "")


def columns_by_key(source: object, line: int | None, names: Sequence[str]) -> dict[str, str]:
    """The names that are not empty, by key. A name that is there twice is an error."""
    columns: dict[str, str] = {}
    names = list(filter(None, names))
    for key, name in zip(column_keys(names), names, strict=True):
        if key in columns:
            raise located(source, line, f"the column {name!r} appears twice.")
        columns[key] = whole_characters(source, line, name)
    return columns


def guard_of(source: object, line: int | None, columns: dict[str, str]) -> Callable[[dict[str, Any]], Any] | None:
    """A wrapper for dicts by key, which then refuse a key that could mean two columns. None if no key could."""
    keys = set(columns)
    spellings: dict[str, list[str]] = {}
    for name in columns.values():
        if name_key(name) not in keys:
            spellings.setdefault(name_key(name), []).append(repr(name))
    errors = {
        key: located(source, line, f"the column {key!r} could be {' or '.join(names)}. Rename one of them.")
        for key, names in spellings.items()
    }
    return (lambda cells: _Guarded(cells, errors)) if errors else None


class _Guarded(dict[str, Any]):
    """Beside `Label` and `LABEL`, a reader that asks for `label` must not hear that there is none."""

    def __init__(self, cells: dict[str, Any], errors: dict[str, InputError]) -> None:
        super().__init__(cells)
        self._errors = errors

    def __contains__(self, key: Any) -> bool:
        if key in self._errors:
            raise self._errors[key]
        return super().__contains__(key)

    def __missing__(self, key: str) -> Any:
        raise self._errors.get(key) or KeyError(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def keys(self) -> Any:
        return KeysView(self)


def given_names(names: Iterable[str], added: Iterable[str], prefix: str = "given") -> dict[str, str]:
    """The name under which each of a table's columns is written beside the `added` ones, so that none is lost."""
    names, reserved = list(names), set(map(name_key, added))
    taken = reserved | set(map(name_key, names))
    written = {}
    for name in names:
        new = name
        while name_key(name) in reserved and name_key(new) in taken:
            new = f"{prefix}_{new}"
        taken.add(name_key(new))
        written[name] = new
    return written
