"""What one stage fixed, and what it broke, of the stage before."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from loco_ray.data.tables import Beliefs
from loco_ray.evaluation.answers import NEITHER, Answers
from loco_ray.evaluation.violations import Violation, find_violations
from loco_ray.records import Belief, Facts
from loco_ray.rules.rulebase import RuleBase

_EXAMPLES = 50


class Flip(NamedTuple):
    subject: str
    sentence: str
    accepted: bool
    p_before: float
    p_after: float


class Flips(NamedTuple):
    total: int
    largest: list[Flip]


class Changes(NamedTuple):
    fixed: Flips
    broken: Flips
    still_wrong: int
    contradictions_gone: int
    contradictions_new: int
    contradictions_kept: int


class Stage(NamedTuple):
    beliefs: Beliefs
    answers: Answers
    violations: Sequence[Violation]

    @classmethod
    def of(cls, rule_base: RuleBase, facts: Facts, beliefs: Sequence[Belief]) -> "Stage":
        table = Beliefs.of(beliefs)
        return cls(table, Answers.of(rule_base, facts, table), list(find_violations(rule_base, table)))


def _identity(violation: Violation) -> tuple:
    return violation.subject, violation.rule, *(belief.row for belief in violation.beliefs)


def changes(rule_base: RuleBase, before: Stage, after: Stage) -> Changes:
    places = before.beliefs.keys.places_of(after.beliefs.keys)
    truth, now = after.answers.truth, after.answers.believed
    earlier = np.append(before.answers.believed, NEITHER)[places]  # A place of -1 is a row that it lacks.
    is_judged = (truth != NEITHER) & (earlier != NEITHER) & (now != NEITHER)
    was_right, is_right = earlier == truth, now == truth

    def flips(which: np.ndarray) -> Flips:
        rows = np.flatnonzero(is_judged & which)
        moved = np.abs(after.beliefs.p[rows] - before.beliefs.p[places[rows]])
        shown = rows[np.argsort(-moved, kind="stable")[:_EXAMPLES]]
        largest = [
            Flip(new.subject, rule_base.say(new.row.arguments, new.predicate), new.believed, old.p, new.p)
            for old, new in zip(before.beliefs.rows(places[shown]), after.beliefs.rows(shown), strict=True)
        ]
        return Flips(len(rows), largest)

    fixed, broken = flips(is_right & ~was_right), flips(was_right & ~is_right)
    still_wrong = int((is_judged & ~was_right & ~is_right).sum())
    had, has = (set(map(_identity, stage.violations)) for stage in (before, after))
    return Changes(fixed, broken, still_wrong, len(had - has), len(has - had), len(had & has))
