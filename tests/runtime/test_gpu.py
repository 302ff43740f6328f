"""QLoRA on Ray with real GPUs. This has not run on one yet."""

import json

import pytest
import torch

from loco_ray.cli import main

pytestmark = pytest.mark.gpu


def test_qlora_with_a_gpu_for_each_rank(cluster, project, capfd):
    settings = ["resources.gpu=true", f"resources.workers={min(2, torch.cuda.device_count())}", "train.epochs=10"]
    settings += ["model.quantization=nf4", "train.gradient_checkpointing=true"]
    assert main(["run", str(project), *settings]) == 0, capfd.readouterr().err
    history = json.loads((project.parent / "run" / "history.json").read_text())
    assert history[-1]["loss"] < history[0]["loss"]
