import random
from itertools import product

import pandas as pd
import pytest

import loco_ray
from loco_ray import InputError
from loco_ray.config.data import ColumnsConfig
from loco_ray.data.closure import facts_of
from loco_ray.data.facts import read_facts
from loco_ray.data.items.reading import read_items
from loco_ray.data.items.table import Habits
from loco_ray.rules.cases import Item, fact_table
from loco_ray.rules.formats.rules import read_rules
from tests.items.conftest import RULES, write_table
from tests.logic.truth_tables import is_true, random_tree
from tests.rules.rule_bases import rule_base_of, written

DOCUMENT = '  A "fine" saw,\nwith {braces};\u00a0and   spaces. '


@pytest.fixture
def rules(tmp_path):
    return read_rules(written(tmp_path / "rules.yaml", RULES))


def read(tmp_path, rules, content, **columns):
    return read_items(written(tmp_path / "items.csv", content), rules, ColumnsConfig(**columns))


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".json", ".parquet", ".xlsx"])
def test_each_format_as_pandas_saves_it(tmp_path, rules, suffix):
    frame = pd.DataFrame({"ID": [7, 8, 9], "Text": [DOCUMENT, "b", "c"], "Labels": [["saw", "sharp"], None, []]})
    path = tmp_path / f"items{suffix}"
    save = {
        ".csv": lambda: frame.to_csv(path, index=False),
        ".tsv": lambda: frame.to_csv(path, index=False, sep="\t"),
        ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        ".json": lambda: frame.to_json(path, orient="records"),
        ".parquet": lambda: frame.to_parquet(path),
        ".xlsx": lambda: frame.to_excel(path, index=False),
    }
    save[suffix]()
    assert [item[:4] for item in read_items(path, rules)] == [
        ("7", DOCUMENT, {"saw": True, "sharp": True}, True),
        ("8", "b", {}, False),
        ("9", "c", {}, True),
    ]


@pytest.mark.parametrize("cell", ["saw;sharp", " Saw ; SHARP; ", "saw, sharp", "saw|sharp", "['saw' 'sharp']"])
def test_ways_of_listing_labels(tmp_path, rules, cell):
    (item,) = read_items(write_table(tmp_path / "items.csv", [("text", "labels"), ("a", cell)]), rules)
    assert (item.subject, item.stated) == ("1", {"saw": True, "sharp": True})


def test_a_name_is_the_subject_where_there_is_no_text(tmp_path, rules):
    assert read(tmp_path, rules, "id,name\n7,hacksaw\n")[0][:2] == ("hacksaw", "")
    assert read(tmp_path, rules, "id,name,description\n7,hacksaw,Cuts.\n")[0][:2] == ("7", "Cuts.")
    assert read(tmp_path, rules, "id,name,description\n7,hacksaw,Cuts.\n", text="Name")[0][:2] == ("7", "hacksaw")


def test_repeated_rows_add_labels_and_repeated_names_stay_apart(tmp_path, rules):
    items = read(tmp_path, rules, "name,text,label\nX,a,drill\nX,a,sharp\nX,b,food\n")
    assert [(item.subject, set(item.stated)) for item in items] == [("X", {"drill", "sharp"}), ("X (line 4)", {"food"})]


def test_a_column_for_each_predicate_states_only_what_it_holds(tmp_path, rules):
    (item,) = read(tmp_path, rules, "text,drill,sharp\na,1,\n")
    assert dict(facts_of(rules, [item], "")["1"]) == {"drill": True, "tool": True, "saw": False, "food": False}


@pytest.mark.parametrize(
    ("name", "content", "subjects", "warning"),
    [
        ("a.txt", "owl\r\n\r\n  sea lion \r\nNA\r\nowl", ["owl", "sea lion", "NA"], ""),
        ("a.txt", '"Hi" Jo\nParis, Texas\nbody\n', ['"Hi" Jo', "Paris, Texas", "body"], ""),
        ("a.txt", "Name\nowl\n", ["owl"], ""),
        ("a.txt", "Animals:\n- owl\n- cod\n", ["owl", "cod"], "'Animals:' is taken for a heading"),
        ("a.txt", '1. "owl",\n2. "cod",\n3. "emu"\n', ["owl", "cod", "emu"], ""),
        ("a.txt", "My list\nname;legs\nowl;2\n", ["owl"], ""),
        ("a.csv", "\nname\nowl\n", ["owl"], ""),
        ("a.jsonl", '{"species": "owl"}\n', ["owl"], ""),
    ],
)
def test_a_bare_list_of_names(tmp_path, rules, capsys, name, content, subjects, warning):
    items = read_items(written(tmp_path / name, content), rules)
    assert [(item.subject, item.text) for item in items] == [(subject, "") for subject in subjects]
    warned = capsys.readouterr().err
    assert warning in warned
    assert bool(warned) == bool(warning)


