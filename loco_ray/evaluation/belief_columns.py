"""A large belief table as arrays. It makes a `Belief` only for whoever asks for one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import isnan
from typing import Any

import numpy as np

from loco_ray.records import Belief

ANSWER_WORDS = ("false", "true", "abstain", "")
"""What each number in `answer` stands for."""
ABSTAINED, UNANSWERED = 2, 3
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Coded:
    """A column of text: its distinct values in order of appearance, and each row's place among them."""

    values: list[str]
    codes: np.ndarray

    @classmethod
    def empty(cls, rows: int) -> "Coded":
        return cls([""], np.zeros(rows, np.int8))

    def __getitem__(self, rows: slice) -> list[str]:
        return list(map(self.values.__getitem__, self.codes[rows].tolist()))


@dataclass(frozen=True)
class BeliefColumns(Sequence[Belief]):
    """Every row has a subject, and none is about a pair. NaN stands for an empty cell."""

    subject: Coded
    predicate: Coded
    p: np.ndarray
    p_negated: np.ndarray
    text: Coded
    answer: np.ndarray
    posterior: np.ndarray
    reason: Coded
    extra: dict[str, Coded] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.p)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [_as_belief(row, list(self.extra)) for row in self._rows(index)]
        place = range(len(self))[index]
        return self[place : place + 1][0]

    def __iter__(self) -> Iterator[Belief]:
        for start in range(0, len(self), _ROWS_AT_ONCE):
            yield from self[start : start + _ROWS_AT_ONCE]

    @property
    def believed(self) -> np.ndarray:
        return np.where(self.answer < ABSTAINED, self.answer == 1, self.p > 0.5)

    @property
    def negation_believed(self) -> np.ndarray:
        """It means nothing where `p_negated` is empty."""
        return np.where(self.answer < ABSTAINED, self.answer == 0, self.p_negated > 0.5)

    def rows(self) -> Iterator[dict[str, Any]]:
        """As a table's cells."""
        for start in range(0, len(self), _ROWS_AT_ONCE):
            yield from self._rows(slice(start, start + _ROWS_AT_ONCE))

    def _rows(self, part: slice) -> Iterator[dict[str, Any]]:
        columns: dict[str, list[Any]] = {name: column[part] for name, column in self.extra.items()}
        columns |= {name: getattr(self, name)[part] for name in ("subject", "predicate", "text", "reason")}
        for name in ("p", "p_negated", "posterior"):
            numbers = getattr(self, name)[part]
            columns[name] = [None if isnan(number) else number for number in numbers.tolist()]
        columns["answer"] = [ANSWER_WORDS[code] or None for code in self.answer[part].tolist()]
        return (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))


def _as_belief(row: dict[str, Any], extra_names: list[str]) -> Belief:
    extra, word = tuple((name, row.pop(name)) for name in extra_names), row.pop("answer")
    return Belief(**row, answer={"true": True, "false": False}.get(word), abstained=word == "abstain", extra=extra)
