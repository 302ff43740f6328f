import socket

import pytest
from rdflib import Graph

from loco_ray import InputError
from loco_ray.data.facts import read_facts
from loco_ray.rules.cases import fact_table
from loco_ray.rules.formats.rules import read_rules
from tests.rules.rule_bases import worlds, written

PREFIXES = """\
@prefix : <http://example.invalid/food#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
"""
FOOD = f"""{PREFIXES}
:HotDish a owl:Class ; rdfs:subClassOf owl:Thing .
:C1 rdfs:subClassOf :HotDish ; rdfs:label "Suppe"@de, "clear soup"@en-GB ; owl:disjointWith :C2 .
:C2 rdfs:subClassOf :HotDish ; rdfs:label "ragoût" ; owl:disjointWith :C1 .
"""
XML = """\
<?xml version="1.0"?>
<!DOCTYPE rdf:RDF [ {entities} ]>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:rdfs="http://www.w3.org/2000/01/rdf-schema#">
  <rdfs:Class rdf:about="&food;Soup"><rdfs:subClassOf rdf:resource="#Dish"/><rdfs:label>{label}</rdfs:label>
  </rdfs:Class>
</rdf:RDF>
"""
RESTRICTION = "[ a owl:Restriction ; owl:onProperty :has ; owl:someValuesFrom :Salt ]"
NAMESPACE = '<!ENTITY food "http://example.invalid/food#">'


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, lambda *_, **__: pytest.fail("a reader reached for the network"))


@pytest.mark.parametrize(
    ("name", "syntax", "encoding"),
    [
        ("o.ttl", "turtle", "utf-8-sig"),
        ("o.ttl", "turtle", "utf-16"),
        ("o.nt", "nt", "utf-8"),
        ("o.rdf", "xml", "utf-8-sig"),
        ("o.owl", "pretty-xml", "utf-8"),
        ("o.owl", "turtle", "cp1252"),
    ],
)
def test_each_syntax_gives_the_same_rule_base(tmp_path, capsys, name, syntax, encoding):
    text = Graph().parse(data=FOOD, format="turtle").serialize(format=syntax)
    (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    rule_base = read_rules(tmp_path / name)
    assert [rule.name for rule in rule_base.rules] == [
        "at_most_one(clear soup, ragoût)",
        "clear soup -> HotDish",
        "ragoût -> HotDish",
    ]
    assert rule_base.say("broth", "HotDish") == "A broth is a hot dish."
    assert "Ignored" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("axioms", "allowed"),
    [
        (":a skos:broader :b . :b skos:narrower :a, :c .", "- ab abc b bc"),
        (":a owl:equivalentClass :b .", "- ab"),
        ("[] a owl:AllDisjointClasses ; owl:members (:a :b :c) .", "- a b c"),
        (":a owl:disjointUnionOf (:b :c) .", "- ab ac"),
        (":a owl:equivalentClass [ owl:intersectionOf (:b [ owl:complementOf :c ]) ] .", "- ab bc c"),
        (":a rdfs:subClassOf [ owl:unionOf (:b :c) ] .", "- ab abc ac b bc c"),
        (":a owl:complementOf :b .", "a b"),
        (f":a owl:equivalentClass [ owl:intersectionOf (:b :c {RESTRICTION}) ] .", "- abc b bc c"),
        (f":a owl:equivalentClass [ owl:unionOf (:b {RESTRICTION}) ] .", "- a ab"),
        (f":a rdfs:subClassOf [ owl:complementOf [ owl:unionOf (:b {RESTRICTION}) ] ] .", "- a b"),
        (f":a rdfs:subClassOf :b, [ owl:unionOf (:c {RESTRICTION}) ] . :c a owl:Class .", "- ab abc b bc c"),
        (f"[] a owl:AllDisjointClasses ; owl:members (:a :b {RESTRICTION}) .", "- a b"),
    ],
)
def test_axioms_allow_just_what_they_say(tmp_path, axioms, allowed):
    rule_base = read_rules(written(tmp_path / "o.ttl", PREFIXES + axioms))
    assert ["".join(world) or "-" for world in worlds(rule_base)] == allowed.split()


def test_what_is_ignored_is_counted_and_imports_are_not_followed(tmp_path, capsys):
    other = written(tmp_path / "other.ttl", PREFIXES + ":x rdfs:subClassOf :y .")
    rest = f"""<urn:o> a owl:Ontology ; owl:imports <{other.as_uri()}> .
    :C1 rdfs:subClassOf [ a owl:Restriction ; owl:onProperty :has ; owl:someValuesFrom :Water ] ; skos:related :C2 .
    :C2 rdfs:subClassOf _:loop . _:loop owl:complementOf _:loop .
    :borscht a :C1 . :pho a :C1 ."""
    assert len(read_rules(written(tmp_path / "o.ttl", FOOD + rest)).rules) == 3
    assert capsys.readouterr().err.endswith(
        "Ignored: class expressions that are too deep (1), instances (2), owl:Restriction (1), owl:imports (1), "
        "skos:related (1).\n"
    )


