"""Each form of taxonomy, against classes and links that are worked out by hand."""

import json

import pandas as pd
import pytest

from loco_ray import InputError
from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.data.facts import read_facts
from loco_ray.english.names import class_sentences
from loco_ray.rules.cases import fact_table
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.stored import store_rules, stored_rules
from tests.rules.rule_bases import book, worlds, written

LINKS = {"Rafts -> Boats", "Canoes -> Boats", "Kayaks -> Canoes"}
NESTED = {"name": "Boats", "children": [{"name": "Rafts"}, {"name": "Canoes", "children": [{"name": "Kayaks"}]}]}
BY_IDS = [
    {"id": "b", "name": "Boats", "child_ids": ["r", "c"]},
    {"id": "r", "name": "Rafts", "child_ids": []},
    {"id": "c", "name": "Canoes", "child_ids": ["k"]},
    {"id": "k", "name": "Kayaks"},
]
ROWS = [{"id": 1, "name": "Boats", "parent": None}]
ROWS += [{"id": n, "name": name, "parent": up} for n, name, up in [(2, "Rafts", 1), (3, "Canoes", 1), (4, "Kayaks", 3)]]
OBO = """\
format-version: 1.2
[Term]
id: B:1
name: Boats

[Term]
id: B:2
name: Rafts
is_a: B:1 ! Boats
relationship: part_of B:4

[Term]
id: B:3
name: Canoes
is_a: B:1 {source="x"} ! Boats
[Term]
id: B:4
name: Kayaks
is_a: B:3

[Term]
id: B:5
name: Arks
is_obsolete: true

[Typedef]
id: part_of
is_a: overlaps
"""
JSON_LD = {
    "@context": {"s": "http://www.w3.org/2004/02/skos/core#", "up": {"@id": "s:broader", "@type": "@id"}},
    "@id": "urn:scheme",
    "@graph": [{"@id": f"urn:{link.split()[0]}", "up": f"urn:{link.split()[2]}"} for link in sorted(LINKS)],
}
FORMS = {
    "fractions.csv": "id,name,parent_id\n1,Boats,\n2,Rafts,1.0\n3,Canoes,1.0\n4,Kayaks,3.0",
    "zeros.csv": "code,title,parent_code\n01,Boats,nan\n02,Rafts,1\n03,Canoes,1\n04,Kayaks,3",
    "minus.csv": "id,label,pid\n1,Boats,-1.0\n2,Rafts,1\n3,Canoes,1\n4,Kayaks,3",
    "zero.csv": "id,name,parent\n1,Boats,0\n2,Rafts,1\n3,Canoes,1\n4,Kayaks,3",
    "zero-is-an-id.csv": "id,name,parent\n0,Boats,0\n2,Rafts,0\n3,Canoes,0\n4,Kayaks,3",
    "odd-header.csv": "Nr,name,parent\nB,Boats,\nR,Rafts,B\nC,Canoes,B\nK,Kayaks,C",
    "titled.tsv": "Fleet\t\t\nUnique ID\tParent\tName\n7\t\tBoats\n8\t7\tRafts\n9\t7\tCanoes\n10\t9\tKayaks",
    "both.csv": "id,name,parent,parent_id\n1,Boats,,\n2,Rafts,Boats,1\n3,Canoes,Boats,1\n4,Kayaks,Canoes,3",
    "levels.csv": "Level 1,Level 2,Level 3\nBoats,Rafts,\nBoats,Canoes,Kayaks",
    "outline.csv": "id,Tier 1,Tier 2,Tier 3\n1,Boats,,\n2,,Rafts,\n3,,Canoes,\n4,,,Kayaks",
    "sub.csv": "category,subcategory,sub-subcategory\nBoats,Rafts,\nboats,Canoes,Kayaks",
    "column.csv": "id,category\n1,Boats > Rafts\n2,Boats > Canoes > Kayaks",
    "paths.txt": "# fleet\n1 - Boats\n2 - Boats > Rafts\n3 - Boats > Canoes\n4 - Boats > Canoes > Kayaks",
    "colons.txt": "gid://x/b   : Boats\ngid://x/b-1 : Boats > Rafts\ngid://x/b-2 : Boats > Canoes > Kayaks",
    "tight": "Boats>Rafts\r\n\r\nBoats>Canoes>Kayaks",
    "fleet.taxonomy": "Boats\tRafts\tCanoes\nCanoes\tKayaks\n",
    "fleet.obo": OBO,
    "nested.json": json.dumps(NESTED),
    "wrapped.json": json.dumps({"version": 1, "categories": [NESTED]}),
    "ids.json": json.dumps(BY_IDS),
    "rows.json": json.dumps(ROWS),
    "mapping.json": json.dumps({"Boats": {"Rafts": {}, "Canoes": ["Kayaks"]}}),
    "adjacent.json": json.dumps({"Canoes": ["Kayaks"], "Boats": ["Rafts", "Canoes"]}),
    "fleet.jsonld": json.dumps(JSON_LD),
    "linked.json": json.dumps(JSON_LD),
}
BASSES = "id,name,parent\n1,fish,\n2,voice,\n3,bass,1\n4,bass,2\n5,sea bass,3\n"


