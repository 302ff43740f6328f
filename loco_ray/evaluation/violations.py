"""Contradictions in plain sentences."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loco_ray.evaluation.beliefs import belief_table
from loco_ray.logic.formula import holds
from loco_ray.records import Belief, Case, share_propositions
from loco_ray.rules.grounding import ground
from loco_ray.rules.rulebase import Rule, RuleBase

COLUMNS = ["stage", "subject", "rule", "kind", "contradiction"]


class Violation(NamedTuple):
    subject: str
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
        return [(b.believed, rule_base.say(b.subject, b.predicate, affirmed)) for b, affirmed in asked]


def find_violations(rule_base: RuleBase, beliefs: Sequence[Belief]) -> Iterator[Violation]:
    answered = [belief for belief in beliefs if not belief.abstained]
    for subject, own in share_propositions(belief_table(answered)).items():
        believed = {name: belief.believed for name, belief in own.items()}
        for rule in ground(rule_base, Case.about(subject)).touching(own):
            if all(name in own for name in rule.predicates) and not holds(rule.formula, believed):
                yield Violation(subject, rule, [own[name] for name in rule.predicates])
    yield from (Violation(b.subject, None, [b]) for b in answered if b.believed == b.negation_believed)


def violation_rows(rule_base: RuleBase, stage: str, beliefs: Sequence[Belief]) -> list[dict[str, str]]:
    return [
        {
            "stage": stage,
            "subject": violation.subject,
            "rule": violation.name,
            "kind": violation.kind,
            "contradiction": " ".join(
                f"{'Accepts' if accepted else 'Rejects'}: {text}" for accepted, text in violation.claims(rule_base)
            ),
        }
        for violation in find_violations(rule_base, beliefs)
    ]
