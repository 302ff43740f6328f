"""Where contradictions gather, and those that the page lists."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from loco_ray.evaluation.violations import Violation
from loco_ray.logic.formula import FALSE, render, substitute
from loco_ray.rules.rulebase import RuleBase

MOST_OF_A_KIND = 1000
"""For each stage. It keeps the page small and its filter quick; violations.csv has them all."""
_MOST_CLAIMS = 6
_TOP = 10

Violations = Mapping[str, Sequence[Violation]]
"""By stage."""


class Entry(NamedTuple):
    stage: str
    kind: str
    subject: str
    rule: str
    formula: str
    """Empty where the rule's name says as much."""
    claims: list[tuple[bool, str]]
    more_claims: int


def listed(rule_base: RuleBase, violations: Violations) -> Iterator[Entry]:
    for stage, found in violations.items():
        by_kind: dict[str, list[Violation]] = {}
        for violation in found:
            by_kind.setdefault(violation.kind, []).append(violation)
        for _, some in sorted(by_kind.items()):
            # A sample, and not the first few, which would all be about the first few subjects.
            chosen = random.Random(0).sample(range(len(some)), min(len(some), MOST_OF_A_KIND))
            yield from (_entry(rule_base, stage, some[number]) for number in sorted(chosen))


def top_rules(violations: Violations, order: Iterable[str]) -> dict[str, list[int]]:
    """Without negation pairs, which apply to every statement and would crowd the rules out."""
    of_rules = {stage: [violation for violation in found if violation.rule] for stage, found in violations.items()}
    return _top(of_rules, order, lambda violation: violation.name)


def top_subjects(violations: Violations, order: Iterable[str]) -> dict[str, list[int]]:
    return _top(violations, order, lambda violation: violation.subject)


def _top(violations: Violations, order: Iterable[str], name_of: Callable[[Violation], str]) -> dict[str, list[int]]:
    """With a count for each stage, ranked by the first stage of `order`, then by the next."""
    counts = {stage: Counter(map(name_of, found)) for stage, found in violations.items()}
    ranking = [counts[stage] for stage in order]
    names = sorted(set().union(*ranking), key=lambda name: ([-counted[name] for counted in ranking], name))
    return {name: [counted[name] for counted in counts.values()] for name in names[:_TOP]}


def _entry(rule_base: RuleBase, stage: str, violation: Violation) -> Entry:
    rule, beliefs = None if violation.chain else violation.rule, violation.beliefs
    # Two accepted siblings break an exclusion, whatever is said of the others.
    accepted = {atom: True for atom, b in zip(rule.predicates, beliefs, strict=True) if b.believed} if rule else {}
    if rule and substitute(rule.formula, accepted) == FALSE:
        beliefs = [belief for belief in beliefs if belief.believed]
    if len(beliefs) > _MOST_CLAIMS:
        beliefs = sorted(beliefs, key=lambda belief: not belief.believed)
    claims = violation._replace(beliefs=beliefs[:_MOST_CLAIMS]).claims(rule_base)
    formula = render(rule.formula) if rule and len(rule.predicates) <= _MOST_CLAIMS else ""
    if _bare(formula) == _bare(violation.name):
        formula = ""
    more = len(beliefs[_MOST_CLAIMS:])
    return Entry(stage, violation.kind, violation.subject, violation.name, formula, claims, more)


def _bare(formula: str) -> str:
    return formula.translate(dict.fromkeys(map(ord, " ()")))
