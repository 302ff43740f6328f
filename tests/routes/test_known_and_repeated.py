"""Rows that only seem to be about the same thing, or about different things; and facts that have no belief."""

import random
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import logit

import loco_ray
from loco_ray import InputError
from loco_ray.cli import main
from loco_ray.scorers import readouts
from tests.jobs import run_here
from tests.released.conftest import V1
from tests.routes.test_tables import BOATS, SAME

SEASONS = {
    "predicates": {"winter": "It is winter.", "sleeps": "{x} sleeps.", "nests": "{x} nests."},
    "rules": ["sleeps -> winter", "nests -> ~winter"],
}
HERDS = {
    "predicates": SEASONS["predicates"] | SAME["predicates"],
    "rules": SEASONS["rules"] + SAME["rules"],
}
NOTES = {"predicates": {"urgent": "{x} is urgent.", "polite": "{x} is polite."}, "rules": ["urgent -> polite"]}
BEATS = {"predicates": {"beats": "{x} beats {y}."}, "rules": ["beats(x, y) ^ beats(y, x)", "transitive(beats)"]}


def frame(names, *rows):
    return pd.DataFrame(rows, columns=names.split())


def answers(beliefs):
    return [belief.answer for belief in beliefs]


@pytest.mark.parametrize("ids", [{}, {"id": [7, 8]}])
def test_numbers_of_rows_are_not_taken_for_subjects(ids):
    table = frame("craft predicate p", ("a", "raft", 0.9), ("a", "boat", 0.2)).assign(**ids)
    with pytest.raises(InputError, match="--columns subject=craft"):
        loco_ray.correct(table, BOATS)
    assert answers(loco_ray.correct(table, BOATS, columns={"subject": "craft"})) == [True, True]
    assert answers(loco_ray.correct(table, BOATS, columns={"ignore": ["craft"]})) == [True, False]


def test_a_classifiers_best_label_for_each_row_is_read():
    table = frame("model label score", ("m", "raft", 0.9), ("m", "boat", 0.8), ("m", "raft", 0.7))
    assert [belief.subject for belief in loco_ray.correct(table, BOATS)] == ["0", "1", "2"]


@pytest.mark.parametrize("column", ["group", "split", "object"])
@pytest.mark.parametrize("values", [{"predicate": "boat", "p": [0.9, 0.2]}, {"boat": [0.9, 0.2]}])
def test_rows_about_different_things_are_not_pooled(column, values):
    table = pd.DataFrame({"subject": "1", column: ["train", "test"], **values})
    with pytest.raises(InputError, match=f"beliefs:2: this row differs from another in its {column}"):
        loco_ray.metrics(table, BOATS)
    assert answers(loco_ray.correct(table, BOATS, columns={"ignore": [column]})) == [True, True]


def test_clusters_and_rankings_keep_a_fact_that_has_no_belief():
    pairs = [("a", "b", 0.9), ("c", "d", 0.8)]
    same = loco_ray.correct(frame("subject object same", *pairs), SAME, facts=frame("subject object", ("b", "c")))
    assert len(same) == 2
    assert [row["cluster"] for row in same.clusters()] == [1, 1, 1, 1]
    table = frame("subject object beats", *pairs)
    ranked = loco_ray.correct(table, BEATS, facts=frame("subject object", ("d", "a")))
    assert [(row["rank"], row["subject"]) for row in ranked.ranking()] == list(enumerate("cdab", 1))
    assert ranked.leaderboard() == loco_ray.correct(table, BEATS).leaderboard()


def test_facts_that_miss_the_beliefs_are_not_passed_over(capsys):
    loco_ray.correct(frame("subject raft", ("a", 0.9)), BOATS, facts={"A": {"boat": False}})
    assert "1 subjects of the facts have no belief, such as 'A'" in capsys.readouterr().err
    pair = frame("subject object same", ("a", "b", 1))
    for beliefs, facts in (pair.assign(group="g"), pair), (pair, pair.assign(group="g")):
        with pytest.raises(InputError, match="have groups and the"):
            loco_ray.correct(beliefs, SAME, facts=facts)


