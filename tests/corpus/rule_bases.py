"""Rule bases for tests, made from trees or written out."""

from loco_ray.corpus.readers.rules import read_rules
from loco_ray.corpus.rulebase import Predicate, Rule, RuleBase
from loco_ray.logic.parser import parse
from tests.logic.truth_tables import text_of

BIRDS = """\
predicates:
  penguin: "{x} is a penguin."
  bird: "{x} is a bird."
  flies: {text: "{x} can fly.", negated: "{x} cannot fly."}
  animal: "{x} is an animal."
rules:
  - penguin -> bird
  - {name: penguins stay down, rule: "penguin -> ~flies"}
  - bird -> animal
  - {name: most birds fly, rule: "bird -> flies", weight: 0.5}
"""


def written(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def birds(folder):
    return read_rules(written(folder / "birds.yaml", BIRDS))


def rule_base_of(names, rules, plain=()):
    """`rules` are (tree, weight) pairs, named r0, r1, ... A sentence reads "Tom a", and its negation "Tom a'"."""
    openings = {name: "" if name in plain else "{x} " for name in names}
    predicates = {name: Predicate(f"{opening}{name}", f"{opening}{name}'") for name, opening in openings.items()}
    parsed = [Rule(f"r{index}", parse(text_of(tree)), weight) for index, (tree, weight) in enumerate(rules)]
    return RuleBase("test", predicates, parsed)
