"""Whole jobs on tiny models, on real Ray and MLflow."""

import csv
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import torch
from mlflow import MlflowClient
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from loco_ray.cli import main
from loco_ray.config.loading import load_config
from loco_ray.evaluation.beliefs import read_beliefs
from loco_ray.logic.cache import CircuitCache
from loco_ray.training.setup import build_trainer
from tests.tiny import plain_p

pytestmark = pytest.mark.usefixtures("cluster")


def job(capfd, command, project, *overrides):
    code = main([command, str(project), *overrides, "--json"])
    out, err = capfd.readouterr()
    assert code == 0, err
    return json.loads(out), err


def train_alone(project, *overrides):
    """The same job's training in this process, from its prepared packs."""
    config, packs = load_config(project, overrides), project.parent / "run" / "packs"
    manifest = json.loads((packs / "manifest.json").read_text())
    files = {split: [packs / name for name in names] for split, names in manifest["files"].items()}
    trainer, save = build_trainer(
        config, files, CircuitCache(config.cache_dir).fetch(manifest["shapes"]).circuits, torch.device("cpu")
    )
    list(trainer.steps())
    save(project.parent / "alone")
    return trainer


def assert_same_training(project, trainer):
    run = project.parent / "run"
    for key in ("loss", "gradient_norm"):
        found = [record[key] for record in json.loads((run / "history.json").read_text())]
        assert found == pytest.approx([record[key] for record in trainer.history], rel=2e-3)
    ours, alone = (
        load_file(folder / "adapter_model.safetensors") for folder in (run / "adapter", project.parent / "alone")
    )
    torch.testing.assert_close(ours, alone, atol=2e-4, rtol=0)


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
    results, _ = job(capfd, "run", project, *settings, *correction)
    run = project.parent / "run"
    assert results == json.loads((run / "results.json").read_text())
    assert list(results["stages"]) == ["base", "tuned", "corrected", "corrected_flip", "corrected_maxsat"]
    assert results["stages"]["corrected"]["subjects_consistent"] == {"value": 1, "violated": 0, "applicable": 3}

    alone = train_alone(project, *settings)
    sizes = {len(alone.schedule.packs(step)) for step in range(alone.schedule.steps)}
    assert sizes == {7, 1}, "the steps should be uneven, and one should leave a worker with nothing"
    assert_same_training(project, alone)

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
    assert len(client.get_metric_history(logged.info.run_id, "train.loss")) == alone.schedule.steps
    artifacts = {artifact.path for artifact in client.list_artifacts(logged.info.run_id)}
    assert artifacts >= {"adapter", "beliefs", "config.yaml", "results.json", "violations.csv"}
    assert main(["run", str(project)]) == 2


def test_rules_and_rewrites_together_stage_by_stage(capfd, project):
    settings = ["problems.generate=20", "objectives=[joint, answers, equiv]", "train.max_steps=6", "train.epochs=1"]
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


class AlwaysUnknown(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = json.dumps({"choices": [{"message": {"content": "Unknown."}}]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_cct_on_two_workers_beside_a_hosted_model(capfd, project, tiny_bert):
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
    with ThreadingHTTPServer(("127.0.0.1", 0), AlwaysUnknown) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = [
            *("data=null", "problems.generate=20", "problems.test=mine.jsonl", f"model.name={tiny_bert}"),
            *("resources.workers=2", "train.gradient_checkpointing=true", "symmetry.held_out=[double_negation]"),
            f"hosted={{url: 'http://127.0.0.1:{server.server_port}/v1', model: oracle}}",
        ]
        results, err = job(capfd, "run", project, *settings)
        server.shutdown()
    hosted, tuned = (results["stages"][stage]["problems"]["mine"] for stage in ("hosted", "tuned"))
    assert (hosted["accuracy"]["value"], hosted["contradiction_rate"]["value"], hosted["collapsed"]) == (0, 0, True)
    assert (tuned["too_long"], tuned["accuracy"]["total"]) == (1, 4)
    assert "1 of the 5 problems in mine pass 512 tokens" in err
    assert "double_negation" in tuned["by_rule"]

    alone = train_alone(project, *settings)
    assert_same_training(project, alone)
    classifier = alone.task.model.eval()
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
