"""Reads the cells of a policy's fields, and gives what they settle."""

import operator
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import compress
from typing import Any

import numpy as np

from loco_ray.config.data import ColumnsConfig, columns_flag
from loco_ray.errors import InputError, suggest
from loco_ray.io.cells import is_missing, name_key, text_cell, truth_of
from loco_ray.io.coded import numbered
from loco_ray.io.columns import Columns
from loco_ray.io.names import key_among
from loco_ray.io.quantities import date_readings, number_readings
from loco_ray.io.rows import Table
from loco_ray.progress import warn
from loco_ray.rules.policy import Policy, Term

_KEPT = 2**17
_MARK = re.compile(r"(?<=\d)[,./-]")
_TESTS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, "": operator.eq}
_READINGS: dict[str, tuple[Callable[[Any], dict[str, Any]], str]] = {
    "number": (number_readings, "decimal"),
    "date": (date_readings, "dates"),
}
"""By kind: how a cell can be read, and the setting that chooses."""


def field_keys(policy: Policy, keys: Collection[str]) -> dict[str, str]:
    """The key of each field's column, where a table has it."""
    return {name: key for name in policy.fields if (key := key_among(keys, name))}


def account_for_absent_fields(policy: Policy, table: Table, may_omit: bool) -> None:
    """Stops where a field has no column, which is most often misnamed. Warns, if the format `may_omit` it."""
    found = field_keys(policy, table.columns)
    for name in dict.fromkeys(name for term in policy.terms for name in term if name and name not in found):
        hint = suggest(name, (each for key, each in table.columns.items() if key not in found.values()))
        if not may_omit:
            raise table.header_error(f"no column for the field {name!r}", hint or " Add it, empty if it is unknown.")
        warn(f"{table.source}: the field {name!r} is in no row, so it is unknown.{hint}")


