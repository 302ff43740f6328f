"""The counts that the published data must give."""

from collections import Counter

import pytest

from loco_ray.config.sections import PackingConfig
from loco_ray.data.facts import read_facts
from loco_ray.logic.formula import as_literal
from loco_ray.records import Atom, Case
from loco_ray.rules.cases import fact_table
from loco_ray.rules.check import find_conflicts
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.grounding import ANY_SUBJECT, ground
from loco_ray.training.packs.constraints import ConstraintMaker


@pytest.fixture(scope="module")
def rule_base(data_dir):
    return read_rules(data_dir / "beliefbank" / "constraints_v2.json")


@pytest.fixture(scope="module")
def facts(data_dir, rule_base):
    return {n: read_facts(data_dir / "beliefbank" / f"{n}_facts.json", rule_base) for n in ("calibration", "silver")}


def t1_table(rule_base, facts):
    return fact_table(fact for fact in facts if fact.predicate not in rule_base.t2_predicates)


def test_only_forward_links_are_rules(rule_base):
    assert Counter(as_literal(rule.formula.args[1])[1] for rule in rule_base.rules) == {True: 1836, False: 388}


@pytest.mark.parametrize(
    ("name", "expected", "statements"),
    [("calibration", [7, 1072, 796, 276, 14_005], 10_421), ("silver", [85, 12_636, 9504, 3132, 170_081], 126_561)],
)
def test_counts(rule_base, facts, name, expected, statements):
    findings = find_conflicts(rule_base, facts[name])
    assert [findings.counts[key] for key in ("subjects", "facts", "t1_facts", "t2_facts", "t1_constraints")] == expected
    assert findings.conflicts == []
    touched = (ground(rule_base, ANY_SUBJECT).touching(known) for known in t1_table(rule_base, facts[name]).values())
    assert sum(len({name for rule in rules for name in rule.predicates}) for rules in touched) == statements


def test_what_calibrations_t1_facts_teach(rule_base, facts):
    maker, table = ConstraintMaker(rule_base, PackingConfig()), t1_table(rule_base, facts["calibration"])

    def constraints(objective):
        return [
            each
            for subject, known in table.items()
            for each in maker.constraints([objective], Case.about(subject, known))
        ]

    assert len(constraints("super")) == 14_005
    assert len({statement for each in constraints("imp") for statement in each.statements}) == 10_421
    facts_known = {Atom(name, (s,)): value for s, known in table.items() for name, value in known.items()}
    triggered = [each for each in constraints("imp") if facts_known.get(each.statements[0].atom)]
    assert len(triggered) == 447
    assert len(facts_known.keys() | {each.statements[1].atom for each in triggered}) == 1073
    assert sum(not each.optional for each in constraints("joint")) == 1168


def test_every_sentence_is_plain_english(rule_base):
    for name in rule_base.predicates:
        yes, no = rule_base.say("albatross", name), rule_base.say("albatross", name, False)
        assert yes != no
        assert all(text.startswith("An albatross ") and text.endswith(".") and "_" not in text for text in (yes, no))
