"""Checks a rule base and its facts against each other, with no model."""

from dataclasses import dataclass, field
from typing import Any

from loco_ray.errors import located
from loco_ray.records import EVERY_SUBJECT
from loco_ray.rules.cases import Fact, cases_of, fact_table
from loco_ray.rules.grounding import ANY_SUBJECT, ground
from loco_ray.rules.rulebase import Rule, RuleBase

MAX_GROUND_RULES = 100_000_000


@dataclass(frozen=True)
class SubjectConflict:
    """Hard rules and facts that cannot all hold, though any fewer can. No subject: the rules clash by themselves."""

    subject: str | None
    rules: list[Rule]
    facts: list[Fact]

    def explain(self, rule_base: RuleBase) -> str:
        about = f"the facts about {self.subject!r} contradict the rules" if self.subject else "these cannot all hold"
        rules = [f"  rule: {rule.name}{_on(rule.line, rule.source)}" for rule in self.rules]
        facts = [f"  fact: {rule_base.say(f.subject, f.predicate, f.value)}{_on(f.line)}" for f in self.facts]
        return "\n".join([f"{about}:", *facts, *rules])

    def as_dict(self, rule_base: RuleBase) -> dict[str, Any]:
        facts = []
        for subject, predicate, value, _, line in self.facts:
            text = rule_base.say(subject, predicate, value)
            facts.append({"predicate": predicate, "value": value, "text": text, "line": line})
        return {"subject": self.subject, "rules": [rule.name for rule in self.rules], "facts": facts}


@dataclass(frozen=True)
class Findings:
    counts: dict[str, int]
    impossible: list[str]
    conflicts: list[SubjectConflict]
    rule_base: RuleBase = field(repr=False)

    def __str__(self) -> str:
        lines = [f"{name.replace('_', ' '):15}{count:>10,}" for name, count in self.counts.items()]
        conflicts = [f"conflict: {conflict.explain(self.rule_base)}" for conflict in self.conflicts]
        return "\n".join([*lines, *(conflicts or ["No conflicts."])])

    def as_dict(self) -> dict[str, Any]:
        conflicts = [conflict.as_dict(self.rule_base) for conflict in self.conflicts]
        return {**self.counts, "impossible": self.impossible, "conflicts": conflicts}


def find_conflicts(rule_base: RuleBase, facts: list[Fact]) -> Findings:
    rules = ground(rule_base, ANY_SUBJECT)
    counts = _counts(rule_base, facts)
    if clash := rules.theory.conflict({}):
        return Findings(
            counts, [], [SubjectConflict(None, [rules.hard[index] for index in clash.formulas], [])], rule_base
        )
    return Findings(counts, rules.impossible, _conflicts(rule_base, facts), rule_base)


def require_consistent(rule_base: RuleBase, facts: list[Fact], source: object) -> Findings:
    findings = find_conflicts(rule_base, facts)
    if findings.conflicts:
        first, others = findings.conflicts[0], len(findings.conflicts) - 1
        more = f"\n{others} more subjects are in conflict: `loco-ray check` lists them." if others else ""
        where = (source, first.facts[0].line) if first.facts else _place(rule_base, first.rules[0])
        raise located(*where, first.explain(rule_base) + more)
    return findings


def require_groundable(rule_base: RuleBase, facts: list[Fact], source: object) -> None:
    """Preparing a job may put every rule to every subject."""
    subjects, rules = len({fact.subject for fact in facts} - {EVERY_SUBJECT}), len(rule_base.rules)
    if subjects * rules > MAX_GROUND_RULES:
        cause = (
            f"{subjects:,} subjects under {rules:,} rules make {subjects * rules:,} ground rules, and the limit is "
            f"{MAX_GROUND_RULES:,}. Keep at most {MAX_GROUND_RULES // rules:,} subjects, or divide the rule base."
        )
        raise located(source, None, cause)


def _place(rule_base: RuleBase, rule: Rule) -> tuple[object, int | None]:
    return rule.source or rule_base.source, rule.line


def _on(line: int | None, file: str = "") -> str:
    place = ", ".join(filter(None, [file, f"line {line}" if line else ""]))
    return f" ({place})" if place else ""


def _conflicts(rule_base: RuleBase, facts: list[Fact]) -> list[SubjectConflict]:
    rows = {(fact.subject, fact.predicate): fact for fact in facts}
    conflicts = []
    for case in cases_of(fact_table(facts)):
        rules = ground(rule_base, case)
        if clash := rules.theory.conflict(case.facts):
            involved = [rows.get((case.id, name)) or rows[EVERY_SUBJECT, name] for name in clash.variables]
            conflicts.append(SubjectConflict(case.id, [rules.hard[index] for index in clash.formulas], involved))
    return conflicts


def _counts(rule_base: RuleBase, facts: list[Fact]) -> dict[str, int]:
    t1 = [fact for fact in facts if fact.predicate not in rule_base.t2_predicates]
    return {
        "rules": len(rule_base.rules),
        "predicates": len(rule_base.predicates),
        "subjects": len(cases_of(fact_table(facts))),
        "facts": len(facts),
        "t1_facts": len(t1),
        "t2_facts": len(facts) - len(t1),
        "t1_constraints": sum(len(ground(rule_base, case).touching(case.facts)) for case in cases_of(fact_table(t1))),
    }
