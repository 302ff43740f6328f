from pathlib import Path

import openpyxl
import pytest

from loco_ray import InputError
from loco_ray.data.facts import read_facts
from loco_ray.english.names import class_sentences
from loco_ray.rules.cases import fact_table
from loco_ray.rules.check import find_conflicts
from loco_ray.rules.formats.rules import read_rules
from tests.rules.rule_bases import birds, book, worlds, written

EXAMPLE = Path(__file__).parents[2] / "examples" / "shop"
SENTENCES = [["predicate", "sentence"], ["penguin"], ["bird"], ["flies", "{x} can fly."], ["animal"]]
BY_FORMULA = """\
name,rule,weight,predicate,text
,penguin -> bird,,penguin,
penguins stay down,penguin -> ~flies,,bird,
,bird -> animal
most birds fly,bird -> flies,"0,5"
,,,flies,{x} can fly.
,,,animal,{x} is an animal.
"""
FOOD = "Child,Parent,Exclusive\nsoup,Hot dish,yes\nstew,hot_dish,yes\nstarter,hot dish,\nhot dish,,\n"


def meaning(rule_base):
    return rule_base.predicates, [(rule.name, rule.formula, rule.weight) for rule in rule_base.rules]


def test_a_table_of_formulas_equals_the_yaml(tmp_path):
    assert meaning(read_rules(written(tmp_path / "r.csv", BY_FORMULA))) == meaning(birds(tmp_path))


def test_a_workbook_of_if_and_then_equals_the_yaml_and_can_hold_the_facts_too(tmp_path):
    rules = [
        ["Rule", "If", "Then", "Weight"],
        [None, "penguin", "bird"],
        ["penguins stay down", "penguin", "not flies"],
    ]
    rules += [[None, "bird", "animal"], ["most birds fly", "bird", "flies", 0.5]]
    path = book(tmp_path / "r.xlsx", Facts=[["subject", "bird"], ["emu", True]], Rules=rules, Sentences=SENTENCES)
    assert meaning(rule_base := read_rules(path)) == meaning(birds(tmp_path))
    assert fact_table(read_facts(path, rule_base)) == {"emu": {"bird": True}}


def test_with_no_sentences_the_names_give_them_and_a_warning_says_so(tmp_path, capsys):
    rule_base = read_rules(written(tmp_path / "r.csv", 'if,then\nsea bird,can_swim & “has wings”\ncan_swim,"sea bird"'))
    assert worlds(rule_base) == [[], ["can_swim", "has wings", "sea bird"], ["has wings"]]
    assert [rule_base.say("auk", name) for name in rule_base.predicates] == [
        "An auk is a sea bird.",
        "An auk can swim.",
        "An auk has wings.",
    ]
    assert "gives no sentences" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("StringInstrument", "{x} is a string instrument."),
        ("Electric_Guitar", "{x} is an electric guitar."),
        ("String instruments", "{x} is one of the string instruments."),
        ("DNA virus", "{x} is a DNA virus."),
        ("Office furniture", "{x} is office furniture."),
        ("can opener", "{x} is a can opener."),
    ],
)
def test_a_class_name_gives_its_sentence(name, text):
    assert class_sentences(name) == (text, text.replace(" is ", " is not "))


def test_a_taxonomy_allows_just_what_it_says(tmp_path):
    rule_base = read_rules(written(tmp_path / "t.csv", FOOD))
    kinds = [[], ["soup"], ["soup", "starter"], ["starter"], ["starter", "stew"], ["stew"]]
    assert worlds(rule_base) == [[], *(["hot dish", *kind] for kind in kinds)]
    facts = read_facts(written(tmp_path / "f.csv", "subject,Hot Dish,soup\ngazpacho,no,yes"), rule_base)
    (conflict,) = find_conflicts(rule_base, facts).conflicts
    assert "fact: A gazpacho is not a hot dish. (line 2)" in conflict.explain(rule_base)
    assert "rule: soup -> hot dish (line 2)" in conflict.explain(rule_base)


