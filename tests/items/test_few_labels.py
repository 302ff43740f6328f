"""Self-training, confidence, `suggest` and doubtful labels, on clusters of known classes and on a tiny encoder."""

import json

import numpy as np
import pytest

import loco_ray
from loco_ray.api.inputs import as_rule_base
from loco_ray.cli import main
from loco_ray.config.loading import load_config
from loco_ray.data.closure import facts_of
from loco_ray.inference.confidence import Evidence, calibrate, stored_calibration
from loco_ray.inference.probe import Probe
from loco_ray.inference.review import doubts, worth_labelling
from loco_ray.inference.self_training import SelfTrainer
from loco_ray.inference.solver import Solver
from loco_ray.logic.cache import CircuitCache
from loco_ray.model.head import PredicateHead
from loco_ray.model.vectors import Vectors, unit
from loco_ray.rules.cases import Item
from loco_ray.runs.calibration import held_out_fold
from loco_ray.runs.probing import _Study, _Trial
from loco_ray.training.packs.packfile import PackTable
from tests.items.conftest import LABELS, WORDS, read_table, text_of, write_shop, write_table
from tests.jobs import run_here

RULES = {
    "predicates": {name: f"{{x}} is {name}." for name in ("a", "b", "c", "d", "ab", "urgent")},
    "rules": ["exactly_one(a, b, c, d)", "ab <-> a | b", "urgent -> c"],
}
CLASSES = [["a", "ab"], ["b", "ab"], ["c", "urgent"], ["d"]]


def clusters(tmp_path, sizes, labels):
    """A probe and each row's class. The wordings are only roughly right. `labels` gives a row's from its class."""
    rng, rules = np.random.default_rng(0), as_rule_base(RULES)
    centres, classes = np.eye(24)[[0, 1, 2, 3, 0, 2]], np.repeat(np.arange(4), sizes)
    texts = unit(centres[classes] + rng.normal(0, 0.2, (len(classes), 24)))
    vectors = Vectors(texts, unit(centres + rng.normal(0, 0.3, centres.shape)), np.zeros(6), are_wordings=True)
    given = [labels(row, own) for row, own in enumerate(classes)]
    items = [Item(str(row), "", dict.fromkeys(own, True), bool(own)) for row, own in enumerate(given)]
    facts = list(facts_of(rules, items, "items").values())
    return Probe(vectors, facts, rules, Solver(rules, CircuitCache(tmp_path, rules.limits))), classes


@pytest.mark.parametrize("sizes", [(100, 100, 100, 100), (300, 60, 20, 20)])
@pytest.mark.parametrize("given", ["none", "few", "coarse"])
def test_the_surest_answers_are_right_more_often_than_the_probe_was(tmp_path, sizes, given):
    firsts = np.cumsum([0, *sizes[:-1]])
    labels = {
        "none": lambda row, own: [],
        "few": lambda row, own: CLASSES[own] * int(row in firsts),
        "coarse": lambda row, own: ["ab"] * int(own < 2),
    }
    probe, classes = clusters(tmp_path, sizes, labels[given])
    rows, labelled = np.arange(len(classes)), np.flatnonzero(probe.has_facts)
    guesses = SelfTrainer(probe, rows).teach(labelled).guesses
    before = probe.probabilities(probe.fit(labelled), rows).argmax(1)

    def accuracy(answers):
        return np.mean([probe.labels(outcome)[0] == CLASSES[classes[row]][0] for row, outcome in answers])

    assert accuracy(guesses.items()) >= min(0.99, accuracy(enumerate(before)) + 0.05)
    assert len(guesses) > 250 and all(probe.allowed(np.array([row]))[0, own] for row, own in guesses.items())
    if given == "few":
        assert ["c", "urgent"] in map(probe.labels, guesses.values()), "a text may be given several labels"


def test_the_first_suggestions_cover_the_classes_and_later_ones_are_the_hard_rows(tmp_path):
    probe, classes = clusters(tmp_path, (150, 100, 80, 70), lambda row, own: [])
    assert sorted(classes[worth_labelling(probe, np.arange(400), 4)[0]]) == [0, 1, 2, 3]
    probe, classes = clusters(tmp_path, (150, 100, 80, 70), lambda row, own: CLASSES[own] * (row % 20 == 0))
    chosen, _ = worth_labelling(probe, np.flatnonzero(~probe.has_facts), 5)
    sureness = probe.probabilities(probe.fit(np.flatnonzero(probe.has_facts)), np.arange(400)).max(1)
    assert len(set(chosen)) == 5 and sureness[chosen].max() < np.median(sureness)


