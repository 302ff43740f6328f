"""Contradictions in plain sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from loco_ray.data.tables import Beliefs
from loco_ray.evaluation.answers import NEITHER, Answers
from loco_ray.evaluation.checks import Check, Checks
from loco_ray.records import EVERY_SUBJECT, Belief, RowId
from loco_ray.rules.conflicts import clashes_in
from loco_ray.rules.rulebase import Rule, RuleBase

COLUMNS = ["stage", "subject", "rule", "kind", "contradiction", "excerpt"]
_EXCERPT_LENGTH = 100
_MOST_REJECTED = 12


class Violation(NamedTuple):
    subject: str
    """With relations, the group, or where there is none the first entity."""
    rule: Rule | None
    """None where a sentence and its negation got the same answer."""
    beliefs: list[Belief]
    chain: tuple[Rule, ...] = ()
    """All the rules, where the answers break them through a statement that has no answer."""

    @property
    def name(self) -> str:
        if not self.rule:
            return self.beliefs[0].predicate
        return "; ".join(rule.name for rule in self.chain or [self.rule])

    @property
    def kind(self) -> str:
        return "negation" if not self.rule else "hard rule" if self.rule.weight is None else "soft rule"

    def claims(self, rule_base: RuleBase) -> list[tuple[bool, str]]:
        """Whether each sentence was accepted, and the sentence."""
        asked = [(belief, True) for belief in self.beliefs] + ([] if self.rule else [(self.beliefs[0], False)])
        return [(b.believed, rule_base.say(b.row.arguments, b.predicate, affirmed)) for b, affirmed in asked]


class _Broken(NamedTuple):
    """A `Violation`, by the numbers of its rows."""

    rule: Rule | None
    rows: Sequence[int]
    subject: str = ""
    chain: Sequence[Rule] = ()


def find_violations(rule_base: RuleBase, beliefs: Sequence[Belief]) -> Iterator[Violation]:
    """Every contradiction: of single rules subject by subject, then of chains of rules, then of negation pairs."""
    table = Beliefs.of(beliefs)
    found = list(_broken(Answers.of(rule_base, {}, table)))
    named = list({row for each in found for row in each.rows})
    belief_of = dict(zip(named, table.rows(np.array(named, int)), strict=True))
    for rule, rows, subject, chain in found:
        own = [belief_of[row] for row in rows]
        name = subject or next(filter(None, (belief.group or belief.subject for belief in own)), "")
        yield Violation(name, rule, own, tuple(chain))


def _broken(answers: Answers) -> Iterator[_Broken]:
    checks, layout = Checks(answers), answers.layout
    broken = [check for check in checks.of_rules() if check.violated]
    yield from _broken_by_entities(answers, [check for check in broken if not check.instances])
    for check in broken:
        if check.instances and layout.graph:
            for rows in layout.graph.row_of_atom[check.instances.atoms[check.failures]].tolist():
                yield _Broken(check.rule, rows)
    for component, values in checks.untested(checks.rows_that_break(broken)):
        for block in layout.blocks(component) if len(checks.rows_in_broken_chains(component, values)) else ():
            for rules, rows in clashes_in(block, values):
                yield from [_Broken(rules[0], rows, chain=rules)] if rows else ()
    for row in np.flatnonzero(checks.alike).tolist():
        yield _Broken(None, [row])


def _broken_by_entities(answers: Answers, checks: Sequence[Check]) -> Iterator[_Broken]:
    layout, keys = answers.layout, answers.layout.keys
    failures = [(entity, check.rule) for check in checks for entity in check.failures.tolist()]
    firsts = layout.row_of_entity[[entity for entity, _ in failures]]
    is_concerned = np.isin(keys.entities, keys.entities[firsts]) | keys.for_every_subject
    answered = np.flatnonzero(is_concerned & (answers.believed != NEITHER))
    row_of = dict(zip(keys.rows(answered), answered.tolist(), strict=True))
    for entity, rule in sorted(failures, key=lambda each: each[0]):
        assert rule
        subject, _, _, group = keys.at(layout.row_of_entity[entity])
        own = (RowId(subject, name, "", group) for name in rule.predicates)
        rows = [row_of[key if key in row_of else RowId(EVERY_SUBJECT, key.predicate)] for key in own]
        yield _Broken(rule, rows, group or subject)


def violation_rows(
    rule_base: RuleBase, stage: str, beliefs: Sequence[Belief], texts: Mapping[str, str] = {}
) -> list[dict[str, str]]:
    """A row for each contradiction. `texts` has the subjects' documents, by id."""
    return [
        {
            "stage": stage,
            "subject": violation.subject,
            "rule": violation.name,
            "kind": violation.kind,
            "contradiction": _in_words(rule_base, violation),
            "excerpt": excerpt(texts.get(violation.subject, "")),
        }
        for violation in find_violations(rule_base, beliefs)
    ]


def excerpt(text: str) -> str:
    """The start of a text, on one line."""
    line = " ".join(text.split(maxsplit=_EXCERPT_LENGTH)[:_EXCERPT_LENGTH])
    return line if len(line) <= _EXCERPT_LENGTH else line[: _EXCERPT_LENGTH - 1].rstrip() + "…"


def _in_words(rule_base: RuleBase, violation: Violation) -> str:
    """The contradiction in sentences. Many rejected ones are only counted, or they would bury the accepted ones."""
    if rule_base.policy.is_used and violation.rule:  # No model accepted a field.
        return " ".join(rule_base.say(each.subject, each.predicate, each.believed) for each in violation.beliefs)
    accepted = [belief for belief in violation.beliefs if belief.believed]
    rejected = len(violation.beliefs) - len(accepted)
    rest = []
    if rejected > _MOST_REJECTED:
        violation = violation._replace(beliefs=accepted)
        rest = [f"Rejects the other {rejected:,}." if accepted else f"Rejects all {rejected:,} sentences."]
    claims = [f"{'Accepts' if believed else 'Rejects'}: {text}" for believed, text in violation.claims(rule_base)]
    return " ".join(claims + rest)
