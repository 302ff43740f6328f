import json
import random
import re

import pytest

from loco_ray.english.phrasing import Phrasing, varied_phrasing
from loco_ray.errors import InputError
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.stored import store_rules, stored_rules

YAML = """
predicates:
  car: "{x} is a car."
  insured:
    text: "{x} must be insured."
    wordings:
      - "{x} needs insurance."
      - {text: "Insurance is required for {x}.", negated: "Insurance is optional for {x}."}
rules: [car -> insured]
"""


def read(tmp_path, text, name="rules.yaml"):
    (tmp_path / name).write_text(text)
    return read_rules([tmp_path / name])


def said(rule_base, subject, name, phrasing):
    return tuple(rule_base.phrased(phrasing).say(subject, name, true) for true in (True, False))


def test_each_wording_has_a_negation_and_any_statement_can_be_denied_from_the_front(tmp_path):
    rule_base = read(tmp_path, YAML)
    assert [said(rule_base, "van", "insured", Phrasing(number)) for number in range(3)] == [
        ("A van must be insured.", "It is not true that a van must be insured."),
        ("A van needs insurance.", "A van does not need insurance."),
        ("Insurance is required for a van.", "Insurance is optional for a van."),
    ]
    assert said(rule_base, "van", "car", Phrasing(2)) == ("A van is a car.", "A van is not a car.")


@pytest.mark.parametrize("between", [" | ", "\n"])
def test_a_table_lists_wordings_in_one_cell(tmp_path, between):
    rows = f'predicate,text,wordings,rule\ncar,{{x}} is a car.,"{{x}} is a motor.{between}{{x}} is an auto.",\n'
    rule_base = read(tmp_path, rows + "van,,,van -> car\n", "rules.csv")
    texts = [wording.text for wording in rule_base.predicates["car"].wordings]
    assert texts == ["{x} is a car.", "{x} is a motor.", "{x} is an auto."]


@pytest.mark.parametrize("cell", [["{x} is an auto."], "- {x} is an auto.\n"])
def test_a_cell_of_wordings_may_be_a_list(tmp_path, cell):
    row = {"predicate": "car", "text": "{x} is a car.", "wordings": cell, "rule": "car | ~car"}
    (other,) = read(tmp_path, json.dumps(row), "rules.jsonl").predicates["car"].others
    assert other == ("{x} is an auto.", "{x} is not an auto.")


@pytest.mark.parametrize(
    ("cell", "cause"), [("{x} is a van; {x} is an auto.", "where each wording ends"), ("{x} is not a car.", "denies")]
)
def test_a_doubtful_cell_of_wordings_is_refused(tmp_path, cell, cause):
    with pytest.raises(InputError, match=f"rules.csv:2: .*{cause}"):
        read(tmp_path, f"predicate,text,wordings,rule\ncar,{{x}} is a car.,{cell},car | ~car\n", "rules.csv")


@pytest.mark.parametrize(
    ("wording", "cause"),
    [
        ("It needs insurance.", "either all sentences"),
        ("Does {x} need insurance?", "not one statement"),
        ("{x} drives. It needs insurance.", "not one statement"),
    ],
)
def test_a_wording_that_cannot_stand_for_the_predicate_is_refused(tmp_path, wording, cause):
    with pytest.raises(InputError, match=rf"rules.yaml:\d+: .*{cause}"):
        read(tmp_path, YAML.replace("{x} needs insurance.", wording))


def test_wordings_are_stored_in_a_format_that_the_first_release_refuses(tmp_path):
    rule_base = read(tmp_path, YAML)
    store_rules(tmp_path, rule_base)
    assert stored_rules(tmp_path).predicates == rule_base.predicates
    assert json.loads((tmp_path / "rule-base.json").read_text())["format_version"] == 4


def test_an_opening_keeps_a_plural_subject_and_its_verb_in_agreement(tmp_path):
    phrasing = Phrasing(affirming="It is a fact that", denying="It is a myth that")
    assert said(read(tmp_path, YAML), "vans", "car", phrasing) == (
        "It is a fact that vans are a car.",
        "It is a myth that vans are a car.",
    )


@pytest.mark.parametrize(
    "predicate", ['"{x} has some legs."', '"{x} is red and round."', '{text: "{x} is alive.", negated: "{x} is dead."}']
)
def test_a_sentence_with_a_trap_or_a_negation_of_its_own_keeps_its_words(tmp_path, predicate):
    rule_base = read(tmp_path, f"predicates:\n  p: {predicate}\n  q: '{{x}} is here.'\nrules: [p -> q]\n")
    plain = rule_base.say("Rex", "p")
    for seed in range(50):
        text, negated = said(rule_base, "Rex", "p", varied_phrasing(random.Random(seed)))
        assert text.endswith(plain)
        assert negated == rule_base.say("Rex", "p", False) or re.fullmatch(f"It is .* that {plain}", negated)


@pytest.mark.parametrize("rest", ["has more than 50 staff", "has at least two directors", "is likely to default"])
def test_a_sentence_about_an_amount_keeps_its_verb(tmp_path, rest):
    rule_base = read(tmp_path, f"predicates:\n  p: '{{x}} {rest}.'\n  q: '{{x}} is here.'\nrules: [p -> q]\n")
    for seed in range(50):
        assert said(rule_base, "Rex", "p", varied_phrasing(random.Random(seed)))[0].endswith(f"Rex {rest}.")