def test_a_fact_for_all_groups_reaches_those_with_no_belief_about_it():
    table = frame("group subject predicate p", ("g", "", "winter", 0.9), ("h", "bear", "sleeps", 0.9))
    assert answers(loco_ray.correct(table, HERDS, facts={"": {"winter": False}})) == [False, False]


def test_a_fact_for_one_group_does_not_free_the_others_from_a_belief_for_all():
    rows = ("", "", "winter", 0.01), ("g", "bear", "sleeps", 0.9), ("h", "mole", "sleeps", 0.8)
    facts = frame("group subject predicate value", ("g", "", "winter", True))
    corrected = loco_ray.correct(frame("group subject predicate p", *rows), HERDS, facts=facts)
    assert answers(corrected) == [False, True, False]


@pytest.mark.parametrize("seed", range(9))
def test_groups_with_no_row_of_their_own_for_a_proposition_share_one_value(seed):
    rng = random.Random(seed)
    rules = {
        "predicates": HERDS["predicates"] | {"dry": "It is dry."},
        "rules": ["sleeps -> winter", "nests -> ~winter", "nests -> dry", *SAME["rules"]],
    }
    owners = [("g", "winter"), ("g", "dry"), ("h", "winter")][seed % 3 :]
    rows = [(group, "", name) for group, name in owners]
    rows += [(group, "bear", name) for group in "ghij" for name in ("sleeps", "nests")]
    p = np.array([rng.uniform(0.1, 0.98) for _ in rows])

    def obeys(answers, winter, dry):
        value = {(group, name): answer for (group, _, name), answer in zip(rows, answers, strict=True)}
        seasons = {group: (value.get((group, "winter"), winter), value.get((group, "dry"), dry)) for group in "ghij"}
        return all(
            value[group, "sleeps"] <= cold and value[group, "nests"] <= (arid and not cold)
            for group, (cold, arid) in seasons.items()
        )

    worlds = [world[2:] for world in product((False, True), repeat=len(rows) + 2) if obeys(world[2:], *world[:2])]
    table = frame("group subject predicate p", *((*row, own) for row, own in zip(rows, p, strict=True)))
    assert answers(loco_ray.correct(table, rules)) == list(worlds[np.argmax(np.array(worlds) @ logit(p))])


def test_a_groups_own_fact_on_a_proposition_hides_no_conflict_between_the_others():
    rows = ("g", "", "winter", True), ("h", "bear", "sleeps", True), ("i", "wren", "nests", True)
    (conflict,) = loco_ray.check(HERDS, frame("group subject predicate value", *rows)).conflicts
    assert conflict.groups == ["h", "i"]


def test_maxsat_keeps_a_fact_through_a_shared_proposition_and_blames_no_time_limit(monkeypatch, capsys):
    monkeypatch.setattr("loco_ray.inference.parts.Parts._compile", lambda *_: None)
    table = frame("subject predicate p", ("", "winter", 0.9), ("bear", "sleeps", 0.9), ("wren", "nests", 0.1))
    corrected = loco_ray.correct(table, SEASONS, facts={"wren": {"nests": True}})
    assert answers(corrected) == [False, False, True]
    assert corrected[0].posterior is None
    assert "time limit" not in capsys.readouterr().err


@pytest.fixture
def says_yes(monkeypatch):
    """A model that gives each sentence 0.9, and each negation 0.99."""
    engine = SimpleNamespace(
        encode=list, compute=lambda asks: [(0.99 if "not" in a.statement else 0.9, 1) for a in asks]
    )
    monkeypatch.setattr(readouts, "StatementEngine", lambda spec: engine)


