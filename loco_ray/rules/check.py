"""Checks a rule base and its facts against each other, with no model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from loco_ray.errors import located
from loco_ray.records import EVERY_SUBJECT
from loco_ray.rules.blocks import blocks_of
from loco_ray.rules.cases import Fact
from loco_ray.rules.conflicts import Clash, clash_of_rules, clashes_in
from loco_ray.rules.grounding import ANY_SUBJECT, ground
from loco_ray.rules.keys import Keys
from loco_ray.rules.review import Remark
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
        """The conflict of these rules and facts, filed under the first subject that the facts name."""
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
        spans_subjects = len(self.subjects) > 1 or bool(self.groups)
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
    remarks: Sequence[Remark] = ()
    """On a policy."""
    doubtful: Any = field(default=None, repr=False)
    """Where a model was asked: the labelled items, most doubtful first."""

    @property
    def is_sound(self) -> bool:
        return not (self.conflicts or any(remark.kind == "clash" for remark in self.remarks))

    def __str__(self) -> str:
        lines = [f"{name.replace('_', ' '):15}{count:>10,}" for name, count in self.counts.items()]
        conflicts = [f"conflict: {conflict.explain(self.rule_base)}" for conflict in self.conflicts]
        return "\n".join([*lines, *map(str, self.remarks), *conflicts, *["No conflicts."] * self.is_sound])

    def as_dict(self) -> dict[str, Any]:
        conflicts = [conflict.as_dict(self.rule_base) for conflict in self.conflicts]
        remarks = {"remarks": [remark._asdict() for remark in self.remarks]} if self.rule_base.policy else {}
        return {**self.counts, "impossible": self.impossible, "conflicts": conflicts, **remarks}


def find_conflicts(rule_base: RuleBase, facts: list[Fact]) -> Findings:
    counts = _counts(rule_base, facts)
    if clash := clash_of_rules(rule_base):
        return Findings(counts, [], [SubjectConflict(None, clash.rules, [])], rule_base)
    return Findings(counts, _impossible(rule_base), conflicts_among(rule_base, facts), rule_base)


def conflicts_among(rule_base: RuleBase, facts: Sequence[Fact]) -> list[SubjectConflict]:
    """The conflicts, in the order of the facts. Of those among one subject's own facts, only the first is given."""
    keys, values = Keys.of(fact.row for fact in facts), np.array([fact.value for fact in facts], np.int8)
    found: dict[object, Clash] = {}
    for block in blocks_of(rule_base, keys):
        for clash in clashes_in(block, values) if block.component.has_hard_rules else ():
            about = {keys.at(row).pair for row in clash.rows if not keys.for_every_subject[row]}
            is_of_one = len(about) == 1 and not block.component.relates
            found.setdefault(about.pop() if is_of_one else tuple(clash.rows), clash)
    ordered = sorted(found.values(), key=lambda clash: min(clash.rows, default=0))
    return [SubjectConflict.among(rules, _in_a_row([facts[row] for row in rows])) for rules, rows in ordered]


def require_consistent(rule_base: RuleBase, facts: list[Fact], source: object) -> Findings:
    findings = find_conflicts(rule_base, facts)
    if findings.conflicts:
        first, others = findings.conflicts[0], len(findings.conflicts) - 1
        more = f"\n{others} more conflicts were found: `loco-ray check` lists them." if others else ""
        where = (source, first.facts[0].line) if first.facts else _place(rule_base, first.rules[0])
        raise located(*where, first.explain(rule_base) + more)
    return findings


def require_groundable(rule_base: RuleBase, facts: list[Fact], source: object) -> None:
    """Refuses too many subjects for the rules, since preparing a job may put every rule to every subject."""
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


def _impossible(rule_base: RuleBase) -> list[str]:
    impossible = [name for name in ground(rule_base, ANY_SUBJECT).impossible if name not in rule_base.policy]
    for component in rule_base.components:
        if component.relations and (on_a_pair := ground(component, ANY_PAIR)).theory.allows({}):
            impossible += [name for name in component.relations if forward(name) in on_a_pair.impossible]
    return impossible


def _in_a_row(facts: list[Fact]) -> list[Fact]:
    """Each fact followed, where it can be, by one that goes on from its object: a cycle then reads as one."""
    waiting = dict.fromkeys(sorted(facts, key=lambda fact: fact.line or 0))
    from_subject = {fact.subject: fact for fact in reversed(waiting) if fact.value and fact.object}
    ordered = []
    for fact in list(waiting):
        while fact in waiting:
            del waiting[fact]
            ordered.append(fact)
            fact = from_subject.get(fact.object, fact)
    return ordered


def _counts(rule_base: RuleBase, facts: list[Fact]) -> dict[str, int]:
    t1 = [fact for fact in facts if fact.predicate not in rule_base.t2_predicates]
    rules = ground(rule_base, ANY_SUBJECT)
    t1_names: dict[tuple[str, ...], list[str]] = {}
    for fact in t1:
        t1_names.setdefault(fact.row.pair, []).append(fact.predicate)
    for_all = t1_names.pop(("", EVERY_SUBJECT), []) if len(t1_names) > 1 else []
    subjects = {(fact.group, name) for fact in facts for name in fact.row.arguments if name}
    counts = {
        "rules": len(rule_base.written_rules),
        "predicates": len(rule_base.predicates),
        "subjects": len(subjects) or int(bool(facts)),
        "facts": len(facts),
        "t1_facts": len(t1),
        "t2_facts": len(facts) - len(t1),
        "t1_constraints": sum(len(rules.touching(names + for_all)) for names in t1_names.values()),
    }
    if policy := rule_base.policy:
        counts |= {"fields": len(policy.fields), "decisions": len(policy.decisions)}
    if rule_base.relates:
        counts["groups"] = len({fact.group for fact in facts if fact.subject})
        counts["pairs"] = len({fact.row.pair for fact in facts if fact.object})
    return counts
