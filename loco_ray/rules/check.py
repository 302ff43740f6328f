"""Checks a rule base and its facts against each other, with no model."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from loco_ray.errors import located
from loco_ray.records import EVERY_SUBJECT
from loco_ray.rules.cases import Fact, cases_of, fact_table
from loco_ray.rules.grounding import ANY_SUBJECT, ground
from loco_ray.rules.rulebase import Rule, RuleBase
from loco_ray.rules.traits import ANY_PAIR, forward

MAX_GROUND_RULES = 100_000_000
_MOST_NAMED = 6


@dataclass(frozen=True)
class SubjectConflict:
    """Hard rules and facts that cannot all hold, though any fewer can. No subject: the rules clash by themselves."""

    subject: str | None
    rules: list[Rule]
    facts: list[Fact]

    @classmethod
    def among(cls, rules: list[Rule], facts: list[Fact]) -> "SubjectConflict":
        """Of several subjects, it goes under the first."""
        return cls(next((fact.subject for fact in facts if fact.subject), None), rules, facts)

    @property
    def subjects(self) -> list[str]:
        named = [self.subject, *(name for fact in self.facts for name in fact.row.arguments)]
        return list(filter(None, dict.fromkeys(named)))

    @property
    def groups(self) -> list[str]:
        return list(filter(None, dict.fromkeys(fact.group for fact in self.facts)))

    def explain(self, rule_base: RuleBase) -> str:
        whom = _listed(self.subjects) + (f" in {_listed(self.groups)}" if self.groups else "")
        about = f"the facts about {whom} contradict the rules" if self.subject else "these cannot all hold"
        rules = [f"  rule: {rule.name}{_on(rule.line, rule.source)}" for rule in self.rules]
        facts = [f"  fact: {rule_base.say(f.row.arguments, f.predicate, f.value)}{_on(f.line)}" for f in self.facts]
        return "\n".join([f"{about}:", *facts, *rules])

    def as_dict(self, rule_base: RuleBase) -> dict[str, Any]:
        facts = []
        spans_subjects = rule_base.relates or len(self.subjects) > 1
        for fact in self.facts:
            text = rule_base.say(fact.row.arguments, fact.predicate, fact.value)
            about = {key: value for key, value in fact.row._asdict().items() if value and spans_subjects}
            facts.append(about | {"predicate": fact.predicate, "value": fact.value, "text": text, "line": fact.line})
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
    if rule_base.relates:
        return _findings_in_groups(rule_base, facts)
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
        what = "conflicts were found" if rule_base.relates else "subjects are in conflict"
        more = f"\n{others} more {what}: `loco-ray check` lists them." if others else ""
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


def _listed(names: Iterable[str]) -> str:
    *others, last = list(map(repr, names)) or [""]
    if len(others) >= _MOST_NAMED:
        others, last = others[: _MOST_NAMED - 1], f"{len(others) - _MOST_NAMED + 2:,} more"
    return f"{', '.join(others)} and {last}" if others else last


def _findings_in_groups(rule_base: RuleBase, facts: list[Fact]) -> Findings:
    from loco_ray.rules.joint_conflicts import clash_of_rules, clashes_in_groups  # SciPy is slow to import.

    counts = {
        "rules": len(rule_base.rules),
        "predicates": len(rule_base.predicates),
        "groups": len({fact.group for fact in facts if fact.subject}),
        "subjects": len({(fact.group, name) for fact in facts for name in fact.row.arguments if name}),
        "pairs": len({fact.row.pair for fact in facts if fact.object}),
        "facts": len(facts),
    }
    if clash := clash_of_rules(rule_base):
        return Findings(counts, [], [SubjectConflict.among(*clash)], rule_base)
    impossible = ground(rule_base, ANY_SUBJECT).impossible
    on_a_pair = ground(rule_base, ANY_PAIR)
    if on_a_pair.theory.allows({}):
        impossible = impossible + [name for name in rule_base.relations if forward(name) in on_a_pair.impossible]
    conflicts = [SubjectConflict.among(*clash) for clash in clashes_in_groups(rule_base, facts)]
    return Findings(counts, impossible, conflicts, rule_base)


def _conflicts(rule_base: RuleBase, facts: list[Fact]) -> list[SubjectConflict]:
    rows = {(fact.subject, fact.predicate): fact for fact in facts}
    conflicts = []
    cases = cases_of(fact_table(facts))
    for case in cases:
        rules = ground(rule_base, case)
        if clash := rules.theory.conflict(case.facts):
            involved = [rows.get((case.id, name)) or rows[EVERY_SUBJECT, name] for name in clash.variables]
            conflicts.append(SubjectConflict(case.id, [rules.hard[index] for index in clash.formulas], involved))
    if rule_base.propositions and len(cases) > 1:
        from loco_ray.rules.joint_conflicts import clashes_over_propositions

        conflicts += [SubjectConflict.among(*clash) for clash in clashes_over_propositions(rule_base, facts, cases)]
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
