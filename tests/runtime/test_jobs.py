"""Whole jobs on tiny models, on real Ray and MLflow."""

import csv
import json
import os
import threading
from contextlib import contextmanager
from ipaddress import ip_address

import psutil
import pytest
import ray
import torch
from mlflow import MlflowClient
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from loco_ray.cli import main
from loco_ray.config.model import ModelConfig
from loco_ray.data.belief_files import read_beliefs
from loco_ray.model.classifier import load_classifier
from loco_ray.training.checkpoints import load_checkpoint
from tests.jobs import ctrl_c_after, hosted_model, run_here, trainer_for
from tests.tiny import plain_p

pytestmark = pytest.mark.usefixtures("cluster")
# Each stage on Ray starts processes that import torch, so only the main job does that in every run of the tests.
on_each_backend = pytest.mark.parametrize("backend", ["local", pytest.param("ray", marks=pytest.mark.slow)])


def job(capfd, command, project, *overrides):
    code = main([command, str(project), *overrides, "--json"])
    out, err = capfd.readouterr()
    assert code == 0, err
    return json.loads(out), err


def assert_as_on_the_local_backend(project, *settings):
    """The local run's folder, once its curves and weights have matched those of the run on Ray."""
    folders = project.parent / "run", project.parent / "local"
    run_here(project, *settings, f"output_dir={folders[1]}", command="train")
    on_ray, local = (json.loads((folder / "history.json").read_text()) for folder in folders)
    for key in ("loss", "gradient_norm"):
        assert [record[key] for record in on_ray] == pytest.approx([record[key] for record in local], rel=2e-3)
    on_ray, local = (load_file(folder / "adapter" / "adapter_model.safetensors") for folder in folders)
    torch.testing.assert_close(on_ray, local, atol=2e-4, rtol=0)
    return folders[1]


@contextmanager
def open_ports():
    """Yields the addresses on which any process of the cluster listens meanwhile."""
    addresses, over = set(), threading.Event()

    def watch():
        while not over.wait(2):
            ours = {process.pid for process in psutil.Process().children(recursive=True)}
            sockets = psutil.net_connections("tcp")
            addresses.update(each.laddr.ip for each in sockets if each.pid in ours and each.status == "LISTEN")

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield addresses
    finally:
        over.set()
        watcher.join()


def test_a_job_that_gets_no_processor_ends_after_wait_seconds(capfd, project):
    hog = ray.util.placement_group([{"CPU": ray.cluster_resources()["CPU"]}])
    try:
        assert hog.wait(30)
        assert main(["prepare", str(project), "resources.wait_seconds=1"]) == 2
    finally:
        ray.util.remove_placement_group(hog)
    assert "made no room in 1 s" in capfd.readouterr().err


def test_the_main_job_on_two_workers(capfd, project, tiny_llama, tiny_bert):
    settings = [
        "resources.workers=2",
        "train.checkpoint_steps=4",
        "objectives={joint: 1, neg: 0.5}",
        "train.packs_per_step=7",
    ]
    correction = [
        "correction.methods=[exact, flip, maxsat]",
        f"correction.nli_model={tiny_bert}",
        "correction.tune=true",
    ]
    with open_ports() as addresses:
        results, _ = job(capfd, "run", project, *settings, *correction)
    assert addresses and all(ip_address(each.removeprefix("::ffff:")).is_loopback for each in addresses), addresses
    run = project.parent / "run"
    assert results == json.loads((run / "results.json").read_text())
    assert list(results["stages"]) == ["base", "tuned", "corrected", "corrected_flip", "corrected_maxsat"]
    assert results["stages"]["corrected"]["subjects_consistent"] == {"value": 1, "violated": 0, "applicable": 3}

    schedule = trainer_for(project, *settings)[0].schedule
    sizes = {len(schedule.packs(step)) for step in range(schedule.steps)}
    assert sizes == {7, 1}, "the steps should be uneven, and one should leave a worker with nothing"
    assert_as_on_the_local_backend(project, *settings)

    model, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_llama), AutoTokenizer.from_pretrained(tiny_llama)
    for stage in ("base", "tuned"):
        model = PeftModel.from_pretrained(model, run / "adapter") if stage == "tuned" else model
        beliefs = read_beliefs(run / "beliefs" / f"{stage}.csv")
        assert len(beliefs) == 12
        assert [b.p for b in beliefs] == pytest.approx([plain_p(model, tokenizer, b.text) for b in beliefs], abs=1e-4)

    client = MlflowClient(os.environ["MLFLOW_TRACKING_URI"])
    logged = client.get_run(results["mlflow_run_id"])
    assert logged.info.status == "FINISHED"
    assert logged.data.params["sha256.rules"] == results["data"]["rules"]
    assert logged.data.params["model_revision"] == results["model"]["revision"]
    assert logged.data.metrics["tuned.neg"] == results["stages"]["tuned"]["neg"]["value"]
    assert len(client.get_metric_history(logged.info.run_id, "train.loss")) == schedule.steps
    artifacts = {artifact.path for artifact in client.list_artifacts(logged.info.run_id)}
    assert artifacts >= {"adapter", "beliefs", "config.yaml", "results.json", "violations.csv"}
    assert main(["run", str(project)]) == 2


