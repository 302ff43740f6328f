"""A column whose values repeat, so that work on a value is done once for all of its rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Coded:
    values: list[Any]
    """In order of first appearance. Each has a row."""
    codes: np.ndarray
    """Each row's place among the values."""

    @classmethod
    def of(cls, cells: Iterable[Any]) -> "Coded":
        places: dict[Any, int] = {}
        codes = np.array([places.setdefault(cell, len(places)) for cell in cells], np.int32)
        return cls(list(places), codes)

    @classmethod
    def constant(cls, value: Any, rows: int) -> "Coded":
        return cls([value] if rows else [], np.zeros(rows, np.int8))

    def __len__(self) -> int:
        return len(self.codes)

    def __add__(self, other: "Coded") -> "Coded":
        both = Coded.of([*self.values, *other.values])
        own, others = both.codes[: len(self.values)], both.codes[len(self.values) :]
        return Coded(both.values, np.concatenate([own[self.codes], others[other.codes]]))

    def at(self, row: int) -> Any:
        return self.values[self.codes[row]]

    def cells(self, rows: slice | np.ndarray = slice(None)) -> list[Any]:
        return list(map(self.values.__getitem__, self.codes[rows].tolist()))

    def take(self, rows: np.ndarray) -> "Coded":
        if len(self.values) == 1:
            return Coded.constant(self.values[0], len(rows))
        codes = self.codes[rows]
        firsts, numbers = numbered(codes)
        return Coded([self.values[code] for code in codes[firsts].tolist()], numbers)

    def map(self, function: Callable[[Any], Any]) -> "Coded":
        results = Coded.of(map(function, self.values))
        are_distinct = len(results.values) == len(self.values)
        return Coded(results.values, self.codes if are_distinct else results.codes[self.codes])

    def apply(self, function: Callable[[Any], Any], dtype: type = bool) -> np.ndarray:
        """The function's result for each row."""
        return np.array(list(map(function, self.values)), dtype)[self.codes]

    def first_row(self, test: Callable[[Any], Any]) -> int | None:
        code = next((code for code, value in enumerate(self.values) if test(value)), None)
        return None if code is None else int((self.codes == code).argmax())


def numbered(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct combination of these codes, in order, and each row's place among those."""
    joined = np.zeros(len(columns[0]), np.int64)
    for codes in columns:
        if (size := int(codes.max(initial=0)) + 1) * (int(joined.max(initial=0)) + 1) >= 2**62:
            joined = np.unique(joined, return_inverse=True)[1]
        joined = joined * size + codes
    _, firsts, places = np.unique(joined, return_index=True, return_inverse=True)
    order = np.argsort(firsts)
    return firsts[order], np.argsort(order).astype(np.int32)[places]
