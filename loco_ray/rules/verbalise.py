"""A rule about one subject, in English."""

from loco_ray.english.templates import mid_sentence
from loco_ray.logic.formula import Formula, Op, as_literal
from loco_ray.records import Case
from loco_ray.rules.grounding import ground
from loco_ray.rules.rulebase import Rule, RuleBase

_PATTERNS = {
    "~": ("it is not true that {}", ""),
    "&": ("{}", " and "),
    "|": ("{}", " or "),
    "^": ("an odd number of these hold: {}", "; "),
    "->": ("if {}", ", then "),
    "<->": ("{}", " if and only if "),
    "exactly_one": ("exactly one of these holds: {}", "; "),
    "at_most_one": ("at most one of these holds: {}", "; "),
}


def rule_in_words(rule_base: RuleBase, rule: Rule, subject: str) -> str:
    def clause(formula: Formula, under: str = "") -> str:
        if found := as_literal(formula):
            return mid_sentence(rule_base.say(subject, *found)).rstrip(".")
        assert isinstance(formula, Op)
        is_either = formula.kind == "^" and len(formula.args) == 2
        pattern, joiner = _PATTERNS["exactly_one" if is_either else formula.kind]
        text = pattern.format(joiner.join(clause(arg, under=formula.kind) for arg in formula.args))
        return text if not under or (under == "->" and formula.kind in "&|") else f"({text})"

    text = ("" if rule.weight is None else "usually, ") + clause(rule.formula)
    return f"{text[0].upper()}{text[1:]}."


def rules_about(rule_base: RuleBase, case: Case, predicate: str, most: int) -> str:
    """The first rules that mention the predicate, a line for each, to go ahead of a prompt."""
    rules = ground(rule_base, case).touching([predicate])[:most] if most else []
    return "".join(f"Rule: {rule_in_words(rule_base, rule, case.id)}\n" for rule in rules)