def test_facts_may_name_a_class_by_label_local_name_or_iri(tmp_path):
    rule_base = read_rules(written(tmp_path / "o.ttl", FOOD))
    path = written(tmp_path / "f.csv", "subject,Clear Soup,C2,http://example.invalid/food#HotDish\npho,1,0,1")
    assert fact_table(read_facts(path, rule_base)) == {"pho": {"clear soup": True, "ragoût": False, "HotDish": True}}


def test_classes_with_one_label_stay_apart(tmp_path):
    text = PREFIXES + ':a skos:prefLabel "bass" ; skos:broader :fish . :b skos:prefLabel "bass" ; skos:broader :voice .'
    assert [rule.name for rule in read_rules(written(tmp_path / "o.ttl", text)).rules] == ["a -> fish", "b -> voice"]


def test_an_entity_may_abbreviate_a_namespace(tmp_path):
    rule_base = read_rules(written(tmp_path / "o.owl", XML.format(entities=NAMESPACE, label="soup")))
    assert [rule.name for rule in rule_base.rules] == ["soup -> Dish"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("o.owl", XML.format(entities=NAMESPACE + '<!ENTITY e SYSTEM "mine.txt">', label="&e;"), ":2: the XML entity"),
        ("o.owl", XML.format(entities=NAMESPACE + '<!ENTITY e "&food;&food;">', label="&e;"), ":2: the XML entity"),
        ("o.owl", XML.format(entities=NAMESPACE, label="a & b"), ":4: not valid XML"),
        ("o.owl", '<Ontology xmlns="http://www.w3.org/2002/07/owl#"/>', ": OWL/XML is not read"),
        ("o.jsonld", '{"@context": "context.json"}', ": JSON-LD is not read"),
        ("o.ttl", PREFIXES + ":a rdfs:subClassOf :b .\n:a ex:b :c .", ':6: not valid Turtle: Prefix "ex:" not bound'),
        ("o.json", '{"@graph": [{"@context": [{"t": {"@context": "t.json"}}]}]}', ": JSON-LD is not read"),
        ("o.jsonld", '{"@context": {"@import": "context.json"}}', ": JSON-LD is not read"),
        (
            "o.ttl",
            PREFIXES + ":a skos:broader :b . :a skos:narrower :b .",
            ": a class is its own ancestor: . -> . -> .",
        ),
        ("o.ttl", PREFIXES + ":a :likes :b .", ": holds no class hierarchy"),
    ],
    ids=lambda value: value[-20:],
)
def test_faults(tmp_path, name, text, message):
    with pytest.raises(InputError, match=name + message):
        read_rules(written(tmp_path / name, text))


def test_a_class_keeps_its_name_beside_a_namesake_that_is_only_mentioned(tmp_path):
    text = PREFIXES + ':Cook rdfs:label "Cook" ; rdfs:subClassOf :Person ; owl:equivalentClass <urn:other:Cook> .'
    rule_base = read_rules(written(tmp_path / "o.ttl", text))
    assert set(rule_base.predicates) == {"Cook", "Person", "urn:other:Cook"}


def test_labels_in_skos_xl_and_in_other_languages(tmp_path):
    text = """@prefix xl: <http://www.w3.org/2008/05/skos-xl#> .
    :Spoon rdfs:label "Löffel"@de ; skos:broader :c_7 . :c_7 xl:prefLabel [ xl:literalForm "utensil"@en ] .
    :c_8 rdfs:label "Gabel"@de ; skos:broader :c_7 ."""
    rule_base = read_rules(written(tmp_path / "o.ttl", PREFIXES + text))
    assert [rule.name for rule in rule_base.rules] == ["Gabel -> utensil", "Spoon -> utensil"]
    assert rule_base.say("ladle", rule_base.resolve("Löffel")) == "A ladle is a spoon."


def test_a_cycle_of_subclasses_is_named_and_kept(tmp_path, capsys):
    rule_base = read_rules(written(tmp_path / "o.ttl", PREFIXES + ":a rdfs:subClassOf :b . :b rdfs:subClassOf :a ."))
    assert worlds(rule_base) == [[], ["a", "b"]]
    assert "a class is its own ancestor: a -> b -> a" in capsys.readouterr().err
