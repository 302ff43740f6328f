"""The rule bases that stand in where a command is given none."""

from loco_ray.logic.parser import parse
from loco_ray.rules.rulebase import Predicate, Rule, RuleBase


def _of_relation(name: str, words: str, rules: dict[str, str]) -> RuleBase:
    predicates = {name: Predicate(f"{{x}} is {words} {{y}}.", f"{{x}} is not {words} {{y}}.")}
    parsed = [Rule(title, parse(rule, predicates, arity=lambda _: 2)) for title, rule in rules.items()]
    return RuleBase("the built-in rules", predicates, parsed)


JUDGING = _of_relation(
    "better", "better than", {"one winner": "better(x, y) ^ better(y, x)", "transitive(better)": "transitive(better)"}
)
MATCHING = _of_relation("match", "the same as", {"one_to_one(match)": "one_to_one(match)"})
