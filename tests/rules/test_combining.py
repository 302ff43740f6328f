"""Options for a whole taxonomy, and several rule files as one."""

import pytest
from pydantic import ValidationError

from loco_ray import InputError
from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.rules.cases import Fact
from loco_ray.rules.check import find_conflicts
from loco_ray.rules.formats.rules import read_rules
from tests.rules.rule_bases import BIRDS, worlds, written
from tests.rules.test_ontology import PREFIXES
from tests.rules.test_taxonomies import BASSES

TREE = "class,parent\nb,a\nc,a\ne,d\n"
SHARED = "class,parent\nb,a\nc,a\nd,a\ne,a\nf,b\nf,c\n"


def allowed(rule_base):
    return " ".join("".join(world) or "-" for world in worlds(rule_base))


@pytest.mark.parametrize(
    ("text", "option", "expected", "families"),
    [
        (TREE, "exclusive_siblings", "- a ab ac d de", 2),
        (TREE, "exactly_one_child", "ab ac de", 3),
        ("class,parent\nb,a\nc,a", "exactly_one_child", "- ab ac", 1),
        ("class,parent,exclusive\nb,a,\nc,a,\nd,a,no", "exclusive_siblings", "- a ab abd ac acd ad", 1),
        (SHARED, "exactly_one_child", "- abcdf abcef abcf ad ae", 3),
    ],
)
def test_options_allow_just_what_they_say_with_one_rule_a_family(tmp_path, text, option, expected, families):
    path = written(tmp_path / "t.csv", text)
    rule_base = read_rules(path, TaxonomyConfig(**{option: True}))
    assert allowed(rule_base) == expected
    assert len(rule_base.rules) == len(read_rules(path).rules) + families


def test_no_option_makes_a_class_with_several_parents_impossible(tmp_path, capsys):
    path = written(tmp_path / "t.csv", SHARED + "g,f\ng,h\ni,\nj,")
    rule_base = read_rules(path, TaxonomyConfig(exclusive_siblings=True))
    assert find_conflicts(rule_base, []).impossible == []
    assert [rule.predicates for rule in rule_base.rules if "at most" in rule.name] == [["d", "e"], ["i", "j"]]
    assert "4 classes are not made exclusive" in capsys.readouterr().err


def test_options_apply_to_an_ontology_but_not_to_its_defined_classes(tmp_path):
    axioms = ":b rdfs:subClassOf :a . :c rdfs:subClassOf :a . :d owl:equivalentClass :b ."
    rule_base = read_rules(
        written(tmp_path / "o.ttl", PREFIXES + axioms + ":e rdfs:subClassOf :a ."),
        TaxonomyConfig(exclusive_siblings=True),
    )
    assert allowed(rule_base) == "- a abcd abd abde ac ae"


def test_a_template_serves_each_class_that_has_no_sentence(tmp_path):
    path = written(tmp_path / "t.csv", "class,parent,text\nCats and Dogs,Pets,\nFish,Pets,{x} swims.")
    rule_base = read_rules(path, TaxonomyConfig(template="{x} is about {name}."))
    assert rule_base.predicates["Cats and Dogs"].wordings == (
        ("{x} is about Cats and Dogs.", "{x} is not about Cats and Dogs."),
    )
    assert rule_base.predicates["Fish"].text == "{x} swims."
    rule_base = read_rules(path, TaxonomyConfig(template="The topic of {x} must be {path}."))
    assert (
        rule_base.predicates["Cats and Dogs"].negated
        == "It is not true that the topic of {x} must be Pets > Cats and Dogs."
    )


@pytest.mark.parametrize("template", ["{x} is fine.", "It is {name}.", "{x} is {Name}."])
def test_a_template_needs_its_placeholders(template):
    with pytest.raises(ValidationError, match=r"\{name\}"):
        TaxonomyConfig(template=template)