def test_a_class_may_have_two_parents_and_its_own_sentence(tmp_path):
    rule_base = read_rules(written(tmp_path / "t.csv", "class,parent,text\nNA,a,\nNA,b,{x} floats.\nc,NA,\n"))
    assert worlds(rule_base) == [[], ["NA", "a", "b"], ["NA", "a", "b", "c"], ["a"], ["a", "b"], ["b"]]
    assert rule_base.say("cork", "NA", False) == "A cork does not float."


def test_a_merged_parent_cell_serves_its_rows_and_another_sheet_adds_rules(tmp_path):
    classes = [["parent", "class"], ["hot dish", "soup"], [None, "stew"]]
    path = book(tmp_path / "t.xlsx", Classes=classes, Rules=[["rule"], ['"hot dish" -> soup ^ stew']])
    sheets = openpyxl.load_workbook(path)
    sheets["Classes"].merge_cells("A2:A3")
    sheets.save(path)
    assert worlds(read_rules(path)) == [[], ["hot dish", "soup"], ["hot dish", "stew"]]


def test_full_width_letters_name_the_same_class(tmp_path):
    rule_base = read_rules(written(tmp_path / "t.csv", "class,parent\ntea,\nsencha,\uff54\uff45\uff41\n"))
    assert worlds(rule_base) == [[], ["sencha", "tea"], ["tea"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b\n1,2", ":1: no 'rule' column, nor 'if' and 'then', nor 'class' and 'parent', among: a, b"),
        ("rule\n", ": holds no rules"),
        ("if,then\na,", ":2: a rule needs a formula, or both"),
        ("if,then\na ∧ b,c", ":2: column 3 .* Did you mean '&'"),
        ("rule\nsea bird -> bird", ":2: column 5 .* Put a name that has spaces in double quotes"),
        ("rule\na -> !b", ":2: column 6 .* Did you mean '~'"),
        ("rule\nat_most_one(a, b)", ":2: 2 cells under 1 columns"),
        ("rule\na -> b\nB -> c", ":3: 'B' is written 'b' on line 2"),
        ("rule,weight\na -> b,1\na -> b,2", ":3: the rule 'a -> b' is already on line 2"),
        ("rule,Weights\na -> b,1", ":1: the column 'Weights' is not read, and could hold weights"),
        ("class,parent\nmammal,animal\ndog,mamal", ":3: the parent 'mamal' has no row. Did you mean 'mammal'"),
        (BY_FORMULA + ",brid -> flies", ":8: column 1 .* Did you mean 'bird'"),
        (BY_FORMULA + ",,,flies,{x} flies.", ":8: 'flies' has another sentence on line 6"),
        (BY_FORMULA + ",,,sings,Must {x} sing?", ":8: cannot safely negate .* 'negated' column"),
        (FOOD + "hot dish,soup,", r":6: a class is its own ancestor: .*soup \(line 2\)"),
        (FOOD + "soup,hot dish,no", ":6: 'soup' has another 'exclusive' on line 2"),
        (FOOD + "???", r":6: '\?\?\?' is not a class's name"),
        (FOOD + ",hot dish,", ":6: the child is empty"),
        (FOOD.replace("Exclusive", "exlusive"), ":1: the column 'exlusive' is not read"),
    ],
    ids=lambda value: value[-24:],
)
def test_faults_name_their_line(tmp_path, text, message):
    with pytest.raises(InputError, match=f"r.csv{message}"):
        read_rules(written(tmp_path / "r.csv", text))


def test_the_example_is_consistent():
    rule_base = read_rules(EXAMPLE / "taxonomy.csv")
    findings = find_conflicts(rule_base, read_facts(EXAMPLE / "facts.csv", rule_base))
    assert (findings.counts["facts"], findings.impossible, findings.conflicts) == (70 * 7, [], [])


@pytest.mark.parametrize(("parent", "cause"), [('"animal, pet"', "several classes"), ("7", "nor in an 'id' column")])
def test_a_parent_that_is_no_one_class(tmp_path, parent, cause):
    (tmp_path / "t.csv").write_text(f"class,parent\nanimal,\ndog,{parent}\n")
    with pytest.raises(InputError, match=rf"t\.csv:3: .*{cause}"):
        read_rules(tmp_path / "t.csv")