def links(rule_base):
    return {rule.name for rule in rule_base.rules}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_classes_links_and_sentences(tmp_path, name):
    rule_base = read_rules(written(tmp_path / name, FORMS[name]))
    assert links(rule_base) == LINKS
    texts = {name: predicate.text for name, predicate in rule_base.predicates.items()}
    assert texts == {name: f"{{x}} is one of the {name.lower()}." for name in ("Boats", "Rafts", "Canoes", "Kayaks")}


def test_ids_that_pandas_saved_in_parquet(tmp_path):
    pd.DataFrame(ROWS).to_parquet(tmp_path / "t.parquet")
    assert links(read_rules(tmp_path / "t.parquet")) == LINKS


def test_a_sheet_of_levels_beside_rules_and_items(tmp_path):
    levels = [["L1", "L2", "L3"], ["Boats", "Rafts"], ["Boats", "Canoes", "Kayaks"]]
    rules = [["if", "then"], ["Boats > Rafts", "not kayaks"]]
    path = book(tmp_path / "t.xlsx", Items=[["name", "category"], ["Ark", "Rafts"]], Rules=rules, Tree=levels)
    assert links(read_rules(path)) == LINKS | {"Rafts -> ~Kayaks"}


@pytest.mark.parametrize("cell", ['"a, b"', "a|b", "\"['a', 'b']\"", "barge;home", '"a, b, http://example.invalid/c"'])
def test_several_parents_in_one_cell(tmp_path, cell):
    rule_base = read_rules(written(tmp_path / "t.csv", f"id,name,parents\na,barge,\nb,home,\nc,houseboat,{cell}"))
    assert links(rule_base) == {"houseboat -> barge", "houseboat -> home"}
    assert len(rule_base.predicates) == 3


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_fact_gives_an_id_a_path_or_a_name_that_is_unique(tmp_path, is_stored):
    rule_base = read_rules(written(tmp_path / "t.csv", BASSES))
    if is_stored:
        store_rules(tmp_path, rule_base)
        rule_base = stored_rules(tmp_path)
    assert links(rule_base) == {"fish > bass -> fish", "voice > bass -> voice", "sea bass -> fish > bass"}
    assert len({predicate.text for predicate in rule_base.predicates.values()}) == 5
    for way in ("3", "3.0", "fish > bass", "Fish>Bass"):
        assert rule_base.require_row("f", 1, "Sam", way) == "fish > bass"
    for way in ("Sea_Bass", "fish > bass > sea bass", "bass > sea bass"):
        assert rule_base.resolve(way) == "sea bass"
    assert rule_base.resolve("voice > bass > sea bass") is None
    for text, line in (("subject,predicate,value\nSam,bass,yes", 2), ("subject,fish,bass\nSam,no,yes", 1)):
        with pytest.raises(InputError, match=f"f.csv:{line}: 'bass' could be 'fish > bass' or 'voice > bass'"):
            read_facts(written(tmp_path / "f.csv", text), rule_base)


def test_a_path_may_go_by_way_of_either_parent(tmp_path):
    rule_base = read_rules(written(tmp_path / "t.csv", "class,parent\nbarge,boat\nark,barge\nark,home"))
    facts = read_facts(written(tmp_path / "f.csv", "subject,home > ark,boat > barge\nNoah's,1,0"), rule_base)
    assert fact_table(facts) == {"Noah's": {"ark": True, "barge": False}}
    assert rule_base.resolve("boat > barge > ark") == "ark"


def test_namesakes_in_one_line_or_one_family_and_an_id_used_twice(tmp_path, capsys):
    text = "id,name,parent\n1,ice,\n2,ice,1\n3,ice,1\n4,sleet,2\n4,hail,3"
    rule_base = read_rules(written(tmp_path / "t.csv", text))
    assert list(rule_base.predicates) == ["ice", "ice > ice [2]", "ice > ice [3]", "sleet", "hail"]
    assert rule_base.candidates("4") == ["sleet", "hail"]
    assert "t.csv:6: 'hail' has the id '4', as 'sleet' has on line 5" in capsys.readouterr().err


def test_a_name_that_holds_a_semicolon_stays_whole_in_a_list(tmp_path):
    rule_base = read_rules(written(tmp_path / "t.txt", "Animals > Horses; live\nAnimals > Horses"))
    assert rule_base.split_names("Animals;Horses; live; Horses;") == ["Animals", "Horses; live", "Horses"]


