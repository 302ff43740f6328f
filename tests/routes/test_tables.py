"""Belief tables as classifiers and matchers write them, and what becomes of their cells."""

import csv
import stat

import pandas as pd
import pytest
import yaml
from scipy.special import expit, logit

import loco_ray
from loco_ray import InputError
from loco_ray.cli import main
from loco_ray.io import columns

BOATS = {"predicates": {"raft": "{x} is a raft.", "boat": "{x} is a boat."}, "rules": ["raft -> boat"]}
SAME = {"predicates": {"same": "{x} is the same as {y}."}, "rules": ["symmetric(same)", "transitive(same)"]}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(BOATS))
    return tmp_path


def rows_in(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("worth_arrow", [0, 2**40])
@pytest.mark.parametrize(
    "table",
    [
        "id,raft,boat\n0,1.00001,0.00001\n1,0.25,0.75\n",
        ",raft,boat\n0,1,0.00001\n1,0.25,0.75\n",
        "id;label;score\n0;raft;true\n0;boat;0,00001\n1;raft;0,25\n1;boat;0,75\n",
    ],
)
def test_a_classifiers_output_is_read_as_it_is(here, monkeypatch, table, worth_arrow):
    monkeypatch.setattr(columns, "_WORTH_ARROW_BYTES", worth_arrow)
    (here / "b.csv").write_text(table)
    read = [(each.subject, each.predicate, each.p) for each in loco_ray.correct("b.csv", BOATS)]
    assert read == [("0", "raft", 1), ("0", "boat", 0.00001), ("1", "raft", 0.25), ("1", "boat", 0.75)]


def test_every_format_gives_the_same_answers(here, monkeypatch):
    monkeypatch.setattr(columns, "_WORTH_ARROW_BYTES", 0)
    wide = pd.DataFrame({"id": [7, 8, 9], "raft": [0.9, 0.6, None], "boat": [0.2, 0.1, 0.3]})
    long = wide.melt("id", var_name="predicate", value_name="p").dropna()
    wide.to_parquet("wide.parquet"), long.to_parquet("long.parquet"), long.to_csv("long.csv", index=False)
    for table in (wide, wide.set_index("id").rename_axis(None), long, "wide.parquet", "long.parquet", "long.csv"):
        accepted = {(each.subject, each.predicate) for each in loco_ray.correct(table, BOATS) if each.answer}
        assert accepted == {("7", "raft"), ("7", "boat")}


def test_a_table_corrected_in_place_keeps_its_cells_and_its_permissions(here):
    (path := here / "b.csv").write_text(
        "subject,predicate,p,reason,answer,lot\nark,raft,0.9,I saw it,no,007\nark,boat,0.2,,,  x\n"
    )
    path.chmod(0o600)
    for _ in range(2):
        assert main(["correct", "--rules", "rules.yaml", "--beliefs", "b.csv", "--out", "b.csv"]) == 0
        kept = [[row[key] for key in ("answer", "earlier_answer", "earlier_reason", "lot")] for row in rows_in(path)]
        assert kept == [["true", "false", "I saw it", "007"], ["true", "", "", "  x"]]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_a_wide_tables_other_columns_are_carried(here):
    (here / "b.csv").write_text("id,note,raft,boat\nark,keep me,0.9,0.2\n")
    assert main(["correct", "--rules", "rules.yaml", "--beliefs", "b.csv", "--out", "out.csv"]) == 0
    assert [row["note"] for row in rows_in(here / "out.csv")] == ["keep me"] * 2


def test_askings_of_one_key_are_pooled():
    rows = [{"subject": "ark", "predicate": "boat", "p": p, "form": n} for n, p in enumerate((0.95, 0.4, 0.3))]
    corrected = loco_ray.correct(rows, BOATS | {"rules": []})
    assert [(each.p, each.answer) for each in corrected] == [(0.95, True), (0.4, True), (0.3, True)]
    assert corrected[0].posterior == pytest.approx(expit(logit([0.95, 0.4, 0.3]).mean()))
    assert loco_ray.metrics(rows, BOATS).statements == 1


def test_known_facts_are_kept_and_reasoned_from():
    beliefs = [{"subject": "ark", "raft": 1, "boat": 1}, {"subject": "log", "boat": 0}]
    facts = [{"subject": "ark", "boat": False}, {"subject": "log", "raft": True}]
    corrected = loco_ray.correct(beliefs, BOATS, facts=facts)
    assert [(each.p, each.answer) for each in corrected] == [(1, False), (1, False), (0, True)]
    assert corrected[1].reason == "This is a known fact." and "raft -> boat" in corrected[0].reason
    with pytest.raises(InputError, match="contradict the rules"):
        loco_ray.correct(beliefs, BOATS, facts=[{"subject": "ark", "raft": True, "boat": False}])


def test_known_facts_are_kept_in_a_large_group():
    chain = [{"subject": f"n{n}", "object": f"n{n + 1}", "same": 1 if n else 0.9} for n in range(30)]
    corrected = loco_ray.correct(chain, SAME, facts=[{"subject": "n0", "object": "n30", "same": False}])
    assert [each.answer for each in corrected] == [False] + [True] * 29


@pytest.mark.parametrize(
    ("first", "second", "more", "clusters"),
    [
        ("id_l", "id_r", {"source_dataset_l": "old", "source_dataset_r": "new"}, 3),
        ("ltable_id", "rtable_id", {}, 3),
        ("idOld", "idNew", {}, 3),
        ("id_l", "id_r", {"source_dataset_l": "old", "source_dataset_r": "old"}, 1),
        ("left_id", "right_id", {}, 1),
        ("qid1", "qid2", {}, 1),
    ],
)
def test_the_ids_of_two_tables_are_told_apart(first, second, more, clusters):
    rows = [{first: number, second: number + 1, "same": 0.99, **more} for number in (5, 6, 7)]
    corrected = loco_ray.correct(rows, SAME, columns={"subject": first, "object": second})
    assert len({row["cluster"] for row in corrected.clusters()}) == clusters
