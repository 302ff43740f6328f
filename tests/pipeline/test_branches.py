"""Each way through a job. The figures follow from the mistakes of the models in tests/table.py.

The tuned model has the gentoo flying. The base model also has the cod a bird, and the owl both a bird and not one.
"""

import csv
import json

import pytest

from loco_ray.cli import main
from loco_ray.data.belief_files import read_beliefs
from loco_ray.errors import InputError
from loco_ray.evaluation.rates import value_of
from loco_ray.reporting.summary import job_summary
from tests.jobs import hosted_model, without_mlflow
from tests.table import BASE, LABEL_MASS, TableBackend

F1 = {"base": 10 / 12, "tuned": 10 / 11, "corrected": 1}


def f1_by_stage(results):
    return {stage: pytest.approx(value_of(metrics["f1"])) for stage, metrics in results["stages"].items()}


def violated(results, key):
    return [metrics[key]["violated"] for metrics in results["stages"].values()]


def test_run(job, tmp_path):
    results, backend = job("run")
    run = tmp_path / "run"
    assert backend.work == ["base", "train", "tuned"]
    assert f1_by_stage(results) == F1
    assert violated(results, "rules") == [2, 1, 0]
    assert violated(results, "neg") == [1, 0, 0]
    assert violated(results, "subjects_consistent") == [3, 1, 0]
    assert results["stages"]["base"]["label_mass"] == LABEL_MASS
    assert (results["stages"]["corrected"]["of"], results["stages"]["corrected"]["changed"]) == ("tuned", 1)
    assert value_of(results["baselines"]["always_yes"]["f1"]) == pytest.approx(10 / 17)
    assert list(results["seconds"]) == ["prepare", "base", "train", "tuned", "corrected"]
    assert results == json.loads((run / "results.json").read_text())
    beliefs = read_beliefs(run / "beliefs" / "base.csv")
    assert [belief.p for belief in beliefs] == pytest.approx([BASE[belief.text] for belief in beliefs])
    with (run / "violations.csv").open(newline="") as file:
        assert {row["subject"] for row in csv.DictReader(file) if row["stage"] == "tuned"} == {"gentoo"}
    assert "A gentoo can fly." in (run / "report.html").read_text()
    for command in ("prepare", "train", "evaluate", "run"):
        with pytest.raises(InputError, match="holds a finished run"):
            job(command)


def test_stage_by_stage_does_each_thing_once(job, tmp_path, capsys):
    results, backend = job("prepare")
    assert (backend.work, results["stages"]) == ([], {})
    assert results["packs"]["packs"] > 0

    results, backend = job("evaluate")
    assert "only the base model is evaluated" in capsys.readouterr().err
    assert (backend.work, results["finished"]) == (["base"], False)
    assert f1_by_stage(results) == {"base": F1["base"], "corrected": 1}
    assert (results["stages"]["corrected"]["of"], results["stages"]["corrected"]["changed"]) == ("base", 2)

    results, backend = job("train")
    assert f"Reusing {tmp_path}/run/packs" in capsys.readouterr().err
    assert (backend.work, results["stages"]) == (["train"], {})
    assert job("train")[1].work == []

    results, backend = job("run")
    assert (backend.work, results["finished"]) == (["tuned"], True)
    assert f1_by_stage(results) == F1
    assert results["stages"]["base"]["label_mass"] == LABEL_MASS


def test_the_base_model_and_correction_can_be_left_out(job):
    results, backend = job("run", "evaluation.base=false", "correction.methods=null")
    assert backend.work == ["train", "tuned"]
    assert f1_by_stage(results) == {"tuned": F1["tuned"]}


def test_packs_are_made_again_when_their_inputs_change(job, capsys):
    first, _ = job("prepare")
    second, _ = job("prepare", "objectives=[joint, neg]")
    assert "Reusing" not in capsys.readouterr().err
    assert second["packs"]["constraints"] > first["packs"]["constraints"]
    job("prepare", "objectives=[joint, neg]", "train.epochs=9")
    assert "Reusing" in capsys.readouterr().err


