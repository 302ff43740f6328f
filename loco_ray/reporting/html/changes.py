"""What one stage fixed, and what it broke, of the stage before."""

from collections.abc import Sequence
from typing import NamedTuple

from loco_ray.data.tables import belief_table
from loco_ray.evaluation.violations import Violation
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
    beliefs: Sequence[Belief]
    violations: Sequence[Violation]


def _identity(violation: Violation) -> tuple:
    return violation.subject, violation.rule, *(belief.row for belief in violation.beliefs)


def changes(rule_base: RuleBase, facts: Facts, before: Stage, after: Stage) -> Changes:
    earlier = belief_table(belief for belief in before.beliefs if not belief.abstained)
    by_outcome: dict[tuple[bool, bool], list[tuple[Belief, Belief]]] = {}
    for new in after.beliefs:
        old = earlier.get(new.subject, {}).get(new.key)
        truth = facts.get(new.subject, {}).get(new.key)
        if old and truth is not None and not new.abstained and not old.believed == new.believed == truth:
            by_outcome.setdefault((old.believed == truth, new.believed == truth), []).append((old, new))

    def flips(was_right: bool) -> Flips:
        pairs = sorted(by_outcome.get((was_right, not was_right), []), key=lambda pair: -abs(pair[1].p - pair[0].p))
        largest = [
            Flip(new.subject, rule_base.say(new.row.arguments, new.predicate), new.believed, old.p, new.p)
            for old, new in pairs[:_EXAMPLES]
        ]
        return Flips(len(pairs), largest)

    had, has = (set(map(_identity, stage.violations)) for stage in (before, after))
    still_wrong = len(by_outcome.get((False, False), []))
    return Changes(flips(False), flips(True), still_wrong, len(had - has), len(has - had), len(had & has))
