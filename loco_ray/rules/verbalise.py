"""Rules and predicates in English."""

from collections import Counter

from loco_ray.english.templates import SUBJECT, mid_sentence
from loco_ray.logic.formula import Formula, Op, as_literal
from loco_ray.records import Atom, Case
from loco_ray.rules.grounding import ground
from loco_ray.rules.rulebase import Rule, RuleBase, predicate_of

_ANYONE = "X"
_EMPTY = ("is", "a", "an", "the", "about")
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
    """A rule about one entity speaks of the `subject`. Any other names its variables, in capitals."""

    def clause(formula: Formula, under: str = "") -> str:
        if found := as_literal(formula):
            atom, holds = found
            about = tuple(map(str.upper, atom.arguments)) if isinstance(atom, Atom) else ()
            return mid_sentence(rule_base.say(about or subject, predicate_of(atom), holds)).rstrip(".")
        assert isinstance(formula, Op)
        is_either = formula.kind == "^" and len(formula.args) == 2
        pattern, joiner = _PATTERNS["exactly_one" if is_either else formula.kind]
        text = pattern.format(joiner.join(clause(arg, under=formula.kind) for arg in formula.args))
        return text if not under or (under == "->" and formula.kind in "&|") else f"({text})"

    text = ("" if rule.weight is None else "usually, ") + clause(rule.formula)
    return f"{text[0].upper()}{text[1:]}."


def rules_about(rule_base: RuleBase, case: Case, predicate: str, most: int) -> str:
    """The first rules that mention the predicate, a line for each, to go ahead of a prompt."""
    if not most:
        return ""
    rules = ground(rule_base, case).touching([predicate])
    if rule_base.is_related(predicate):
        rules += [rule for rule in rule_base.rules if rule.relates and predicate in rule.names]
    subject = case.arguments[0] or _ANYONE
    return "".join(f"Rule: {rule_in_words(rule_base, rule, subject)}\n" for rule in rules[:most])


def topics(rule_base: RuleBase) -> dict[str, str]:
    """By predicate: its sentence without the subject, and without the opening words that tell it from no other."""
    sentences = {}
    for name, predicate in rule_base.predicates.items():
        sentences[name] = predicate.text.replace(SUBJECT, "").strip(" .").split() or [name]
    openings = Counter(tuple(words[:length]) for words in sentences.values() for length in range(1, len(words)))
    common = max(2, len(sentences) / 2)
    found = {}
    for name, words in sentences.items():
        start = 0
        while start < len(words) - 1 and (words[start] in _EMPTY or openings[tuple(words[: start + 1])] >= common):
            start += 1
        found[name] = " ".join(words[start:])
    return found


def longest_sentence(rule_base: RuleBase, subject: str) -> str:
    """The longest sentence about the subject, by its bytes. That is near enough to its tokens to leave it room."""
    sentences: list[str] = []
    for predicate in rule_base.predicates.values():
        for wording in predicate.wordings:
            sentences += wording
    return max(sentences, key=lambda sentence: len(sentence.encode()), default="").replace(SUBJECT, subject)