def test_training_and_results_from_other_inputs_are_refused(job, tmp_path):
    job("evaluate")
    with pytest.raises(InputError, match=r"holds results from other inputs. Changed: evaluation.subjects\."):
        job("run", "evaluation.subjects=1")
    job("train")
    with pytest.raises(InputError, match=r"holds training from other inputs. Changed: train.epochs\."):
        job("evaluate", "train.epochs=9")
    with pytest.raises(InputError, match="already holds training"):
        job("prepare")
    facts = (tmp_path / "facts.csv").read_text()
    (tmp_path / "facts.csv").write_text(f"{facts}\nlark,bird,true,train")
    with pytest.raises(InputError, match="Changed: the file of facts"):
        job("evaluate")
    (tmp_path / "facts.csv").write_text(facts)
    assert f1_by_stage(job("evaluate", "model.fast=false", "train.checkpoint_steps=7")[0]) == F1


@pytest.mark.parametrize(
    ("gate", "code"),
    [
        ("{min_f1: 0.9}", 0),
        ("{min_f1: 0.95}", 1),
        ("{min_f1: 0.9, stage: base}", 1),
        ("{min_f1: 1, min_consistency: 1, stage: corrected}", 0),
        ("{min_consistency: 0.9}", 1),  # One of six ground rules is broken.
    ],
)
def test_the_gate_decides_the_exit_code(job_file, monkeypatch, capsys, gate, code):
    monkeypatch.setattr("loco_ray.api.backends.make_backend", lambda *_: TableBackend())
    with without_mlflow():
        assert main(["run", str(job_file), f"gate={gate}", "--json"]) == code
    out, err = capsys.readouterr()
    assert json.loads(out)["gate"]["passed"] == (code == 0)
    assert ("failed the gate" in err) == (code == 1)


def test_perplexity_is_measured_once_for_each_model_and_gated(job, tmp_path):
    (tmp_path / "text.txt").write_text("Some running text.")
    settings = ["perplexity={text: text.txt, window: 8}"]
    job("evaluate", *settings)
    results, backend = job("run", *settings, "gate.max_perplexity_rise=0.1")
    assert backend.work == ["train", "tuned"]
    assert [results["stages"][stage]["perplexity"] for stage in ("base", "tuned")] == pytest.approx([20, 23])
    (check,) = results["gate"]["checks"]
    assert (check["value"], check["passed"]) == (pytest.approx(0.15), False)


def test_other_prompt_formats(job, tmp_path):
    base = job("evaluate", "prompts.also_evaluate=yes-no")[0]["stages"]["base"]
    scores = {name: value_of(metrics["f1"]) for name, metrics in base["by_prompt"].items()}
    assert scores == pytest.approx({"true-false": 10 / 12, "yes-no": 10 / 17})
    assert value_of(base["f1"]) == pytest.approx(10 / 12)
    assert value_of(base["prompt_average"]["f1"]) == pytest.approx((10 / 12 + 10 / 17) / 2)
    assert base["prompt_average"]["balanced_accuracy"] == pytest.approx(((1 + 5 / 7) / 2 + 0.5) / 2)
    beliefs = read_beliefs(tmp_path / "run" / "beliefs" / "base-as-yes-no.csv")
    assert [belief.p for belief in beliefs] == pytest.approx([0.8] * 12)


@pytest.mark.parametrize(("answers", "temperature"), [("greedy", None), ("sampled", 0.7)])
def test_written_answers(job, answers, temperature):
    writing = f"evaluation={{answers: {answers}, new_tokens: 3, temperature: 0.7, held_out: 0}}"
    results, backend = job("evaluate", writing, "seed=5")
    assert {(ask.new_tokens, ask.temperature, ask.seed) for ask in backend.asked} == {(3, temperature, 5)}
    base = results["stages"]["base"]
    assert base["replies"] == {"positive": 6, "negative": 5, "invalid": 1}
    assert base["invalid_share"] == pytest.approx(1 / 24)
    assert value_of(base["f1"]) == pytest.approx(8 / 11)  # The invalid reply loses one true fact.
    assert results["stages"]["corrected"]["rules"]["violated"] == 0


def test_rules_in_the_prompt(job):
    _, backend = job("evaluate", "evaluation.rules_in_prompt=1")
    contexts = {ask.statement: ask.context for ask in backend.asked}
    assert contexts["A cod is a fish."] == "Rule: If a cod is a fish, then a cod is not a bird.\n"