def test_an_option_needs_a_taxonomy(tmp_path):
    with pytest.raises(InputError, match=r"exactly_one_child applies to a taxonomy, and there is none in .*r.yaml"):
        read_rules(written(tmp_path / "r.yaml", BIRDS), TaxonomyConfig(exactly_one_child=True))


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("name", "policy"),
    [
        ("p.yaml", "rules: ['3 -> not \"voice > bass\"', Sea_Bass -> ~voice]"),
        ("p.csv", "if,then\n3,not voice > bass\nSea Bass,not voice"),
    ],
)
def test_a_policy_speaks_of_classes_in_either_order(tmp_path, order, name, policy):
    paths = [written(tmp_path / "t.csv", BASSES), written(tmp_path / name, policy)]
    rule_base = read_rules(paths[::order])
    own = [rule.predicates for rule in rule_base.rules if rule.source == str(paths[1])]
    assert own == [["fish > bass", "voice > bass"], ["sea bass", "voice"]]
    (conflict,) = find_conflicts(rule_base, [Fact("Sam", name, True) for name in own[1]]).conflicts
    assert f"({paths[1]}, line" in conflict.explain(rule_base)


@pytest.mark.parametrize("order", [1, -1])
def test_a_written_sentence_replaces_one_made_from_a_name(tmp_path, order):
    policy = 'predicates: {4: "{x} sings low.", fresh: "{x} is fresh."}\nrules: [fresh -> fish]'
    rule_base = read_rules([written(tmp_path / "t.csv", BASSES), written(tmp_path / "p.yaml", policy)][::order])
    assert rule_base.say("Sam", "voice > bass") == "Sam sings low."
    assert len(rule_base.predicates) == 6


def test_a_table_of_sentences_names_the_variables_of_clauses(tmp_path):
    clauses = written(tmp_path / "r.cnf", "p cnf 2 1\n-1 2 0")
    rule_base = read_rules([clauses, written(tmp_path / "s.csv", "predicate,text\n1,{x} is a car.")])
    assert rule_base.say("Herbie", "1") == "Herbie is a car."


def test_a_shared_rule_counts_once_and_a_shared_name_loses_no_rule(tmp_path):
    first = written(tmp_path / "a.yaml", BIRDS)
    second = written(tmp_path / "b.yaml", "rules: [penguin -> bird, {name: most birds fly, rule: flies -> animal}]")
    assert [rule.name for rule in read_rules([first, second]).rules[3:]] == [
        "most birds fly",
        "most birds fly (b.yaml)",
    ]


@pytest.mark.parametrize(
    ("first", "policy", "message"),
    [
        (
            ("t.csv", BASSES),
            "rules:\n- bass -> fish",
            ":2: column 1 .* 'bass' could be 'fish > bass' or 'voice > bass'",
        ),
        (("t.csv", BASSES), 'predicates: {bass: "{x} is low."}', ":1: 'bass' could be"),
        (("t.csv", BASSES), "rules: [fihs -> voice]", ":1: column 1 .* Did you mean 'fish'"),
        (("a.yaml", BIRDS), 'predicates: {bird: "{x} has wings."}', r":1: 'bird' has other sentences in .*a.yaml:3"),
        (("a.yaml", BIRDS + "subjects: {sun: the sun}"), "subjects: {sun: a sun}", ": the subject 'sun' is 'the sun'"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_faults(tmp_path, first, policy, message):
    with pytest.raises(InputError, match=f"p.yaml{message}"):
        read_rules([written(tmp_path / first[0], first[1]), written(tmp_path / "p.yaml", policy)])


@pytest.mark.parametrize(("text", "key"), [("rules: [a -> b]", "predicates"), ('predicates: {a: "{x} is."}', "rules")])
def test_a_file_by_itself_needs_both_keys(tmp_path, text, key):
    with pytest.raises(InputError, match=f"p.yaml: '{key}' is missing"):
        read_rules(written(tmp_path / "p.yaml", text))
