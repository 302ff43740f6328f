"""A belief table as columns of numbers beside its facts, so that millions of rows are counted at once."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loco_ray.evaluation.belief_columns import ABSTAINED, BeliefColumns
from loco_ray.logic.bitwise import Verdict, as_mask
from loco_ray.records import EVERY_SUBJECT, Belief, Facts, T

NO, YES, NEITHER = 0, 1, -1
OUTCOMES = {"tp": (YES, YES), "fp": (NO, YES), "fn": (YES, NO), "tn": (NO, NO)}
"""The truth and the answer of each."""


@dataclass(frozen=True)
class Answers:
    """Each array has an entry for each row. In a bit mask, bit `n` stands for `subjects[n]`."""

    subjects: list[str]
    predicates: list[str]
    subject: np.ndarray
    predicate: np.ndarray
    truth: np.ndarray
    """NEITHER where the row has no fact."""
    believed: np.ndarray
    """NEITHER for an abstention."""
    negation_believed: np.ndarray
    """NEITHER where the negated sentence was not asked."""
    facts: dict[str, Verdict]
    """By predicate, also where nothing was asked."""

    @classmethod
    def of(cls, facts: Facts, beliefs: Sequence[Belief]) -> "Answers":
        if isinstance(beliefs, BeliefColumns):
            subjects, subject = beliefs.subject.values, beliefs.subject.codes.astype(np.int64)
            predicates, predicate = beliefs.predicate.values, beliefs.predicate.codes.astype(np.int64)
            believed = np.where(beliefs.answer == ABSTAINED, NEITHER, beliefs.believed).astype(np.int8)
            negation_believed = np.where(np.isnan(beliefs.p_negated), NEITHER, beliefs.negation_believed).astype(
                np.int8
            )
        else:
            subjects, subject = numbered(belief.subject for belief in beliefs)
            predicates, predicate = numbered(belief.predicate for belief in beliefs)
            believed = coded(None if belief.abstained else belief.believed for belief in beliefs)
            negation_believed = coded(belief.negation_believed for belief in beliefs)
        known = [facts.get(name, {}) for name in subjects]
        rows = zip(subject.tolist(), predicate.tolist(), strict=True)
        truth = coded(known[place].get(predicates[number]) for place, number in rows)
        columns = _fact_columns(known, facts.get(EVERY_SUBJECT, {}))
        return cls(subjects, predicates, subject, predicate, truth, believed, negation_believed, columns)

    def baselines(self, training: Facts | None = None) -> dict[str, "Answers"]:
        """The same statements, answered without thought. The lookup table is made of the training facts."""
        commonly_true = self.by_predicate(self.truth == YES) > self.by_predicate(self.truth == NO)
        commonest = commonly_true[self.predicate]
        yes = np.ones(len(self.truth), bool)
        baselines = {
            "always_yes": self.answered(yes, yes),
            "always_no": self.answered(~yes, ~yes),
            "ignore_subject": self.answered(commonest, ~commonest),
        }
        if seen := Counter(fact for known in (training or {}).values() for fact in known.items()):
            looked_up = np.array([seen[name, True] >= seen[name, False] for name in self.predicates], bool)
            baselines["lookup_table"] = self.answered(looked_up[self.predicate], ~looked_up[self.predicate])
        return baselines

    @cached_property
    def outcomes(self) -> dict[str, np.ndarray]:
        """Which rows have each outcome."""
        return {name: (self.truth == truth) & (self.believed == answer) for name, (truth, answer) in OUTCOMES.items()}

    @cached_property
    def shared(self) -> np.ndarray:
        """Which rows are about a plain proposition, and so count for every subject."""
        return self.subject == (self.subjects.index(EVERY_SUBJECT) if EVERY_SUBJECT in self.subjects else -1)

    def by_subject(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.subject[rows], minlength=len(self.subjects))

    def by_predicate(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.predicate[rows], minlength=len(self.predicates))

    def having(self, rows: np.ndarray) -> np.ndarray:
        """Which subjects have any of these rows. The empty subject is one only where there is no other."""
        named = rows & ~self.shared
        return self.by_subject(named if named.any() else rows) > 0

    def columns(self, values: np.ndarray) -> dict[str, Verdict]:
        """By predicate, the subjects with each value, so that a rule is checked once for all of them."""
        answered = self.believed != NEITHER
        own = answered & ~self.shared
        columns = _columns(self.predicates, self.predicate[own], self.subject[own], values[own])
        everyone = as_mask(self.having(answered))
        for row in np.flatnonzero(answered & self.shared & (values != NEITHER)):
            name = self.predicates[self.predicate[row]]
            columns[name] = _filled(columns[name], everyone, values[row] == YES)
        return columns

    def answered(self, believed: np.ndarray, negation_believed: np.ndarray) -> "Answers":
        where_asked = np.where(self.negation_believed == NEITHER, NEITHER, negation_believed)
        return replace(self, believed=believed.astype(np.int8), negation_believed=where_asked)


def numbered(names: Iterable[T]) -> tuple[list[T], np.ndarray]:
    """The distinct names in order of appearance, and each entry's place among them."""
    places: dict[T, int] = {}
    numbers = np.array([places.setdefault(name, len(places)) for name in names], np.int64)
    return list(places), numbers


def coded(values: Iterable[bool | None]) -> np.ndarray:
    return np.array([NEITHER if value is None else value for value in values], np.int8)


def _fact_columns(by_subject: list[Mapping[str, bool]], shared: Mapping[str, bool]) -> dict[str, Verdict]:
    predicates, predicate = numbered(name for known in by_subject for name in known)
    subject = np.repeat(np.arange(len(by_subject)), np.array([len(known) for known in by_subject], np.int64))
    values = coded(value for known in by_subject for value in known.values())
    columns = _columns(predicates, predicate, subject, values)
    for name, value in shared.items():
        columns[name] = _filled(columns.get(name, Verdict()), (1 << len(by_subject)) - 1, value)
    return columns


def _columns(names: list[str], predicate: np.ndarray, subject: np.ndarray, values: np.ndarray) -> dict[str, Verdict]:
    masks = []
    for value in (YES, NO):
        rows = values == value
        packed = np.zeros((len(names), subject.max(initial=0) // 8 + 1), np.uint8)
        bits = (1 << subject[rows] % 8).astype(np.uint8)
        np.bitwise_or.at(packed, (predicate[rows], subject[rows] // 8), bits)
        masks.append([int.from_bytes(line.tobytes(), "little") for line in packed])
    return {name: Verdict(true, false) for name, true, false in zip(names, *masks, strict=True)}


def _filled(column: Verdict, subjects: int, value: bool) -> Verdict:
    """The column with this value for those of the subjects that have none of their own."""
    rest = subjects & ~column.known
    return Verdict(column.true | rest, column.false) if value else Verdict(column.true, column.false | rest)
