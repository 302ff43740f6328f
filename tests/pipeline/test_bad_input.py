"""Each of these ends with exit 2 and one message, before Ray starts or anything is written."""

import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from loco_ray.cli import main
from loco_ray.config.loading import load_config
from loco_ray.runs.job import plan_job


def refusal(capsys, project, *overrides, command="run"):
    assert main([command, str(project), *overrides]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("error:")) == ("", 1)
    assert not (project.parent / "run" / "ray.log").exists()
    return err


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=2", "Did you mean 'train.epochs'?"),
        ("objectives=supr", "Did you mean 'super'?"),
        ("correction.methods=[exact, flop]", "Did you mean 'flip'? Known: exact, flip, maxsat."),
        ("objectives=cct", "needs a 'problems' section"),
        ("prompts.train=yesno", "Did you mean 'yes-no'?"),
        ("symmetry.held_out=[contrapostive]", "Did you mean 'contrapositive'?"),
        ("data.train_share=0", "the train split is empty"),
        ("data.facts=nowhere.csv", "no such file"),
        ("model.name=./no/such/folder", "cannot load the model"),
        ("model.name=.", "not a model folder"),
        ("gate.max_perplexity_rise=0.1", "needs a 'perplexity' section"),
        ("gate.at_least.f2=0.5", "unknown metric 'f2'. Known: pair_accuracy, swap, triples, f1, "),
        ("perplexity={text: rules.yaml, window: 9999}", "reads 512 tokens"),
        ("prompts.evaluate=yes-no-cot", "evaluation.answers=greedy"),
        ("storage=ftp://host/folder", "not a local path, s3://"),
    ],
)
def test_unusable_settings(capsys, project, override, message):
    assert message in refusal(capsys, project, override)


@pytest.mark.parametrize(
    ("file", "line", "message"),
    [
        ("facts.csv", "\nPingu,flies,true,train", "contradict the rules"),
        ("facts.csv", "\nPingu,flys,true,train", "Did you mean 'flies'?"),
        ("rules.yaml", "  - bird -> & fish\n", "rules.yaml:11: column 9"),
    ],
)
def test_unusable_files(capsys, project, file, line, message):
    with (project.parent / file).open("a") as opened:
        opened.write(line)
    assert message in refusal(capsys, project)


def test_more_workers_than_the_machine_has(capsys, project, monkeypatch):
    monkeypatch.setattr("loco_ray.runtime.backend.is_local", lambda: True)  # Another test's cluster may be up.
    assert "resources.workers is 9999" in refusal(capsys, project, "resources.workers=9999")


def test_a_finished_run_and_a_strangers_files_are_left_alone(capsys, project):
    (folder := project.parent / "run").mkdir()
    (folder / "config.yaml").write_text("mine")
    assert "not part of a run" in refusal(capsys, project)
    (folder / "results.json").write_text(json.dumps({"format_version": 1, "finished": True}))
    for command in ("run", "prepare", "train", "evaluate"):
        assert "finished run" in refusal(capsys, project, command=command)
    assert (folder / "config.yaml").read_text() == "mine"


def test_training_is_not_continued_after_the_rules_change(capsys, project):
    job = plan_job(load_config(project), "train")
    job.folder.record("train", job.inputs("train"))
    job.folder.config.write_text(job.config.model_dump_json())
    job.folder.checkpoints.mkdir()
    (job.folder.checkpoints / "step-000000001.pt").touch()
    with (project.parent / "rules.yaml").open("a") as rules:
        rules.write("  - fish -> ~flies\n")
    assert "Changed: the file of rules, train.epochs." in refusal(capsys, project, "train.epochs=9")


@pytest.mark.parametrize(
    ("status", "code", "message"), [(403, "GatedRepo", "it is gated"), (404, "RepoNotFound", "Check the name")]
)
def test_a_gated_or_missing_model(project, tmp_path, status, code, message):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_GET = do_HEAD

    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        local = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0"}
        command = [sys.executable, "-m", "loco_ray", "run", project, "model.name=someone/model"]
        done = subprocess.run(command, env=os.environ | local, capture_output=True, text=True)
        hub.shutdown()
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_a_key_in_the_wrong_place_is_refused_before_it_is_stored(capsys, project):
    err = refusal(
        capsys, project, "problems.generate=9", "hosted={url: 'http://127.0.0.1/v1', model: m, key_variable: sk-secret}"
    )
    assert "sk-secret" not in err
    assert not (project.parent / "run").exists()