def test_a_bare_list_holds_texts_if_a_line_is_long_or_the_model_knows_texts(tmp_path, rules):
    lines = ["A saw, for wood and bone.", "Bread"]
    assert [item.text for item in read_items(written(tmp_path / "a.txt", "\n".join(lines)), rules)] == lines
    assert read_items(written(tmp_path / "b.txt", "Bread"), rules, habits=Habits("texts"))[0].text == "Bread"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Species\tLegs\nowl\t2\n", "no 'text' or 'subject' column among: Species, Legs"),
        ("Species,Legs\nowl,2\ncod,0\n", "this may be a table or a list"),
    ],
)
def test_a_table_in_a_text_file_is_not_taken_for_a_list(tmp_path, rules, content, message):
    with pytest.raises(InputError, match=message):
        read_items(written(tmp_path / "a.txt", content), rules)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("text,labels\na,sawe\n", r"items.csv:2: the predicate 'sawe' .* Did you mean 'saw'"),
        ("text,labels\na,saw\n ,food\n", "items.csv:3: the text is empty"),
        ("body,content\na,b\n", "could be in 'content' or 'body'. Name it with --columns text=NAME"),
        ("id,labels\nT1,saw\n", "an id tells a model nothing, .* --columns subject=id"),
        ("Species\nowl\ncod\n", "items.csv:1: 'Species' may be the column's heading, or an item.*subject=Species"),
        ("owl\nitem\ncod\n", "items.csv:2: 'item' may be the column's heading, or an item"),
        ("It cuts wood and bone\nIt makes holes in any wall\n", "may be the column's heading, or an item"),
        ("blurb,labels\na,saw\n", "no 'text' or 'subject' column among: blurb, labels"),
        ("id,review,labels\n7,Cuts well.,saw\n", "an id tells a model nothing, .* data.columns.text"),
        ("text,split\na,tset\n", "items.csv:2: split is 'tset'"),
        ("text,labels\n", "holds no items"),
        ("text,labels\na,saw;food\n", "(?s)items.csv:2: .*contradict the rules"),
    ],
)
def test_unusable_items(tmp_path, rules, text, message):
    with pytest.raises(InputError, match=message):
        facts_of(rules, read(tmp_path, rules, text), tmp_path / "items.csv")


def test_a_heading_is_known_by_the_texts_below_it_or_by_being_named(tmp_path, rules):
    assert [item.text for item in read(tmp_path, rules, "Review\nIt cuts wood and bone\n")] == ["It cuts wood and bone"]
    assert [item.subject for item in read(tmp_path, rules, "Species\nowl\n", subject="Species")] == ["owl"]


def test_a_text_keeps_its_outer_spaces(tmp_path, rules):
    assert [item.text for item in read(tmp_path, rules, "id,text\nA,  two before\nB,one after \n")] == [
        "  two before",
        "one after ",
    ]


@pytest.mark.parametrize(("cell", "message"), [("NaN", "the text is empty"), ('["a"]', "the text is a list")])
def test_a_text_in_json_must_be_one(tmp_path, rules, cell, message):
    with pytest.raises(InputError, match=message):
        read_items(written(tmp_path / "items.jsonl", f'{{"id": 1, "text": {cell}}}\n'), rules)


@pytest.mark.parametrize(
    ("text", "subject"), [("id,name,text\n7,hacksaw,Cuts.\n", "hacksaw"), ("id,text\n7,hacksaw\n", "hacksaw")]
)
def test_a_model_that_knows_names_is_not_told_an_id(tmp_path, rules, text, subject):
    (item,) = read_items(written(tmp_path / "items.csv", text), rules, habits=Habits("names"))
    assert item[:2] == (subject, "")


def facts(rules, *labels, closes=True):
    return dict(facts_of(rules, [Item("it", "", dict.fromkeys(labels, True), True)], "", closes)["it"])


def test_what_labels_settle(rules):
    assert facts(rules, "drill") == {"tool": True, "saw": False, "drill": True, "food": False, "sharp": False}
    assert facts(rules, "drill", closes=False) == {"tool": True, "saw": False, "drill": True, "food": False}
    assert facts(rules, "tool") == {"tool": True, "food": False}, "a saw would be sharp, so that is open too"


def test_nothing_is_taken_for_false_that_some_least_world_makes_true():
    names, rng, compared = list("abcde"), random.Random(0), 0
    for _ in range(300):
        trees = [random_tree(rng, names, 2) for _ in range(2)]
        worlds = [dict(zip(names, values, strict=True)) for values in product([False, True], repeat=5)]
        true_sets = [{n for n in names if w[n]} for w in worlds if w["a"] and all(is_true(t, w) for t in trees)]
        if not true_sets:
            continue
        least = [each for each in true_sets if not any(other < each for other in true_sets)]
        known = facts(rule_base_of(names, [(tree, None) for tree in trees]), "a")
        assert {name for name in names if known.get(name)} == set.intersection(*true_sets)
        assert {name for name in names if known.get(name) is not False} >= set.union(*least)
        assert (len(known) == len(names)) == (len(least) == 1)
        compared += len(least) > 1
    assert compared > 30


def test_facts_may_be_a_column_of_labels(tmp_path, rules, capsys):
    path = written(tmp_path / "facts.csv", "subject,category,description\nItem 1,drill,Makes holes.\n")
    assert fact_table(read_facts(path, rules)) == {"Item 1": facts(rules, "drill")}
    assert "the column 'description' is ignored in facts" in capsys.readouterr().err
    with pytest.raises(InputError, match=r"'description' is not shown to a model.* as items"):
        read_facts(path, rules, for_a_model=True)
    assert read_facts(path, rules, ColumnsConfig(ignore="description"), for_a_model=True) == read_facts(path, rules)


def test_check_and_metrics_take_items(tmp_path, rules):
    items = [{"text": "a", "labels": "saw; food"}, {"text": "b", "labels": None}, {"text": "c", "labels": "food"}]
    findings = loco_ray.check(tmp_path / "rules.yaml", items=items)
    assert ([conflict.subject for conflict in findings.conflicts], findings.counts["unlabelled"]) == (["1"], 1)
    assert "fact: This text is about food. (line 1)" in str(findings)
    all_yes = [{"subject": 1, "predicate": name, "p": 0.9} for name in rules.predicates]
    assert loco_ray.metrics(all_yes, tmp_path / "rules.yaml", items=items[2:]).f1 == pytest.approx(2 / 6)
