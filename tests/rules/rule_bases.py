"""Rule bases for tests, made from trees or written out."""

import itertools

import openpyxl

from loco_ray.logic.formula import holds
from loco_ray.logic.parser import parse
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.rulebase import Predicate, Rule, RuleBase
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


def book(path, **sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def worlds(rule_base):
    """Every set of predicates that the hard rules let be the true ones, by trying them all."""
    names = list(rule_base.predicates)
    rows = (dict(zip(names, row, strict=True)) for row in itertools.product((False, True), repeat=len(names)))
    allowed = (row for row in rows if all(holds(rule.formula, row) for rule in rule_base.rules if not rule.weight))
    return sorted(sorted(name for name in names if row[name]) for row in allowed)


def birds(folder):
    return read_rules(written(folder / "birds.yaml", BIRDS))


def rule_base_of(names, rules, plain=()):
    """`rules` are (tree, weight) pairs, named r0, r1, ... A sentence reads "Tom a", and its negation "Tom a'"."""
    openings = {name: "" if name in plain else "{x} " for name in names}
    predicates = {name: Predicate(f"{opening}{name}", f"{opening}{name}'") for name, opening in openings.items()}
    parsed = [Rule(f"r{index}", parse(text_of(tree)), weight) for index, (tree, weight) in enumerate(rules)]
    return RuleBase("test", predicates, parsed)
