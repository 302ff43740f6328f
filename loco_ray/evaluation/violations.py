"""Contradictions in plain sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from loco_ray.evaluation.answers import Answers
from loco_ray.evaluation.beliefs import belief_table
from loco_ray.evaluation.consistency import negation_pairs, rule_checks
from loco_ray.evaluation.group_answers import GroupAnswers
from loco_ray.logic.bitwise import as_flags
from loco_ray.records import Belief, share_propositions
from loco_ray.rules.rulebase import Rule, RuleBase
from loco_ray.rules.verdicts import broken as broken_instances

COLUMNS = ["stage", "subject", "rule", "kind", "contradiction", "excerpt"]
_EXCERPT_LENGTH = 100
_MOST_REJECTED = 12


class Violation(NamedTuple):
    subject: str
    """With relations, the group, or where there is none the first entity."""
    rule: Rule | None
    """None where a sentence and its negation got the same answer."""
    beliefs: list[Belief]

    @property
    def name(self) -> str:
        return self.rule.name if self.rule else self.beliefs[0].predicate

    @property
    def kind(self) -> str:
        return "negation" if not self.rule else "hard rule" if self.rule.weight is None else "soft rule"

    def claims(self, rule_base: RuleBase) -> list[tuple[bool, str]]:
        """Whether each sentence was accepted, and the sentence."""
        asked = [(belief, True) for belief in self.beliefs] + ([] if self.rule else [(self.beliefs[0], False)])
        return [(b.believed, rule_base.say(b.row.arguments, b.predicate, affirmed)) for b, affirmed in asked]


def find_violations(rule_base: RuleBase, beliefs: Sequence[Belief]) -> Iterator[Violation]:
    """Subject by subject in the order of the rules, and then the negation pairs."""
    if rule_base.relates:
        yield from _in_groups(GroupAnswers.of(rule_base, {}, beliefs))
        return
    answers = Answers.of({}, beliefs)
    broken_by: dict[int, list[Rule]] = {}
    for rule, _, broken in rule_checks(rule_base, answers.columns(answers.believed)):
        for place in np.flatnonzero(as_flags(broken, len(answers.subjects))).tolist():
            broken_by.setdefault(place, []).append(rule)
    table = share_propositions(belief_table(belief for belief in beliefs if not belief.abstained))
    for place, rules in sorted(broken_by.items()):
        subject = answers.subjects[place]
        own = table[subject]
        yield from (Violation(subject, rule, [own[name] for name in rule.predicates]) for rule in rules)
    _, alike = negation_pairs(answers)
    for row in np.flatnonzero(alike).tolist():
        yield Violation(beliefs[row].subject, None, [beliefs[row]])


def _in_groups(table: GroupAnswers) -> Iterator[Violation]:
    def about(rule: Rule | None, rows: list[int]) -> Violation:
        beliefs = [table.beliefs[row] for row in rows]
        return Violation(next(filter(None, (each.group or each.subject for each in beliefs)), ""), rule, beliefs)

    for instances in table.asked:
        for rows in table.row_of_atom[instances.atoms[broken_instances(instances, table.believed)]].tolist():
            yield about(instances.rule, rows)
    for row in np.flatnonzero(negation_pairs(table.answers)[1]).tolist():
        yield about(None, [row])


def violation_rows(
    rule_base: RuleBase, stage: str, beliefs: Sequence[Belief], texts: Mapping[str, str] = {}
) -> list[dict[str, str]]:
    """`texts` has the subjects' documents, by id."""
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
    """A wide rule's rejected sentences are only counted: they would bury the few that were accepted."""
    accepted = [belief for belief in violation.beliefs if belief.believed]
    rejected = len(violation.beliefs) - len(accepted)
    rest = []
    if rejected > _MOST_REJECTED:
        violation = violation._replace(beliefs=accepted)
        rest = [f"Rejects the other {rejected:,}." if accepted else f"Rejects all {rejected:,} sentences."]
    claims = [f"{'Accepts' if believed else 'Rejects'}: {text}" for believed, text in violation.claims(rule_base)]
    return " ".join(claims + rest)