def test_parents_with_no_rows_may_have_near_names(tmp_path):
    text = "class,parent\ntie,Men's clothing\nskirt,Women's clothing\nplug,Type A\nsocket,Type B"
    assert len(read_rules(written(tmp_path / "t.csv", text)).predicates) == 8


def test_obo_terms_that_are_defined_by_others(tmp_path):
    terms = {"a": "", "b": "", "c": "union_of: a\nunion_of: b", "d": "equivalent_to: a"}
    terms["e"] = "intersection_of: b\nintersection_of: part_of a"
    text = "".join(f"[Term]\nid: {name}\n{tags}\n" for name, tags in terms.items())
    allowed = [[], ["a", "b", "c", "d"], ["a", "b", "c", "d", "e"], ["a", "c", "d"], ["b", "c"], ["b", "c", "e"]]
    assert worlds(read_rules(written(tmp_path / "t.obo", text))) == allowed


def test_disjoint_terms_and_what_obo_leaves_out(tmp_path, capsys):
    rule_base = read_rules(written(tmp_path / "t.obo", OBO.replace("name: Rafts", "name: Rafts\ndisjoint_from: B:3")))
    assert links(rule_base) == LINKS | {"at_most_one(Rafts, Canoes)"}
    assert capsys.readouterr().err.endswith("Ignored: relationship (1).\n")


@pytest.mark.parametrize(
    ("text", "allowed"),
    [
        ("c 2 clauses\np cnf 2 2\n-1 2 0 -2\n-1 0\n%\n0", [[], ["2"]]),
        ("c 1 car\nc 2 vehicle\np cnf 2 1\n-1 2 0", [[], ["car", "vehicle"], ["vehicle"]]),
        ("rule\nvehicle or not car", [[], ["car", "vehicle"], ["vehicle"]]),
    ],
)
def test_clauses(tmp_path, text, allowed):
    assert worlds(read_rules(written(tmp_path / "r.txt", text))) == allowed


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "code,name,parent\nB1,boat,\nB2,raft,B9", ":3: the parent 'B9' is not a class's name, nor in"),
        ("t.csv", "id,name,parent\nb,boat,\nr,raft,b\nk,kayak,c", ":4: the parent 'c' is not a class's name"),
        ("t.csv", BASSES + "6,basso,bass", r":7: the parent 'bass' could be 'bass' \(line 4\) or 'bass' \(line 5\)"),
        ("t.csv", "class,parent\ntea,drink\ntea,tea", ":3: a class is its own ancestor"),
        ("t.csv", "id,Bezeichnung,parent_id\n1,Boot,\n2,Floss,1", ":1: no 'name' column among"),
        ("t.csv", "Nr,Wort,Oben\n1,Boot,0\n2,Floss,1", ":1: no 'rule' column"),
        ("t.json", json.dumps([*BY_IDS[:3], {"id": "k"}]), ": the class with the id 'k' has no 'name'"),
        ("t.csv", "class,parent\nkayak,smal boat\nraft,small boat\npunt,small boat", ":2: .* mean 'small boat'"),
        ("t.csv", "L1,L2\nBoats,Rafts\nBoats.,Canoes", ":3: 'Boats.' is also written 'Boats'"),
        ("t.csv", "L1,L2,L3\nBoats,,Kayaks", ":2: 'L2' is empty, and a later level is not"),
        ("t.txt", "Boats > > Kayaks", ":1: the path .* has an empty step"),
        ("t.txt", "1 - A\n2 - A > B\nA > C", ":3: this line has no id"),
        ("t.tsv", "raft\tboat\nboat\tcraft", r":1: no 'rule' column(?s:.*)These forms are read"),
        ("t.txt", "raft -> boat", r":1: no 'rule' column(?s:.*)DIMACS"),
        ("t.md", "Some notes.", r": holds no rules in a known form(?s:.*)A > B > C"),
        ("t.taxonomy", "A\tB\nB\tA", ":2: a class is its own ancestor"),
        ("t.json", json.dumps(BY_IDS[:3]), ": 'Canoes' has the child 'k', and no class has that id"),
        ("t.json", json.dumps([*BY_IDS, {"id": "k", "name": "Punts"}]), ": the id 'k' is both 'Kayaks' and 'Punts'"),
        ("t.json", '{"emu": {"bird": "yes"}}', r": expected(?s:.*)These forms are read"),
        ("t.obo", "[Term]\nname: boat", ":1: a term needs exactly one id"),
        ("t.cnf", "p cnf 2 2\n1 2 0", ":1: this promises 2 clauses, and the file holds 1"),
        ("t.cnf", "p cnf 2 1\n1 3 0", ":2: found '3'; expected a number from -2 to 2"),
        ("t.cnf", "p cnf 2 1\n1 2", ":2: the last clause does not end with 0"),
    ],
    ids=lambda value: value[-20:],
)
def test_faults(tmp_path, name, text, message):
    with pytest.raises(InputError, match=name + message):
        read_rules(written(tmp_path / name, text))


