import csv
import json

import pandas as pd
import pytest

from loco_ray.io.conversions import convert
from loco_ray.io.tables import read_rows
from loco_ray.logic.formula import holds
from loco_ray.rules.formats.rules import read_rules


def rows(path):
    return [row for _, row in read_rows(path)]


def allows(rule_base, *true):
    return all(holds(rule.formula, {name: name in true for name in rule_base.predicates}) for rule in rule_base.rules)


def test_hwu64_keeps_every_text_under_one_id(data_dir, tmp_path):
    convert("hwu64", data_dir / "hwu64", tmp_path)
    by_id = {}
    for split in ("train", "valid", "test", "train_5", "train_10"):
        table = rows(tmp_path / f"{split}.csv")
        assert [row["text"] for row in table] == (data_dir / "hwu64" / split / "seq.in").read_text().splitlines()
        assert [row["labels"] for row in table] == (data_dir / "hwu64" / split / "label").read_text().split()
        assert len({row["id"] for row in table}) == len(table)
        assert all(by_id.setdefault(row["id"], row) == row for row in table)
    assert len(by_id) == 8954 + 1076 + 1076


def test_hwu64_allows_one_intent_with_its_scenario(data_dir, tmp_path):
    convert("hwu64", data_dir / "hwu64", tmp_path)
    intents = read_rules(tmp_path / "rules.yaml")
    scenarios = read_rules(tmp_path / "scenarios.yaml")
    assert (len(intents.predicates), len(scenarios.predicates)) == (64 + 18, 18)
    assert intents.predicates["alarm_query"].text == "{x} is about alarm query."
    assert allows(intents, "alarm_query", "alarm")
    assert allows(scenarios, "alarm")
    for wrong in ([], ["alarm"], ["alarm_query"], ["alarm_query", "iot"], ["alarm_query", "alarm_set", "alarm"]):
        assert not allows(intents, *wrong)
    assert not allows(scenarios, "alarm", "iot")


def test_goemotions_reads_as_pandas_reads_it(data_dir, tmp_path):
    source = data_dir / "goemotions"
    convert("goemotions", source, tmp_path)
    labels = (source / "labels.txt").read_text().split()
    upstream = pd.read_csv(source / "test.tsv", sep="\t", header=None, dtype=str, keep_default_na=False)
    expected = [
        {"id": name, "text": text, "labels": ";".join(labels[int(index)] for index in indices.split(","))}
        for text, indices, name in upstream.itertuples(index=False)
    ]
    matches = rows(tmp_path / "test.csv") == expected  # A failure should not print the comments.
    assert matches
    rule_base = read_rules(tmp_path / "rules.yaml")
    assert len(rule_base.predicates) == 28 + 6 + 3
    assert allows(rule_base, "neutral", "grief", "sadness_group", "negative_sentiment")
    assert not allows(rule_base)
    assert not allows(rule_base, "grief", "sadness_group")


def test_goemotions_groups_are_the_published_ones(data_dir, tmp_path):
    source = data_dir / "goemotions"
    if not (source / "ekman_mapping.json").exists():
        pytest.skip("the authors' two maps are not beside the tables")
    convert("goemotions", source, tmp_path)
    members = {rule.predicates[0]: set(rule.predicates[1:]) for rule in read_rules(tmp_path / "rules.yaml").rules}
    for file, kind in (("ekman_mapping.json", "group"), ("sentiment_dict.json", "sentiment")):
        for name, emotions in json.loads((source / file).read_text()).items():
            assert members[f"{name}_{kind}"] == set(emotions)


def test_quoted_texts_are_unquoted_and_an_edited_file_is_left_alone(tmp_path):
    (tmp_path / "labels.txt").write_text("joy\nneutral")
    for split in ("train", "dev", "test"):
        (tmp_path / f"{split}.tsv").write_text('"She said ""hi"", twice"\t0,1\ta1\n')
    (tmp_path / "rules.yaml").write_text("mine")
    written = convert("goemotions", tmp_path, tmp_path)
    assert [path.name for path in written] == ["train.csv", "dev.csv", "test.csv"]
    assert (tmp_path / "rules.yaml").read_text() == "mine"
    with (tmp_path / "dev.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["id", "text", "labels"], ["a1", 'She said "hi", twice', "joy;neutral"]]


def test_verbphysics_has_two_facts_for_each_agreed_label(data_dir, tmp_path):
    convert("verbphysics", data_dir / "verbphysics", tmp_path)
    upstream = pd.read_csv(data_dir / "verbphysics" / "train-5" / "test.csv", keep_default_na=False)
    facts = pd.read_csv(tmp_path / "test.csv", keep_default_na=False)
    assert len(facts) == 2 * 6007
    for predicate, label in (("heavier", 1), ("as_heavy", 0)):
        true = facts[(facts.predicate == predicate) & facts.value]
        expected = upstream[(upstream["weight-maj"] == label) & (upstream["weight-agree"] >= 2)]
        assert true[["subject", "object"]].values.tolist() == expected[["obj1", "obj2"]].values.tolist()


def test_ukpconvarg1_keeps_a_debate_apart_and_lets_the_lower_rank_win(data_dir, tmp_path):
    convert("ukpconvarg1", data_dir / "ukpconvarg1", tmp_path)
    pairs = rows(tmp_path / "test_pairs.csv")
    topics = {row["group"] for row in pairs}
    assert len(topics) == 2
    assert not topics & {row["group"] for row in rows(tmp_path / "pairs.csv")}
    lines = (
        line for name in topics for line in (data_dir / f"ukpconvarg1/arguments/{name}.csv").read_text().split("\n")[1:]
    )
    ranks = {cells[0]: float(cells[1]) for line in lines if len(cells := line.split("\t")) == 3}
    assert all((row["value"] == "true") == (ranks[row["subject"]] < ranks[row["object"]]) for row in pairs)