def test_weights_from_another_run(job, tmp_path):
    job("train")
    adapter = f"evaluation.adapter={tmp_path}/run/adapter"
    results, backend = job("evaluate", adapter, f"output_dir={tmp_path}/other")
    assert backend.work == ["base", "tuned"]
    assert f1_by_stage(results) == F1
    with pytest.raises(InputError, match="already holds training"):
        job("evaluate", adapter)
    with pytest.raises(InputError, match="is for the evaluate command"):
        job("run", adapter, f"output_dir={tmp_path}/third")


def test_the_settings_that_come_with_weights_are_checked_too(job, tmp_path, monkeypatch):
    job("train")
    note = tmp_path / "run" / "adapter" / "loco_ray.json"
    note.write_text(note.read_text().replace('"quantization": null', '"quantization": "nf4"'))
    monkeypatch.setattr("loco_ray.runs.settings.find_spec", lambda _: None)
    with pytest.raises(InputError, match="needs bitsandbytes"):
        job("evaluate", f"evaluation.adapter={note.parent}", f"output_dir={tmp_path}/other")


def test_a_hosted_model_alone_needs_none_of_ours(job, tmp_path):
    problem = {"premises": ["All red things are round.", "The box is red."]}
    labels = {"The box is round.": "true", "The box is big.": "unknown"}
    rows = [json.dumps(problem | {"question": question, "label": label}) for question, label in labels.items()]
    (tmp_path / "mine.jsonl").write_text("\n".join(rows))
    with hosted_model() as setting:
        results, backend = job("evaluate", "data=null", "problems.test=mine.jsonl", setting)
    assert (backend.work, list(results["stages"]), results["finished"]) == ([], ["hosted"], True)
    assert results["model"]["revision"] is None
    assert results["stages"]["hosted"]["problems"]["mine"]["accuracy"]["value"] == 0.5


def test_a_grid_runs_each_cell_once(job_file, tmp_path, monkeypatch, capsys):
    (tmp_path / "grid.yaml").write_text(
        """config: job.yaml
seeds: [0, 1]
columns: [f1]
rows:
  untuned: {command: evaluate}
  joint: {stages: [tuned, corrected]}
  agreeable: {adapter_of: joint, set: [prompts.evaluate=yes-no, evaluation.base=false]}
"""
    )
    backend = TableBackend()
    monkeypatch.setattr("loco_ray.api.backends.make_backend", lambda *_: backend)
    command = ["grid", str(tmp_path / "grid.yaml"), "--out", str(tmp_path / "grid"), "--json"]
    with without_mlflow():
        assert main([*command, "--rows", "untuned"]) == 0
        capsys.readouterr()
        assert main(command) == 0
        table = json.loads(capsys.readouterr().out)["table"]
        assert main([*command, "train.epochs=9"]) == 2
    assert "other settings" in capsys.readouterr().err
    assert backend.work == ["base"] * 2 + ["base", "train", "tuned"] * 2 + ["tuned"] * 2
    assert [(line["row"], line["stage"], line["seeds"], line["f1"]) for line in table[:4]] == [
        ("untuned", "base", 2, pytest.approx(10 / 12)),
        ("joint", "tuned", 2, pytest.approx(10 / 11)),
        ("joint", "corrected", 2, 1),
        ("agreeable", "tuned", 2, pytest.approx(10 / 17)),
    ]


def test_the_last_screen_says_what_happened_and_what_to_do(job, tmp_path):
    accuracy, consistency, step = job_summary(job("run")[0], "run").replace("\n", " ").split(". ")
    assert "0.833 before tuning, 0.909 after tuning and 1.000 after correction, where a baseline" in accuracy
    assert "0.000 before tuning, 0.667 after tuning and 1.000 after correction" in consistency
    assert f"{tmp_path}/run/report.html" in step and f"predict ITEMS --run {tmp_path}/run" in step


def test_a_job_takes_items_beside_facts(job, tmp_path):
    (tmp_path / "items.csv").write_text("name,labels,split\nwren,bird,train\nowl,,test\n")
    results, _ = job("evaluate", "data.items=items.csv")
    assert f1_by_stage(results)["base"] == F1["base"]
    assert "lookup_table" in results["baselines"]