@pytest.mark.parametrize(
    ("name", "phrase"),
    [
        ("Taxis", "one of the taxis"),
        ("Knitwear", "knitwear"),
        ("PotsOrPans", "one of the pots or pans"),
        ("LCDScreen", "an LCD screen"),
        ("Office Building", "an office building"),
        ("earring", "an earring"),
        ("bag of nuts and bolts", "a bag of nuts and bolts"),
        ("Public Health", 'in the category "Public Health"'),
        ("Ceramics", 'in the category "Ceramics"'),
        ("Knitting", 'in the category "Knitting"'),
        ("Food and Drink Apps", 'in the category "Food and Drink Apps"'),
        ("Guitars (Electric)", 'in the category "Guitars (Electric)"'),
    ],
)
def test_sentences_from_names_are_english(name, phrase):
    assert class_sentences(name) == (f"{{x}} is {phrase}.", f"{{x}} is not {phrase}.")


def test_among_headings_a_singular_is_not_taken_for_a_thing(tmp_path):
    topics = "Baking Boxing Camping Dating Diving Fishing Hiking Rowing Sailing Skiing"
    for others, text in (("", "{x} is a peru."), (topics, '{x} is in the category "Peru".')):
        lines = [f"News > {name}" for name in ["Peru", *others.split()]]
        assert read_rules(written(tmp_path / "t.txt", "\n".join(lines))).predicates["Peru"].text == text


@pytest.fixture
def published(data_dir):
    if not (data_dir / "taxonomies").is_dir():
        pytest.skip("the published taxonomies are not in the data folder")
    return data_dir / "taxonomies"


@pytest.mark.parametrize(
    ("name", "predicates", "rules"),
    [
        ("google.txt", 5595, 5574),
        ("iab-content-3.1.tsv", 704, 667),
        ("iab-content-2.2.tsv", 1196, 1159),
        ("audioset.json", 632, 670),
        ("goslim.obo", 149, 148),
        ("rcv1.taxonomy", 104, 103),
        ("roadr_dimacs.txt", 41, 243),
    ],
)
def test_published_files(published, name, predicates, rules):
    rule_base = read_rules(published / name)
    assert (len(rule_base.predicates), len(rule_base.rules)) == (predicates, rules)


def test_a_published_file_whose_parents_and_tiers_disagree(published):
    path = published / "iab-adproduct-1.1.tsv"
    with pytest.raises(InputError, match=":275: 'Frozen Meat/Poultry/Seafood' is under 'Baked Beans/Canned Bread'"):
        read_rules(path)
    for role, parent, classes in (("parent", "Refrigerated Meals", 864), ("ignore", "Refrigerated Meats", 865)):
        rule_base = read_rules(path, TaxonomyConfig(columns={role: "Parent ID"}))
        assert (len(rule_base.predicates), len(rule_base.rules)) == (classes, classes - 34)
        assert f"Frankfurters -> {parent}" in links(rule_base)


def test_the_published_ontology_of_pizzas(published):
    from loco_ray.rules.check import find_conflicts

    rule_base = read_rules(published / "pizza.owl")
    assert find_conflicts(rule_base, []).impossible == ["CheeseyVegetableTopping"]
    assert {"CheeseyPizza -> Pizza", "SpicyTopping -> PizzaTopping", "VegetarianPizza -> Pizza"} <= links(rule_base)


def test_googles_taxonomy_as_pandas_saves_it(published, tmp_path):
    lines = (published / "google.txt").read_text(encoding="utf-8").splitlines()[1:]
    frame = pd.DataFrame([line.split(" - ", 1) for line in lines], columns=["id", "path"]).astype({"id": int})
    parts = frame["path"].str.rpartition(" > ")
    parents = pd.DataFrame(
        {"id": frame["id"], "name": parts[2], "parent_id": parts[0].map(frame.set_index("path")["id"])}
    )
    levels = frame["path"].str.split(" > ", expand=True)
    parents.to_csv(tmp_path / "parents.csv")
    parents.to_parquet(tmp_path / "parents.parquet")
    levels.to_csv(tmp_path / "unnamed.csv")
    levels.add_prefix("level_").join(frame["id"]).to_csv(tmp_path / "levels.csv", index=False)
    expected = read_rules(published / "google.txt")
    for path in tmp_path.iterdir():
        saved = read_rules(path)
        assert (saved.predicates, links(saved)) == (expected.predicates, links(expected))
