import json
import os
import subprocess
import sys

import pandas as pd
import pytest
import torch
import yaml
from safetensors.torch import load_file

import loco_ray
from loco_ray import InputError
from loco_ray.data.belief_files import read_beliefs
from tests.jobs import without_mlflow


def assert_as_released(folder, stored):
    weights = (load_file(each / "adapter" / "adapter_model.safetensors") for each in (folder, stored / "finished"))
    torch.testing.assert_close(*weights, atol=2e-4, rtol=0)


def test_data_in_memory_tunes_the_weights_that_its_files_did(stored, monkeypatch, caplog):
    monkeypatch.setenv("RAY_DEDUP_LOGS", "mine")
    settings = yaml.safe_load((stored / "job.yaml").read_text())
    del settings["data"]
    settings["prompts"] = {"train": "true-false"}  # As that release trained.
    rules, facts = yaml.safe_load((stored / "rules.yaml").read_text()), pd.read_csv("facts.csv").set_index("subject")

    def host():
        ray_settings = {name: value for name, value in os.environ.items() if name.startswith("RAY_")}
        return ray_settings, sys.stdout, sys.stderr, torch.get_num_threads(), torch.get_rng_state().tolist()

    before = host()
    with without_mlflow():
        run = loco_ray.tune(rules=rules, facts=facts, **settings)
    assert host() == before
    assert any(message.startswith("Prepared") for message in caplog.messages)

    assert run.folder.parent == stored / "runs"
    assert_as_released(run.folder, stored)
    released = json.loads((stored / "finished" / "results.json").read_text())["stages"]
    assert {name: each.f1 for name, each in run.stages.items()} == {name: each["f1"] for name, each in released.items()}
    assert run.passed_gate
    assert run.report.exists()
    assert str(run.report) in repr(run)

    believed = [b.predicate for b in read_beliefs(run.folder / "beliefs" / "corrected.csv")[4:8] if b.answer]
    assert loco_ray.load(run).predict(["owl"])[0].labels == believed
    with pytest.raises(InputError, match="holds a finished run"):
        loco_ray.tune(rules=rules, facts=facts, output_dir=run, **settings)


def test_settings_override_a_config_file_and_a_failed_gate_is_a_result(stored):
    with without_mlflow():
        run = loco_ray.tune("job.yaml", output_dir="mine", train={"max_steps": 1}, gate={"min_f1": 1})
    assert not run.passed_gate
    train = yaml.safe_load((stored / "mine" / "config.yaml").read_text())["train"]
    assert (train["max_steps"], train["learning_rate"]) == (1, 0.01)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"epochs": 2}, "Did you mean 'train.epochs'"),
        ({"train": {"epochs": 0}}, "train.epochs is 0"),
        ({"facts": pd.DataFrame()}, "facts"),
        ({"facts": pd.DataFrame({"subject": ["Pingu"], "penguin": [1], "bird": [0]})}, "contradict the rules"),
    ],
)
def test_unusable_jobs(stored, arguments, cause):
    with pytest.raises(InputError, match=cause):
        loco_ray.tune("job.yaml", **arguments)


ON_RAY = """
import logging, os, sys
import loco_ray

logging.basicConfig(level=logging.INFO, format="%(name)s says %(message)s")
before = dict(os.environ)
try:
    loco_ray.tune("job.yaml", backend="ray", objectives="jiont")
except loco_ray.InputError as error:
    logging.error(error)
settings = {"prompts": {"train": "true-false"}, "evaluation": {"base": False}, "gate": {"min_f1": 1}}
run = loco_ray.tune("job.yaml", backend="ray", output_dir="on-ray", **settings)
assert (list(run.stages), run.passed_gate) == (["tuned", "corrected"], False)
assert dict(os.environ) == before
assert "ray" not in sys.modules
"""


@pytest.mark.slow
def test_a_job_on_ray_leaves_the_callers_process_alone(stored):
    """From a process of its own, since this one may have Ray up."""
    done = subprocess.run([sys.executable, "-c", ON_RAY], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr
    assert "root says unknown objective 'jiont'" in done.stderr
    assert "loco_ray says Prepared" in done.stderr
    assert_as_released(stored / "on-ray", stored)