class _Memo(dict[Any, Any]):
    """A function's results. Mapped over a column, it is several times quicker than `lru_cache`."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function

    def __missing__(self, key: Any) -> Any:
        if len(self) > _KEPT:
            self.clear()
        self[key] = result = self._function(key)
        return result


class FieldReader:
    def __init__(
        self,
        policy: Policy,
        keys: Mapping[str, str],
        settings: ColumnsConfig | None = None,
        column: Callable[[str], Iterable[Any]] = lambda key: (),
    ) -> None:
        """`keys` are by field. `column` gives all of a key's cells, which may settle how an ambiguous one is read."""
        self._policy, self._keys, self._settings, self._column = policy, keys, settings or ColumnsConfig(), column
        self._readers = [(name, key, _Memo(partial(self.value, name))) for name, key in keys.items()]
        self._tests = {
            term: [(_TESTS[each.sign], policy.bound(each)) for each in comparisons]
            for term, comparisons in policy.terms.items()
        }
        self._testers = [(*term, _Memo(partial(self._outcomes, term))) for term in policy.terms]
        self._paired = list(dict.fromkeys(name for term in policy.terms if term[1] for name in term))
        self._named = _Memo(self._by_name)
        self._style_of = cache(self._style_of_column)

    def known(self, cells: Mapping[str, Any]) -> dict[str, bool]:
        """The comparisons that a row settles. Like rows share one dict. A cell of the wrong type is an error.

        Of two fields that are compared, each that is filled is named too, so that only the other is asked for.
        """
        return self.known_in([cells])[0]

    def known_in(self, rows: Sequence[Mapping[str, Any]]) -> list[dict[str, bool]]:
        """As `known`, a column at a time, which is several times quicker."""
        empty = [None] * len(rows)
        values = dict.fromkeys(("", *self._policy.fields), empty)
        for name, key, read in self._readers:
            cells = [row.get(key) for row in rows]
            are_texts = set(map(type, cells)) <= {str, type(None)}  # As keys, 1, 1.0 and True would be one.
            values[name] = list(map(read.__getitem__ if are_texts else partial(self.value, name), cells))
        outcomes = [
            map(test.__getitem__, zip(values[name], values[other], strict=True) if other else values[name])
            for name, other, test in self._testers
        ]
        filled = [map(operator.is_not, values[name], empty) for name in self._paired]
        return list(map(self._named.__getitem__, zip(*outcomes, *filled, empty, strict=True)))

    def value(self, name: str, cell: Any) -> Any:
        """The cell's value, in the form that `Policy.bound` gives constants. None for an empty cell."""
        kind, text = self._policy.fields[name], text_cell(cell)
        readings: dict[str, Any]
        if isinstance(kind, list):
            keys = (name_key(text), text.removesuffix(".0"))
            readings = {each: each for each in kind if name_key(each) in keys}
        elif kind == "boolean":
            readings = {} if (truth := truth_of(text)) is None else {"": truth}
        else:
            readings = _READINGS[kind][0](cell)
        if len(values := set(readings.values())) == 1:
            return values.pop()
        if not values and (is_missing(cell) or text == "NaT"):
            return None
        found = f"the column {name!r} holds {text[:60]!r}"
        if not values:
            words = {"number": "a number", "date": "a date, such as 2026-01-31", "boolean": "true or false"}
            raise InputError(f"{found}; expected {words.get(str(kind)) or 'one of: ' + ', '.join(kind)[:200]}.")
        setting = _READINGS[str(kind)][1]
        mark = _MARK.findall(text)[0]
        by_custom = "day-first" if (kind, mark) == ("date", ".") else None
        if style := getattr(self._settings, setting) or self._style_of(name, mark) or by_custom:
            return readings[style]
        first, second = (f"{setting}={style}" for style in readings)
        raise InputError(f"{found}, which can be read in two ways. Say which with {columns_flag(first)}, or {second}.")

    def _style_of_column(self, name: str, mark: str) -> str | None:
        """The way of reading that some of the column's cells with this mark need, if none needs the other."""
        read = lru_cache(_KEPT)(_READINGS[str(self._policy.fields[name])][0])
        texts = (cell for cell in self._column(self._keys[name]) if isinstance(cell, str) and mark in cell)
        styles = {style for readings in map(read, texts) if len(readings) == 1 for style in readings}
        return styles.pop() if len(styles) == 1 else None

    def _outcomes(self, term: Term, value: Any) -> bytes:
        """A byte for each of the term's comparisons, or none if a field is empty. A difference has two values."""
        if term[1]:
            value = None if value[0] is None or value[1] is None else value[0] - value[1]
        return b"" if value is None else bytes([test(value, bound) for test, bound in self._tests[term]])

    def _by_name(self, found: tuple) -> dict[str, bool]:
        """The truth of each comparison, from each term's outcomes and then whether each paired field is filled."""
        by_term = zip(self._policy.terms.values(), found, strict=False)
        known = {each.name: bool(holds) for own, truths in by_term for each, holds in zip(own, truths, strict=False)}
        return known | dict.fromkeys(compress(self._paired, found[len(self._testers) :]), True)


def compared_columns(policy: Policy, table: Columns, settings: ColumnsConfig | None) -> np.ndarray:
    """[rows, comparisons]: 1 or 0, or NaN where a field is empty."""
    keys = field_keys(policy, table.header.columns)
    columns = {key: table.cells(key) for key in keys.values()}
    reader = FieldReader(policy, keys, settings, lambda key: columns[key].values)
    firsts, places = numbered(np.zeros(table.size, int), *(column.codes for column in columns.values()))
    distinct = np.empty((len(firsts), len(policy.comparisons)))
    for number, row in enumerate(firsts.tolist()):
        try:
            known = reader.known({key: column.at(row) for key, column in columns.items()})
        except InputError as error:
            raise table.error(row, str(error)) from None
        distinct[number] = [known.get(name, np.nan) for name in policy.comparisons]
    return distinct[places]
