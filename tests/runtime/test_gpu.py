"""QLoRA on real GPUs. These have not run on one yet."""

import json

import pytest
import torch

from loco_ray.cli import main
from loco_ray.config.sections import ModelConfig, TrainConfig
from loco_ray.model.loading import load_trainable
from loco_ray.model.prompts import BUILT_IN
from tests.tiny import SENTENCES

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]


@pytest.mark.parametrize("quantization", [None, "nf4"])
def test_the_tree_keeps_the_padded_gradients_under_checkpointing(tiny_llama, quantization):
    gradients = []
    for tree in (True, False):
        model = ModelConfig(name=tiny_llama, quantization=quantization, prefix_tree=tree)
        scorer = load_trainable(model, TrainConfig(gradient_checkpointing=tree), 0, torch.device("cuda", 0))
        assert scorer.uses_tree == tree
        scorer.model.train()
        scorer.log_odds(SENTENCES, [BUILT_IN["true-false"]] * len(SENTENCES)).sum().backward()
        gradients.append(torch.cat([p.grad.flatten() for p in scorer.model.parameters() if p.requires_grad]))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99


def test_qlora_with_a_gpu_for_each_rank(cluster, project, capfd):
    settings = ["resources.gpu=true", f"resources.workers={min(2, torch.cuda.device_count())}", "train.epochs=10"]
    settings += ["model.quantization=nf4", "train.gradient_checkpointing=true"]
    assert main(["run", str(project), *settings]) == 0, capfd.readouterr().err
    history = json.loads((project.parent / "run" / "history.json").read_text())
    assert history[-1]["loss"] < history[0]["loss"]
