"""Tiny random models of the main families, against plain transformers."""

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from loco_ray.config.sections import ModelConfig, TrainConfig
from loco_ray.errors import InputError
from loco_ray.model.classifier import new_classifier
from loco_ray.model.loading import load_scorer, load_trainable
from loco_ray.model.prompts import BUILT_IN
from loco_ray.model.scorer import LabelScorer
from tests.tiny import SENTENCES, plain_p, save_model

CPU = torch.device("cpu")
HYBRID = "qwen3_5_text"


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
@pytest.mark.parametrize("family", ["llama", "gemma2", "phi3", "qwen3", "qwen3_moe", HYBRID])
def test_a_family_is_scored_rightly_and_can_be_tuned(tmp_path, family, dtype, tolerance):
    folder = save_model(tmp_path, family)
    model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
    scorer = load_trainable(ModelConfig(name=folder, dtype=dtype), TrainConfig(), 0, CPU)
    odds = scorer.log_odds(SENTENCES, [BUILT_IN["true-false"]] * len(SENTENCES))
    odds.sum().backward()
    assert scorer.uses_tree == (family != HYBRID)
    assert odds.sigmoid().tolist() == pytest.approx([plain_p(model, tokenizer, s) for s in SENTENCES], abs=tolerance)
    assert any(parameter.grad.any() for parameter in scorer.model.parameters() if parameter.grad is not None)


def test_running_out_of_memory_is_not_taken_for_a_model_that_needs_padding(tiny_llama, monkeypatch):
    whole = LabelScorer._label_log_probs

    def failing_on_trees(self, questions, tree):
        if tree:
            raise torch.OutOfMemoryError
        return whole(self, questions, tree)

    monkeypatch.setattr(LabelScorer, "_label_log_probs", failing_on_trees)
    with pytest.raises(torch.OutOfMemoryError):
        load_scorer(ModelConfig(name=tiny_llama))


def test_a_backbone_is_never_filled_in_at_random(tmp_path):
    folder = save_model(tmp_path)
    weights = load_file(tmp_path / "model.safetensors")
    renamed = {key.replace("layers", "blocks"): value.clone() for key, value in weights.items()}
    save_file(renamed, tmp_path / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match="not a whole model: it has no weights for layers"):
        new_classifier(ModelConfig(name=folder), TrainConfig(), 0, CPU)