def test_a_wide_rule_bases_sparse_sums_give_the_same_fit(tmp_path, monkeypatch):
    def fitted():
        probe, _ = clusters(tmp_path, (20,) * 4, lambda row, own: CLASSES[own] * (row % 10 == 0))
        return probe.probabilities(probe.fit(np.flatnonzero(probe.has_facts)), np.arange(80))

    dense = fitted()
    monkeypatch.setattr("loco_ray.inference.probe._MOST_DENSE", 0)
    assert fitted() == pytest.approx(dense, abs=0.01)


def test_swapped_labels_are_the_most_doubtful(tmp_path):
    probe, classes = clusters(tmp_path, (50,) * 4, lambda row, own: CLASSES[(own + (row % 25 == 0)) % 4])
    doubt, guesses = doubts(probe)
    assert sorted(np.argsort(-doubt)[:8]) == list(range(0, 200, 25))
    assert [probe.labels(each) for each in guesses[::25]] == [CLASSES[own] for own in classes[::25]]


def test_a_text_that_no_class_claims_has_a_low_confidence_though_the_rules_force_one():
    calibration = calibrate(Evidence(np.full(40, -0.01), np.linspace(2, 6, 40)), np.ones(40, bool))
    usual, stray = np.exp(calibration.log_confidence(Evidence(np.full(2, -0.01), np.array([3, -4]))))
    assert usual > 0.9 and stray < 0.1


@pytest.mark.parametrize(
    ("readout", "labelled", "held"), [("ask", 99, 0), ("ask", 100, 20), ("head", 1999, 0), ("head", 3000, 300)]
)
def test_a_fold_is_held_out_only_where_labels_can_be_spared(tmp_path, readout, labelled, held):
    config = load_config(write_shop(tmp_path, "any"), [])
    assert len(held_out_fold(list(map(str, range(labelled))), config, has_probe=readout == "head")) == held


def command(*arguments):
    return main(list(map(str, arguments)))


def write_pool(folder, labelled, validation=lambda label: None):
    rows = [(f"{own}-{n}", text_of(own, n), own * (n < 40 + labelled), "train") for own in WORDS for n in range(40, 70)]
    rows += [
        (f"v{own}{n}", text_of(own, n), validation(own), "validation")
        for own in WORDS
        for n in range(8)
        if validation(own)
    ]
    return write_table(folder / "items.csv", [("id", "text", "labels", "split"), *rows])


def trained_on(run):
    table = PackTable.read(sorted((run / "packs").glob("train-*.parquet")))
    return {pack.subject: pack for pack in map(table.__getitem__, range(len(table)))}


def test_with_no_validation_split_a_job_teaches_itself_and_is_calibrated(tmp_path, tiny_bert):
    config = write_shop(tmp_path, tiny_bert)
    write_pool(tmp_path, 8)
    results = run_here(config, "train.epochs=40", "train.learning_rate=0.003", "evaluation.base=false")
    packs = trained_on(tmp_path / "run")
    guessed = [pack for pack in packs.values() if pack.optional]
    assert len(packs) - len(guessed) == 24 and len(guessed) == results["self_training"]["labelled"] > 40
    for pack in guessed:  # It is the pack of a labelled item of its class.
        model = packs[f"{pack.subject.partition('-')[0]}-40"]
        assert [(g.shape, g.slots.tolist()) for g in pack.groups] == [(g.shape, g.slots.tolist()) for g in model.groups]
        assert pack.texts == model.texts
    assert stored_calibration(tmp_path / "run").is_measured
    assert results["confidence"]["abstaining"][0] == {"below": 0, "coverage": 1, "accuracy": 1}
    assert "Accuracy against coverage" in (tmp_path / "run" / "report.html").read_text()


@pytest.mark.parametrize(("without", "with_it", "is_taught"), [(31, 36, False), (20, 45, True), (76, 81, True)])
def test_a_probe_that_is_mostly_wrong_teaches_only_after_a_large_gain(
    tmp_path, monkeypatch, without, with_it, is_taught
):
    trials = (_Trial(np.ones(1000), np.arange(1000) < 10 * percent) for percent in (without, with_it))
    monkeypatch.setattr(_Study, "_tried", lambda *_: next(trials))
    probe, _ = clusters(tmp_path, (50,) * 4, lambda row, own: CLASSES[own] * (row % 5 == 0))
    assert bool(_Study(probe, np.arange(200), np.arange(0), np.arange(0), True).guesses) == is_taught


