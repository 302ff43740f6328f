"""Checks a rule base and its facts against each other, with no model."""

from dataclasses import dataclass

from loco_ray.errors import located
from loco_ray.logic.sat import Theory
from loco_ray.records import EVERY_SUBJECT, share_propositions
from loco_ray.rules.formats.facts import Fact, fact_table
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
        rules = [f"  rule: {rule.name}{_on(rule.line)}" for rule in self.rules]
        facts = [f"  fact: {rule_base.say(f.subject, f.predicate, f.value)}{_on(f.line)}" for f in self.facts]
        return "\n".join([f"{about}:", *facts, *rules])


@dataclass(frozen=True)
class Findings:
    counts: dict[str, int]
    impossible: list[str]
    conflicts: list[SubjectConflict]


def check(rule_base: RuleBase, facts: list[Fact]) -> Findings:
    theory = Theory([rule.formula for rule in rule_base.hard_rules])
    forced = theory.forced({}) if theory.allows({}) else {}
    impossible = [name for name, value in forced.items() if not value]
    return Findings(_counts(rule_base, facts), impossible, _conflicts(rule_base, theory, facts))


def require_consistent(rule_base: RuleBase, facts: list[Fact], source: object) -> Findings:
    findings = check(rule_base, facts)
    if findings.conflicts:
        first, others = findings.conflicts[0], len(findings.conflicts) - 1
        more = f"\n{others} more subjects are in conflict: `loco-ray check` lists them." if others else ""
        where = (source, first.facts[0].line) if first.facts else (rule_base.source, first.rules[0].line)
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


def _on(line: int | None) -> str:
    return f" (line {line})" if line else ""


def _conflicts(rule_base: RuleBase, theory: Theory, facts: list[Fact]) -> list[SubjectConflict]:
    if clash := theory.conflict({}):
        return [SubjectConflict(None, [rule_base.hard_rules[index] for index in clash.formulas], [])]
    rows = {(fact.subject, fact.predicate): fact for fact in facts}
    conflicts = []
    for subject, known in share_propositions(fact_table(facts)).items():
        if clash := theory.conflict(known):
            involved = [rows.get((subject, name)) or rows[EVERY_SUBJECT, name] for name in clash.variables]
            conflicts.append(SubjectConflict(subject, [rule_base.hard_rules[i] for i in clash.formulas], involved))
    return conflicts


def _counts(rule_base: RuleBase, facts: list[Fact]) -> dict[str, int]:
    t1 = [fact for fact in facts if fact.predicate not in rule_base.t2_predicates]
    return {
        "rules": len(rule_base.rules),
        "predicates": len(rule_base.predicates),
        "subjects": len(share_propositions(fact_table(facts))),
        "facts": len(facts),
        "t1_facts": len(t1),
        "t2_facts": len(facts) - len(t1),
        "t1_constraints": sum(len(rule_base.touching(known)) for known in share_propositions(fact_table(t1)).values()),
    }
