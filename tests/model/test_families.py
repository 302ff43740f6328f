"""Tiny random models of the main families, against plain transformers."""

import json
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import TrainConfig
from loco_ray.errors import InputError
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.classifier import new_classifier
from loco_ray.model.hub import warn_of_unquantised_experts
from loco_ray.model.loading import load_scorer, load_trainable, save_tuned
from loco_ray.model.merging import save_merged
from loco_ray.model.prompts import BUILT_IN
from loco_ray.model.scorer import LabelScorer
from tests.tiny import DEVICES, SENTENCES, WITH_VISION, plain_p, save_model

CPU = torch.device("cpu")
TRUE_FALSE = BUILT_IN["true-false"]
HYBRID = "qwen3_5_text"


def plain(folder, family):
    kind = AutoModelForImageTextToText if family in WITH_VISION else AutoModelForCausalLM
    return kind.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
@pytest.mark.parametrize("family", ["llama", "gemma2", "phi3", "qwen3", "qwen3_moe", HYBRID, *WITH_VISION])
def test_a_family_is_scored_rightly_and_can_be_tuned(tmp_path, capsys, family, dtype, tolerance, device):
    folder = save_model(tmp_path, family)
    model, tokenizer = plain(folder, family)
    scorer = load_trainable(ModelConfig(name=folder, dtype=dtype), TrainConfig(), 0, torch.device(device))
    odds = scorer.log_odds(SENTENCES, [TRUE_FALSE] * len(SENTENCES))
    odds.sum().backward()
    assert scorer.uses_tree == (family != HYBRID) == ("which is slower" not in capsys.readouterr().err)
    assert odds.sigmoid().tolist() == pytest.approx([plain_p(model, tokenizer, s) for s in SENTENCES], abs=tolerance)
    adapters = {name: value for name, value in scorer.model.named_parameters() if "lora_B" in name}
    assert [name for name, value in adapters.items() if value.grad is None or not value.grad.any()] == []


@pytest.mark.parametrize("family", WITH_VISION)
def test_a_model_that_also_sees_is_reloaded_and_merged(tmp_path, family):
    config = ModelConfig(name=save_model(tmp_path / "base", family))
    tuned = load_trainable(config, TrainConfig(), 0, CPU)
    for parameter in tuned.model.parameters():
        if parameter.requires_grad:
            torch.nn.init.normal_(parameter, std=0.1)
    expected = tuned.score(SENTENCES, TRUE_FALSE).p
    save_tuned(tuned.model, tuned.tokenizer, tmp_path / "adapter")
    save_merged(ScorerSpec(config, tmp_path / "adapter", TRUE_FALSE), tmp_path / "merged", "float32")
    for scorer in (load_scorer(config, tmp_path / "adapter"), load_scorer(ModelConfig(name=str(tmp_path / "merged")))):
        assert scorer.score(SENTENCES, TRUE_FALSE).p == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("family", "warns"), [("qwen3_moe", True), ("llama4", True), ("llama", False)])
def test_4_bit_weights_are_said_to_leave_experts_whole(tmp_path, capsys, family, warns):
    warn_of_unquantised_experts(ModelConfig(name=save_model(tmp_path, family), quantization="nf4"))
    assert ("leaves the experts whole" in capsys.readouterr().err) == warns


def test_prompts_that_pass_a_sliding_window_get_one_notice(tmp_path, capsys):
    folder = save_model(tmp_path, "mistral")
    scorer = load_scorer(ModelConfig(name=folder))
    expected = [plain_p(*plain(folder, "mistral"), sentence) for sentence in SENTENCES]
    for _ in range(2):
        assert scorer.score(SENTENCES, TRUE_FALSE).p == pytest.approx(expected, abs=1e-4)
    assert capsys.readouterr().err.count("which is slower") == 1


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


def test_bitsandbytes_is_kept_offline_where_only_the_text_part_is_quantised(tmp_path, monkeypatch):
    path = Path(save_model(tmp_path, "gemma3"), "config.json")
    config = json.loads(path.read_text())
    config["text_config"]["quantization_config"] = {"quant_method": "bitsandbytes", "load_in_4bit": True}
    path.write_text(json.dumps(config))

    def guard():
        raise InputError("the guard came first")

    monkeypatch.setattr("loco_ray.model.loading.import_bitsandbytes_offline", guard)
    with pytest.raises(InputError, match="the guard came first"):
        load_scorer(ModelConfig(name=str(tmp_path)))
