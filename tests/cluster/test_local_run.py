"""One job as a user starts it, with its own Ray and a cached model, from the gate to the export."""

import json
import os
import re
import shutil
import subprocess
import sys

import mlflow
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from loco_ray.cli import main
from loco_ray.data.belief_files import read_beliefs
from loco_ray.model.prompts import BUILT_IN, render
from tests.cluster.processes import loopback_guard
from tests.conftest import write_project
from tests.tiny import SENTENCES, plain_log_probability, plain_p


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_llama):
    folder = tmp_path_factory.mktemp("local")
    cached, commit = folder / "hub" / "models--someone--tiny", "a" * 40
    shutil.copytree(tiny_llama, cached / "snapshots" / commit)
    (cached / "refs").mkdir()
    (cached / "refs" / "main").write_text(commit)
    (folder / "text.txt").write_text(" ".join(SENTENCES))
    guard, attempts = loopback_guard(folder)
    cures = ("RAY_ENABLE", "RAY_USAGE", "MLFLOW_DISABLE", "HF_HUB_", "DO_NOT_TRACK", "GLOO", "PYTEST", "CI")
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(cures) and "proxy" not in name.lower()
    }
    environment |= guard | {"HOME": str(folder), "HF_HUB_CACHE": str(folder / "hub")}

    def command(*arguments):
        program = [sys.executable, "-m", "loco_ray", *map(str, arguments)]
        return subprocess.run(program, env=environment, capture_output=True, text=True, cwd=folder)

    settings = [
        "train={epochs: 15, learning_rate: 0.02, warmup: 1, packs_per_step: 6, packs_per_batch: 6, label_weight: 3}"
    ]
    settings += ["model.name=someone/tiny", "perplexity.text=text.txt", "gate.max_perplexity_rise=0"]
    done = command("run", write_project(folder, tiny_llama), *settings, "prompts.also_evaluate=yes-no")
    return folder, done, attempts, command


def test_the_guard_sees_an_attempt(tmp_path):
    guard, attempts = loopback_guard(tmp_path)
    # Connecting a datagram socket sends nothing, and this address is reserved for examples.
    code = "import socket; socket.socket(type=socket.SOCK_DGRAM).connect(('192.0.2.1', 9))"
    subprocess.run([sys.executable, "-c", code], env=guard, capture_output=True)
    assert attempts.read_text() == "connect 192.0.2.1\n"


def test_nothing_beyond_loopback_is_tried(finished):
    folder, done, attempts, _ = finished
    assert (folder / "run" / "report.html").exists(), done.stderr
    assert attempts.read_text() == ""


def test_a_failed_gate_exits_1_and_keeps_the_results(finished, tiny_llama):
    folder, done, *_ = finished
    assert done.returncode == 1
    assert "failed the gate: perplexity_rise is" in done.stderr.splitlines()[-1]
    stages = json.loads((folder / "run" / "results.json").read_text())["stages"]
    model, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_llama), AutoTokenizer.from_pretrained(tiny_llama)
    first, *rest = tokenizer(" ".join(SENTENCES))["input_ids"]
    expected = (-plain_log_probability(model, [first], rest) / len(rest)).exp().item()
    assert stages["base"]["perplexity"] == pytest.approx(expected, rel=1e-4)

    other = read_beliefs(folder / "run" / "beliefs" / "base-as-yes-no.csv")
    format = BUILT_IN["yes-no"].template, (" yes", " no")
    assert [b.p for b in other] == pytest.approx([plain_p(model, tokenizer, b.text, *format) for b in other], abs=1e-4)
    by_prompt = [metrics["neg"]["value"] for metrics in stages["tuned"]["by_prompt"].values()]
    assert stages["tuned"]["prompt_average"]["neg"] == pytest.approx(sum(by_prompt) / 2)


def test_a_run_is_compared_with_itself_in_mlflow(finished, capsys):
    run = finished[0] / "run"
    run_id = json.loads((run / "results.json").read_text())["mlflow_run_id"]
    outputs = []
    for second in (run, run_id):
        assert main(["compare", f"{run}:base", f"{second}:tuned", "--json"]) == 0
        outputs.append(re.findall(r"-?\d\.\d+", capsys.readouterr().out))
    assert outputs[0] == outputs[1] != []


def test_the_export_writes_the_reported_answers(finished, tmp_path, capsys):
    folder, _, attempts, command = finished
    assert main(["export", str(folder / "run"), "--out", str(tmp_path / "model")]) == 1
    assert "--force" in capsys.readouterr().err
    assert not (tmp_path / "model").exists()
    done = command("export", "run", "--out", tmp_path / "model", "--force", "--register", "zoo", "--json")
    assert done.returncode == 0, done.stderr
    assert attempts.read_text() == ""
    outcome = json.loads(done.stdout)
    assert (outcome["largest_gap"] < 1e-4, outcome["written_as_reported"]) == (True, 12)

    registered = mlflow.artifacts.download_artifacts(outcome["registered"], dst_path=str(tmp_path / "copy"))
    model, tokenizer = AutoModelForCausalLM.from_pretrained(registered), AutoTokenizer.from_pretrained(registered)
    for belief in read_beliefs(folder / "run" / "beliefs" / "tuned.csv"):
        ids = torch.tensor([tokenizer(render(BUILT_IN["true-false"], belief.text))["input_ids"]])
        written = tokenizer.decode(model.generate(ids, max_new_tokens=1)[0, -1])
        assert written == f" {str(belief.believed).lower()}"

    card = (tmp_path / "model" / "README.md").read_text().replace('"."', repr(registered))
    predicting, asking, chatting = re.findall(r"(?s)```python(.*?)```", card)
    exec(predicting, {})
    assert re.fullmatch(r"\[.*\] [\d.e-]+\n", capsys.readouterr().out)
    exec(asking, names := {})
    assert capsys.readouterr().out.startswith((" true", " false"))
    exec(chatting, names)
    assert tokenizer.decode(names["inputs"]["input_ids"][0]).endswith("?\n<assistant>")
