"""Contradictions in plain sentences."""

from collections.abc import Sequence

from loco_ray.corpus.rulebase import RuleBase
from loco_ray.evaluation.metrics import Violation, find_violations
from loco_ray.records import Belief

COLUMNS = ["stage", "subject", "rule", "kind", "contradiction"]


def violation_rows(rule_base: RuleBase, stage: str, beliefs: Sequence[Belief]) -> list[dict[str, str]]:
    return [
        {
            "stage": stage,
            "subject": violation.subject,
            "rule": violation.rule.name if violation.rule else violation.beliefs[0].predicate,
            "kind": "negation" if not violation.rule else "hard rule" if violation.rule.weight is None else "soft rule",
            "contradiction": _in_words(rule_base, violation),
        }
        for violation in find_violations(rule_base, beliefs)
    ]


def _in_words(rule_base: RuleBase, violation: Violation) -> str:
    claims = [(belief, True) for belief in violation.beliefs]
    if violation.rule is None:
        claims.append((violation.beliefs[0], False))
    return " ".join(
        f"{'Accepts' if belief.believed else 'Rejects'}: {rule_base.say(belief.subject, belief.predicate, affirmed)}"
        for belief, affirmed in claims
    )
