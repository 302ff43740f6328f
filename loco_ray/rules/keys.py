"""What each row of a table of facts or beliefs is about, as columns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from loco_ray.io.coded import Coded, numbered
from loco_ray.records import EVERY_SUBJECT, RowId


@dataclass(frozen=True, eq=False)
class Keys:
    """A plain proposition has no subject, and a predicate of one entity no object."""

    subject: Coded
    predicate: Coded
    object: Coded
    group: Coded

    @classmethod
    def of(cls, rows: Iterable[RowId]) -> "Keys":
        return cls(*map(Coded.of, list(zip(*rows, strict=True)) or [()] * 4))

    @property
    def columns(self) -> tuple[Coded, ...]:
        return self.subject, self.predicate, self.object, self.group

    def __len__(self) -> int:
        return len(self.subject)

    def __add__(self, other: "Keys") -> "Keys":
        return Keys(*(own + more for own, more in zip(self.columns, other.columns, strict=True)))

    def at(self, row: int) -> RowId:
        return RowId(*(column.at(row) for column in self.columns))

    def rows(self, rows: slice | np.ndarray = slice(None)) -> list[RowId]:
        return list(map(RowId, *(column.cells(rows) for column in self.columns)))

    def take(self, rows: np.ndarray) -> "Keys":
        return Keys(*(column.take(rows) for column in self.columns))

    @cached_property
    def has_groups(self) -> bool:
        return any(self.group.values)

    @cached_property
    def has_pairs(self) -> bool:
        return any(self.object.values)

    @cached_property
    def for_every_subject(self) -> np.ndarray:
        """Which rows have no subject."""
        subjects = self.subject.values
        return self.subject.codes == (subjects.index(EVERY_SUBJECT) if EVERY_SUBJECT in subjects else -1)

    @cached_property
    def entities(self) -> np.ndarray:
        """A number for each row's subject. One name in two groups is two entities."""
        return numbered(self.group.codes, self.subject.codes)[1] if self.has_groups else self.subject.codes

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The first row of each key, and each row's place among those."""
        return numbered(*(column.codes for column in self.columns if len(column.values) > 1), np.zeros(len(self), int))

    def places_of(self, other: "Keys") -> np.ndarray:
        """For each of the other's rows, the first row here that has its key, or -1."""
        firsts, places = (self + other).distinct
        found = firsts[places[len(self) :]]
        return np.where(found < len(self), found, -1)