def test_an_items_own_fact_on_a_proposition_comes_before_the_shared_answer(says_yes):
    model = loco_ray.load(V1 / "export", SEASONS, negation_weight=0)
    bear, wren = model.predict(["bear", "wren"], facts={"wren": {"winter": False}})
    assert (bear.labels, wren.labels) == (["winter", "sleeps"], ["nests"])


@pytest.mark.parametrize("items", [{"name": ["bear", "wren"]}, {"id": [1, 2], "text": ["A bear.", "A wren."]}])
def test_a_fact_for_all_subjects_is_scored_by_every_command(says_yes, tmp_path, items, capsys):
    items = pd.DataFrame(items).assign(labels="", split="test")
    facts = frame("subject predicate value split", ("", "winter", True, "test"))
    audited = loco_ray.audit(SEASONS, items, str(V1 / "model"), facts=facts)
    measured = loco_ray.metrics(audited.beliefs, SEASONS, facts).as_dict()
    assert measured["per_predicate"] == audited.metrics.as_dict()["per_predicate"]
    assert measured["per_predicate"]["winter"]["tp"] == 2 and "no belief" not in capsys.readouterr().err

    items.to_csv(tmp_path / "items.csv", index=False)
    facts.to_csv(tmp_path / "facts.csv", index=False)
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(SEASONS))
    job = {"data": {"rules": "rules.yaml", "items": "items.csv", "facts": "facts.csv"}, "model": str(V1 / "model")}
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job | {"evaluation": {"held_out": 0}}))
    results = run_here(tmp_path / "job.yaml", f"output_dir={tmp_path / 'run'}", command="evaluate")
    assert results["stages"]["base"]["per_predicate"]["winter"]["tp"] == 1


def test_an_implication_that_reads_the_same_both_ways_is_counted_whatever_the_order_of_the_rows():
    rules = BEATS | {"rules": ["asymmetric(beats)"]}
    rows = [("a", "b", 0.9), ("b", "a", 0.1), ("b", "c", 0.8), ("c", "b", 0.7), ("a", "c", 0.2), ("c", "a", 0.3)]
    for first in range(len(rows)):
        table = frame("subject object beats", *rows[first:], *rows[:first])
        assert loco_ray.metrics(table, rules).as_dict()["self_imp"] == {"value": 0.5, "applicable": 2, "violated": 1}


def test_load_takes_the_weight_of_negations(says_yes):
    labels = [loco_ray.load(V1 / "export", NOTES, negation_weight=w).predict(["bear"])[0].labels for w in (0, 1)]
    assert labels == [["urgent", "polite"], []]
    with pytest.raises(InputError, match="from 0 to 1"):
        loco_ray.load(V1 / "export", NOTES, negation_weight=2)


def test_a_repeated_ids_facts_reach_each_of_its_rows(says_yes, tiny_llama, tmp_path):
    items = frame("id text", ("a", "Come now."), ("b", "Hello."), ("a", "Come at once."))
    model = loco_ray.load(rules=NOTES, model=str(tiny_llama), negation_weight=0)
    predicted = model.predict(items, facts={"a": {"urgent": False}})
    assert [each.labels for each in predicted] == [["polite"], ["urgent", "polite"], ["polite"]]

    items.to_csv(tmp_path / "items.csv", index=False)
    (tmp_path / "facts.csv").write_text("subject,predicate,value\na,urgent,false\n")
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(NOTES, sort_keys=False))
    flags = [
        f"--{name}={tmp_path / name}.{kind}" for name, kind in [("rules", "yaml"), ("facts", "csv"), ("out", "csv")]
    ]
    command = ["predict", str(tmp_path / "items.csv"), f"--model={tiny_llama}", *flags, "correction.negation_weight=0"]
    assert main([*command, f"--beliefs={tmp_path / 'beliefs.csv'}"]) == 0
    assert list(pd.read_csv(tmp_path / "out.csv")["labels"]) == ["polite", "urgent; polite", "polite"]
