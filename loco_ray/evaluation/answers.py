"""A belief table's answers beside its facts, as columns of numbers, so that millions of rows are counted at once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loco_ray.data.tables import ABSTAINED, Beliefs
from loco_ray.evaluation.layout import Layout
from loco_ray.records import EVERY_SUBJECT, Belief, Facts, RowId, by_row, by_subject
from loco_ray.rules.groups import is_for_all_groups
from loco_ray.rules.keys import Keys
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.traits import backward, forward, traits_of

NO, YES, NEITHER = 0, 1, -1
OUTCOMES = {"tp": (YES, YES), "fp": (NO, YES), "fn": (YES, NO), "tn": (NO, NO)}
"""The truth and the answer of each."""


@dataclass(frozen=True)
class Answers:
    """Each array has an entry for each row."""

    layout: Layout
    truth: np.ndarray
    """NEITHER where the row has no fact."""
    believed: np.ndarray
    """NEITHER for an abstention."""
    negation_believed: np.ndarray
    """NEITHER where the negated sentence was not asked."""
    lean: np.ndarray
    """The probability, or the answer where it was corrected."""

    @classmethod
    def of(cls, rule_base: RuleBase, facts: Facts, beliefs: Sequence[Belief]) -> "Answers":
        table = Beliefs.of(beliefs)
        keys = table.keys
        if keys.has_pairs or keys.has_groups:
            truth = coded(map(by_row(facts).get, keys.rows()))
        else:
            known = [facts.get(name, {}).get for name in keys.subject.values]
            rows = zip(keys.subject.codes.tolist(), keys.predicate.cells(), strict=True)
            truth = coded(known[place](name) for place, name in rows) if facts else np.full(len(keys), NEITHER, np.int8)
        believed = np.where(table.answer == ABSTAINED, NEITHER, table.believed).astype(np.int8)
        negation_believed = np.where(np.isnan(table.p_negated), NEITHER, table.negation_believed).astype(np.int8)
        lean = np.where(table.answer < ABSTAINED, table.answer, table.p)
        return cls(Layout(rule_base, table, facts, truth), truth, believed, negation_believed, lean)

    @property
    def units(self) -> list[str]:
        return self.layout.units.values

    @property
    def unit(self) -> np.ndarray:
        return self.layout.units.codes

    @property
    def predicates(self) -> list[str]:
        return self.layout.keys.predicate.values

    @property
    def predicate(self) -> np.ndarray:
        return self.layout.keys.predicate.codes

    @cached_property
    def outcomes(self) -> dict[str, np.ndarray]:
        """Which rows have each outcome."""
        return {name: (self.truth == truth) & (self.believed == answer) for name, (truth, answer) in OUTCOMES.items()}

    def by_unit(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.unit[rows], minlength=len(self.units))

    def by_predicate(self, rows: np.ndarray) -> np.ndarray:
        return np.bincount(self.predicate[rows], minlength=len(self.predicates))

    def having(self, rows: np.ndarray) -> np.ndarray:
        """Which units have any of these rows. What holds for all is a unit only where there is no other."""
        named = rows & ~self.layout.for_all
        return self.by_unit(named if named.any() else rows) > 0

    def answered(self, believed: np.ndarray, negation_believed: np.ndarray) -> "Answers":
        where_asked = np.where(self.negation_believed == NEITHER, NEITHER, negation_believed).astype(np.int8)
        answers = believed.astype(np.int8)
        return replace(self, believed=answers, negation_believed=where_asked, lean=answers)


def coded(values: Iterable[bool | None]) -> np.ndarray:
    return np.array([NEITHER if value is None else value for value in values], np.int8)


def facts_as_asked(rule_base: RuleBase, facts: Facts, asked: Keys) -> Facts:
    """The facts, moved to the rows that answer them where the table has none under their own key.

    A fact for all subjects goes to each one that was asked, and a pair's to the other way round, by the hard rules.
    """
    if not (asked.has_pairs or facts.get(EVERY_SUBJECT)):
        return facts
    stated, rows = by_row(facts), set(asked.rows())
    turned: dict[RowId, bool] = {}
    for row, value in stated.items():
        if is_for_all_groups(row) and row not in rows:
            own = asked.rows(np.flatnonzero(asked.predicate.apply(row.predicate.__eq__)))
            turned |= {each: stated.get(each, value) for each in list(own) or [row]}
            continue
        reverse = row._replace(subject=row.object, object=row.subject)
        if row.object and row not in rows and reverse in rows and reverse not in stated:
            forced = traits_of(rule_base).forced({forward(row.predicate): value})
            if backward(row.predicate) in forced:
                row, value = reverse, forced[backward(row.predicate)]
        turned[row] = value
    return by_subject(turned)
