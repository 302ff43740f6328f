"""What release 1 stored opens, continues, compares and serves."""

import csv
import json
from pathlib import Path

import httpx
import pytest
import torch
from safetensors.torch import load_file

from benchmarks.load import free_port
from loco_ray.cli import main
from loco_ray.config import releases
from loco_ray.config.loading import load_config
from loco_ray.config.sections import ServeConfig, TrainConfig
from loco_ray.pipeline.job import plan_job
from loco_ray.pipeline.runfolder import RunFolder
from loco_ray.runtime.hosting import hosted


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def probabilities(path):
    return [float(row[column]) for row in rows(path) for column in ("p", "p_negated")]


def results(folder):
    return json.loads((folder / "results.json").read_text())


def test_a_run_cut_off_in_training_ends_as_the_whole_one_did(stored, command):
    found, err = command("run", "job.yaml", "output_dir=cut-off", "backend=local")
    assert "Training continues from step 4." in err
    assert err.count("Reusing") == 2, "its packs and the base model's beliefs"
    ours, whole = (load_file(stored / run / "adapter" / "adapter_model.safetensors") for run in ("cut-off", "finished"))
    torch.testing.assert_close(ours, whole, atol=1e-3, rtol=0)
    for stage, metrics in results(stored / "finished")["stages"].items():
        assert (found["stages"][stage]["f1"], found["stages"][stage]["neg"]) == (metrics["f1"], metrics["neg"])
    comparison, _ = command("compare", "finished", "cut-off")
    assert comparison["rules"]["metrics"]["f1"]["differences"][1]["verdict"] == "same"


def without_key(folder, key):
    """Makes the folder one of a release that did not have the key yet."""
    inputs = json.loads((folder / "inputs.json").read_text())
    del inputs["train"][key]
    (folder / "inputs.json").write_text(json.dumps(inputs))
    settings = (folder / "config.yaml").read_text().splitlines(keepends=True)
    (folder / "config.yaml").write_text("".join(line for line in settings if f" {key.split('.')[1]}:" not in line))


def changes(*overrides):
    job = plan_job(load_config(Path("job.yaml"), ["output_dir=cut-off", *overrides]), "run")
    return job.folder.changes("train", job.inputs("train"))


def test_a_key_that_a_record_lacks_means_its_default(stored):
    without_key(stored / "cut-off", "train.weight_decay")
    assert changes() == []
    assert changes("train.weight_decay=0.5") == ["train.weight_decay"]


def test_a_clip_that_release_1_left_out_was_null(stored):
    assert changes("train.clip=1") == ["train.clip"]


@pytest.mark.parametrize("is_recorded", [True, False])
def test_a_run_continues_with_the_default_that_it_began_with(stored, monkeypatch, is_recorded):
    if not is_recorded:
        without_key(stored / "cut-off", "train.weight_decay")
    monkeypatch.setitem(releases.FORMER_DEFAULTS, "train.weight_decay", 0.01)
    monkeypatch.setattr(TrainConfig.model_fields["weight_decay"], "default", 0.2)
    config = load_config(Path("job.yaml"), ["output_dir=cut-off"])
    later = config.model_copy(
        update={
            "train": TrainConfig.model_construct(
                **config.train.model_dump(exclude_unset=True) | {"lora": config.train.lora}
            )
        }
    )
    assert later.train.weight_decay == 0.2
    job = plan_job(later, "run")
    assert (job.config.train.weight_decay, job.folder.changes("train", job.inputs("train"))) == (0.01, [])
    assert plan_job(later.model_copy(update={"output_dir": stored / "new"}), "run").config.train.weight_decay == 0.2
    assert changes("train.weight_decay=0.2") == ["train.weight_decay"]
    assert RunFolder(stored / "cut-off").settings()["train"]["weight_decay"] == 0.01


def test_a_finished_run_is_compared_logged_and_never_overwritten(stored, command, capfd):
    stages = results(stored / "finished")["stages"]
    comparison, _ = command("compare", "finished:base", "finished")
    assert comparison["rules"]["metrics"]["f1"]["values"] == [stages["base"]["f1"], stages["tuned"]["f1"]]
    assert main(["log", "finished"]) == 0
    run_id = capfd.readouterr().out.strip()
    assert command("compare", f"{run_id}:base", run_id)[0]["rules"] == comparison["rules"]
    assert main(["run", "job.yaml", "output_dir=finished"]) == 2


def test_its_config_and_adapter_give_its_beliefs_again(stored, command):
    adapter = "evaluation.adapter=finished/adapter"
    command("evaluate", "finished/config.yaml", "output_dir=again", "backend=local", adapter)
    for stage in ("base", "tuned", "corrected"):
        ours, theirs = (stored / run / "beliefs" / f"{stage}.csv" for run in ("again", "finished"))
        assert probabilities(ours) == pytest.approx(probabilities(theirs), abs=1e-4)
        assert [row.get("answer") for row in rows(ours)] == [row.get("answer") for row in rows(theirs)]


def test_a_finished_run_is_exported_as_it_was(stored, command):
    command("export", "finished", "--out", "again")
    torch.testing.assert_close(*(load_file(stored / name / "model.safetensors") for name in ("again", "export")))


def test_belief_tables_give_their_metrics_and_corrections(stored, command):
    for stage, expected in results(stored / "finished")["stages"].items():
        tables = ["--facts", "facts.csv", "--beliefs", f"finished/beliefs/{stage}.csv"]
        found, _ = command("metrics", "--rules", "rules.yaml", *tables)
        keys = expected.keys() - {"label_mass", "method", "settings", "of", "changed"}
        assert {key: found[key] for key in keys} == {key: expected[key] for key in keys}
    tables = ["--beliefs", "beliefs.csv", "--out", "again.csv"]
    counts, _ = command("correct", "--rules", "rules.yaml", *tables, "correction.abstain_below=0.7")
    assert counts["abstained"]
    ours, theirs = ([(row["answer"], row["reason"]) for row in rows(stored / name)] for name in tables[1::2])
    assert ours == theirs


@pytest.mark.parametrize("weights", [{"model": "export"}, {"run": "finished"}])
def test_an_export_and_an_adapter_serve_the_answers_of_their_run(stored, cluster, weights):
    expected = [row for row in rows(stored / "finished" / "beliefs" / "corrected.csv") if row["subject"] == "owl"]
    with hosted(ServeConfig(**weights, rules="rules.yaml", cpus=1, gpu=False), "127.0.0.1", free_port()) as url:
        answers = httpx.post(f"{url}/answer", json={"subject": "owl"}, timeout=60).json()["answers"]
        (labelled,) = httpx.post(f"{url}/predict", json={"items": ["owl"]}, timeout=60).json()["predictions"]
    assert labelled["labels"] == [row["predicate"] for row in expected if row["answer"] == "true"]
    assert [answer["p"] for answer in answers] == pytest.approx([float(row["p"]) for row in expected], abs=1e-4)
    assert [str(answer["answer"]).lower() for answer in answers] == [row["answer"] for row in expected]
