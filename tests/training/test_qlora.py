"""4-bit weights and bfloat16 through a whole job, with no Ray, on each device."""

import json

import pytest
import torch

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import TrainConfig
from loco_ray.model.loading import load_trainable
from loco_ray.model.prompts import BUILT_IN
from tests.jobs import run_here
from tests.tiny import DEVICES, SENTENCES

pytestmark = pytest.mark.parametrize("device", DEVICES)


@pytest.mark.parametrize("quantization", [None, "nf4"])
def test_the_tree_keeps_the_padded_gradients_under_checkpointing(tiny_llama, quantization, device):
    gradients = []
    for tree in (True, False):
        model = ModelConfig(name=tiny_llama, dtype="bfloat16", quantization=quantization, fast=tree)
        scorer = load_trainable(model, TrainConfig(gradient_checkpointing=tree), 0, torch.device(device))
        assert scorer.uses_tree == tree
        scorer.model.train()
        scorer.log_odds(SENTENCES, [BUILT_IN["true-false"]] * len(SENTENCES)).sum().backward()
        gradients.append(torch.cat([p.grad.flatten() for p in scorer.model.parameters() if p.requires_grad]))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99


def test_a_job_lowers_its_loss(project, device):
    settings = ["model.quantization=nf4", "train.gradient_checkpointing=true", "train.epochs=6"]
    results = run_here(project, *settings, f"resources.gpu={device == 'cuda'}")
    losses = [record["loss"] for record in json.loads((project.parent / "run" / "history.json").read_text())]
    assert sum(losses[-3:]) < sum(losses[:3])
    assert results["stages"]["corrected"]["subjects_consistent"]["violated"] == 0