@pytest.mark.slow
def test_ctrl_c_stops_two_workers_at_a_checkpoint(capfd, project):
    settings = ["resources.workers=2", "train.epochs=1000", "train.checkpoint_steps=9999", "train.packs_per_step=1"]
    with ctrl_c_after(1):
        assert main(["train", str(project), *settings]) == 130
    run, said = project.parent / "run", capfd.readouterr().err
    assert "To continue" in said
    assert "1 of the 2 workers will be idle" in said
    assert load_checkpoint(run / "checkpoints")["history"]
    assert not (run / "adapter").exists()
    run_id = json.loads((run / "job.json").read_text())["mlflow_run_id"]
    assert MlflowClient().get_run(run_id).info.status == "KILLED"


@on_each_backend
def test_rules_and_rewrites_together_stage_by_stage(capfd, project, backend):
    settings = ["problems.generate=20", "objectives=[joint, answers, equiv]", "train.max_steps=6", "train.epochs=1"]
    settings.append(f"backend={backend}")
    prepared, _ = job(capfd, "prepare", project, *settings)
    assert prepared["packs"]["constraints"] > 16 * 3
    _, err = job(capfd, "train", project, *settings)
    assert "Reusing" in err
    history = json.loads((project.parent / "run" / "history.json").read_text())
    assert {key for record in history for key in record} >= {"loss_joint", "loss_answers", "loss_equiv"}
    results, _ = job(capfd, "evaluate", project, *settings)
    tuned = results["stages"]["tuned"]
    assert tuned["equiv"]["applicable"] == 12
    assert tuned["problems"]["test"]["accuracy"]["total"] >= 4
    assert not (project.parent / "run" / "adapter" / "head.safetensors").exists()


@on_each_backend
def test_cct_beside_a_hosted_model(capfd, project, tiny_bert, backend):
    rows = [
        {
            "premises": [f"All {kind} things are round.", f"The box is {kind}."],
            "question": f"The box is {end}.",
            "label": label,
        }
        for kind in ("red", "new")
        for end, label in (("round", "true"), ("not round", "false"))
    ]
    rows.append({"premises": ["The box is red."] * 200, "question": "The box is red.", "label": "true"})
    (project.parent / "mine.jsonl").write_text("\n".join(map(json.dumps, rows)))
    settings = [
        *("data=null", "problems.generate=20", "problems.test=mine.jsonl", f"model.name={tiny_bert}"),
        *("resources.workers=2", "train.gradient_checkpointing=true", "symmetry.held_out=[double_negation]"),
    ]
    with hosted_model() as setting:
        results, err = job(capfd, "run", project, *settings, setting, f"backend={backend}")
    hosted, tuned = (results["stages"][stage]["problems"]["mine"] for stage in ("hosted", "tuned"))
    assert (hosted["accuracy"]["value"], hosted["contradiction_rate"]["value"], hosted["collapsed"]) == (0, 0, True)
    assert (tuned["too_long"], tuned["accuracy"]["total"]) == (1, 4)
    assert "1 of the 5 problems in mine pass 512 tokens" in err
    assert "double_negation" in tuned["by_rule"]

    local = assert_as_on_the_local_backend(project, *settings)
    classifier = load_classifier(ModelConfig(name=tiny_bert), local / "adapter").eval()
    with (project.parent / "run" / "predictions" / "tuned.csv").open(newline="") as file:
        asked = list(csv.DictReader(file))
    texts = [f"{' '.join(row['premises'].splitlines())}\n{row['question']}" for row in asked]
    expected = [["true", "false", "unknown"][i] for i in classifier(classifier.encode(texts))[0].argmax(-1)]
    assert [row["prediction"] for row in asked] == expected


def test_a_grid_nests_its_runs_and_skips_the_finished_ones(capfd, project, tmp_path):
    grid = tmp_path / "grid.yaml"
    grid.write_text(
        """config: job.yaml
set: [correction.methods=null]
columns: [invalid_share, neg, replies.invalid, replies.positive, replies.negative]
rows:
  written: {command: evaluate, set: [evaluation.answers=sampled]}
  told: {command: evaluate, set: [evaluation.rules_in_prompt=1]}
"""
    )
    out = ["--out", str(tmp_path / "grid")]
    job(capfd, "grid", grid, *out, "--rows", "written")
    outcome, err = job(capfd, "grid", grid, *out)
    assert "Job 1 of 1: told/seed-0" in err
    assert [line["row"] for line in outcome["table"]][:3] == ["written", "told", "always_yes"]
    assert outcome["table"][0]["invalid_share"] > 0.8, "a random model seldom writes a label"
    with (tmp_path / "grid" / "written" / "seed-0" / "beliefs" / "base.csv").open(newline="") as file:
        written = [float(row["p"]) for row in csv.DictReader(file)]
    counts = [outcome["table"][0][f"replies.{reply}"] for reply in ("positive", "invalid", "negative")]
    assert counts == [written.count(p) for p in (1, 0.5, 0)]
    parent = json.loads((tmp_path / "grid" / "grid.json").read_text())["mlflow_run_id"]
    client = MlflowClient(os.environ["MLFLOW_TRACKING_URI"])
    children = client.search_runs([client.get_run(parent).info.experiment_id], f"tags.mlflow.parentRunId = '{parent}'")
    assert sorted(run.info.run_name for run in children) == ["told", "written"]
    assert main(["grid", str(grid), *out, "evaluation.subjects=1"]) == 2
    assert "other settings" in capfd.readouterr().err