def test_a_job_that_turns_self_training_down_is_the_job_without_it(tmp_path, tiny_bert, monkeypatch):
    monkeypatch.setattr(_Study, "_self_train", lambda study, *_: study.note.update(labelled=0))
    monkeypatch.setattr("loco_ray.runs.probing._FEWEST_UNSEEN", 1)
    config = write_shop(tmp_path, tiny_bert)
    write_pool(tmp_path, 8)
    for name in ("true", "false"):
        run_here(config, f"train.self_training={name}", f"output_dir={tmp_path / name}", command="prepare")
    assert trained_on(tmp_path / "true").keys() == trained_on(tmp_path / "false").keys()


def test_self_training_is_left_out_where_validation_shows_no_gain(tmp_path, tiny_bert, capsys):
    config = write_shop(tmp_path, tiny_bert)
    write_pool(tmp_path, 8, validation=lambda label: "food")
    run_here(config, command="prepare")
    assert "Self-training does not help" in capsys.readouterr().err
    assert json.loads((tmp_path / "run/packs/probe.json").read_text())["self_training"]["labelled"] == 0
    assert len(trained_on(tmp_path / "run")) == 90


def test_a_model_that_is_asked_is_calibrated_on_a_fold_that_it_never_saw(tmp_path, tiny_llama):
    config = write_shop(tmp_path, tiny_llama)
    write_table(
        tmp_path / "items.csv", [("text", "labels"), *((text_of(own, n), own) for own in WORDS for n in range(40, 74))]
    )
    run_here(config, "train.max_steps=1", "evaluation={base: false, held_out: 0}")
    assert len(trained_on(tmp_path / "run")) == 82 and stored_calibration(tmp_path / "run").is_measured


def test_suggestions_are_unlabelled_items_and_a_second_round_encodes_nothing(tmp_path, tiny_bert, monkeypatch):
    write_shop(tmp_path, tiny_bert)
    items, rules, out = write_pool(tmp_path, 2), tmp_path / "rules.yaml", tmp_path / "next.csv"
    assert command("suggest", items, "--rules", rules, "--model", tiny_bert, "--count", 6, "--out", out) == 0
    rows = read_table(out)
    assert [list(row) for row in rows] == [["id", "text", "split", "suggested", "labels"]] * 6
    assert all(row["suggested"].split("; ") in LABELS.values() and int(row["id"][-2:]) > 41 for row in rows)
    # These are the items that a random encoder doubts most, and rounding decides which are chosen.
    assert sum(row["suggested"].split("; ") == LABELS[row["id"][:-3]] for row in rows) >= 4
    assert loco_ray.check(rules, items=out).counts["unlabelled"] == 6, "a guess is never taken for a label"
    encoded, unit_states = [], PredicateHead.unit_states
    monkeypatch.setattr(
        PredicateHead, "unit_states", lambda self, rows: encoded.extend(rows) or unit_states(self, rows)
    )
    labelled = read_table(items) + [row | {"labels": row["suggested"]} for row in rows]
    again = loco_ray.suggest(labelled, rules, model=str(tiny_bert), count=99).to_pandas()
    assert len(again) == 78 and not encoded and not {*again["id"]} & {row["id"] for row in rows}


@pytest.mark.parametrize("run", ["head_run", "ask_run"])
def test_a_run_of_any_readout_suggests(request, run):
    texts = [text_of(label, number) for label in WORDS for number in range(3)]
    rows = loco_ray.suggest(texts, run=request.getfixturevalue(run), count=3)
    assert len({row["text"] for row in rows} & set(texts)) == 3
    assert run == "ask_run" or sorted(row["suggested"] for row in rows) == sorted(LABELS.values())


def test_check_lists_labels_that_break_a_rule_and_then_the_unlikely_ones(tmp_path, tiny_bert):
    write_shop(tmp_path, tiny_bert)
    rows = read_table(write_pool(tmp_path, 20))
    rows[3]["labels"], rows[33]["labels"] = "food", "drill;food"
    items, out = (
        write_table(tmp_path / "items.csv", [rows[0], *(row.values() for row in rows)]),
        tmp_path / "doubts.csv",
    )
    arguments = ["check", "--rules", tmp_path / "rules.yaml", "--items", items, "--model", tiny_bert]
    assert command(*arguments) == 2
    assert command(*arguments, "--out", out) == 1
    found = read_table(out)
    expected = [("drill-43", "drill; food", "tool; drill"), ("saw-43", "food", "tool; saw; sharp")]
    assert [(row["id"], row["labels"], row["suggested"]) for row in found[:2]] == expected
    assert len(found) == 60 and float(found[0]["doubt"]) == 1 > float(found[1]["doubt"]) > float(found[2]["doubt"])
