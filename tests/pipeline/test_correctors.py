"""Correctors within a job, and what it takes to add one."""

from dataclasses import replace
from itertools import product

import pytest
from scipy.special import logit, softmax

import loco_ray
from loco_ray.cli import main
from loco_ray.data.belief_files import read_beliefs
from loco_ray.evaluation.rates import value_of
from loco_ray.inference import CORRECTORS
from loco_ray.inference.corrector import Corrector
from tests import table
from tests.jobs import run_here
from tests.table import TINY_MODEL

NLI = f"correction.nli_model={TINY_MODEL}"


def test_several_correctors_each_start_from_the_models_beliefs(job, tmp_path):
    methods = "correction.methods=[maxsat, exact, flip]"
    results, backend = job("evaluate", methods, NLI, f"cache_dir={tmp_path}/cache")
    stages = results["stages"]
    assert list(stages) == ["base", "corrected", "corrected_exact", "corrected_flip"]
    assert backend.work == ["base", "nli"]
    # The NLI model sees the gentoo's clash, and only the rules show the cod's.
    assert [(stages[name]["method"], stages[name]["changed"]) for name in list(stages)[1:3]] == [
        ("maxsat", 1),
        ("exact", 2),
    ]
    assert value_of(stages["corrected"]["f1"]) == pytest.approx(10 / 11)
    assert len(read_beliefs(tmp_path / "run" / "beliefs" / "corrected_flip.csv")) == 12


@pytest.mark.parametrize(("tune", "changed"), [(False, 0), (True, 1)])
def test_tuning_on_validation_mends_a_threshold_that_no_clash_passes(job, tmp_path, monkeypatch, tune, changed):
    with (tmp_path / "facts.csv").open("a") as facts:  # A second subject, to bear the first one out.
        facts.write("\nrook,bird,true,validation\nrook,fish,false,validation")
    monkeypatch.setattr(table, "TUNED", table.TUNED | {s.replace("robin", "rook"): p for s, p in table.TUNED.items()})
    monkeypatch.setattr(table, "CLASHES", [*table.CLASHES, {"A rook is a bird.", "A rook is a fish."}])
    results, _ = job(
        "run", "correction.methods=maxsat", "correction.maxsat.threshold=1", f"correction.tune={tune}", NLI
    )
    corrected = results["stages"]["corrected"]
    assert corrected["changed"] == changed
    assert (corrected["settings"]["threshold"] < 0.99) == tune
    tables = [path.name for path in (tmp_path / "run" / "beliefs").glob("*-validation.csv")]
    assert tables == ["tuned-validation.csv"]  # A correction by NLI is vetted there, tuned or not.


def test_a_run_predicts_with_its_jobs_negation_weight(project):
    run_here(project, "correction.negation_weight=0.25", "train.max_steps=1")
    run = project.parent / "run"
    (owl,) = loco_ray.load(run).predict(["owl"])
    worlds = []
    beliefs = [belief for belief in read_beliefs(run / "beliefs" / "tuned.csv") if belief.subject == "owl"]
    for values in product((False, True), repeat=4):
        true = {belief.predicate for belief, value in zip(beliefs, values, strict=True) if value}
        if ("penguin" not in true or true == {"penguin", "bird"}) and not {"fish", "bird"} <= true:
            score = sum(logit(b.p) - 0.25 * logit(b.p_negated) for b in beliefs if b.predicate in true)
            worlds.append(score + 0.5 * ("bird" not in true or "flies" in true))
    assert owl.confidence == pytest.approx(softmax(worlds).max(), abs=1e-4)


class Sceptic(Corrector):
    def __call__(self, beliefs):
        return [replace(belief, answer=belief.p > 0.8) for belief in beliefs]


def test_a_new_corrector_takes_one_class_and_one_line(job, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(CORRECTORS, "sceptic", f"{__name__}:Sceptic")

    corrected = job("evaluate", "correction.methods=sceptic")[0]["stages"]["corrected"]
    assert (corrected["method"], corrected["changed"], value_of(corrected["f1"])) == ("sceptic", 2, 1)

    tables = tmp_path / "run" / "beliefs"
    files = [f"--beliefs={tables}/base.csv", f"--rules={tmp_path}/rules.yaml", f"--out={tmp_path}/out.csv"]
    assert main(["correct", "--method", "sceptic", *files]) == 0
    assert "Changed 2 of 12 answers" in capsys.readouterr().out
    assert read_beliefs(tmp_path / "out.csv") == read_beliefs(tables / "corrected.csv")
