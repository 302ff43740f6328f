import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from loco_ray.config.loading import load_config
from loco_ray.config.model import ModelConfig
from loco_ray.errors import CheckFailed
from loco_ray.model import merging
from loco_ray.model.adapters import ScorerSpec, spec_for
from loco_ray.model.loading import load_pretrained, load_scorer
from loco_ray.model.merging import Examinee, Probe, save_merged
from loco_ray.model.prompts import BUILT_IN
from loco_ray.runs.export import _compared
from tests.tiny import SENTENCES, plain_p
from tests.training.test_loop import trainer_for

CPU = torch.device("cpu")


def test_an_export_in_float32_is_checked_in_float32(tiny_llama):
    spec = ScorerSpec(ModelConfig(name=tiny_llama, dtype="bfloat16"), None, BUILT_IN["true-false"])
    found = Examinee(spec, {}, "float32").probabilities([Probe("", "", "", sentence) for sentence in SENTENCES])
    model, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_llama), AutoTokenizer.from_pretrained(tiny_llama)
    assert found == pytest.approx([plain_p(model, tokenizer, sentence) for sentence in SENTENCES], abs=1e-5)


def test_an_adapter_tuned_on_4_bit_weights_is_merged_into_those_weights(project, tmp_path, tiny_llama):
    trainer, save = trainer_for(project, "model.quantization=nf4")
    list(trainer.steps())
    save(tmp_path / "adapter")
    spec, gaps = spec_for(tiny_llama, tmp_path / "adapter", None), {}
    expected = Examinee(spec, {}).probabilities([Probe("", "", "", sentence) for sentence in SENTENCES])
    for quantization in ("nf4", None):
        folder = tmp_path / str(quantization)
        save_merged(spec._replace(model=spec.model.model_copy(update={"quantization": quantization})), folder, "auto")
        model, tokenizer = AutoModelForCausalLM.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)
        assert not hasattr(model.config, "quantization_config")
        gaps[quantization] = max(
            abs(plain_p(model, tokenizer, s) - p) for s, p in zip(SENTENCES, expected, strict=True)
        )
    assert gaps["nf4"] == pytest.approx(0, abs=0.02)
    assert gaps["nf4"] < gaps[None]


def test_a_checkpoint_that_is_4_bit_already_is_exported(project, tmp_path):
    stored = tmp_path / "4-bit"
    model, tokenizer = load_pretrained(load_config(project, ["model.quantization=nf4"]).model, CPU, torch.float32)
    model.save_pretrained(stored)
    tokenizer.save_pretrained(stored)
    trainer, save = trainer_for(project, f"model.name={stored}")
    list(trainer.steps())
    save(tmp_path / "adapter")
    expected = trainer.task._scorer.score(SENTENCES, BUILT_IN["true-false"]).p
    spec = spec_for(str(stored), tmp_path / "adapter", None)
    assert load_scorer(spec.model, spec.adapter).score(SENTENCES, spec.prompt).p == pytest.approx(expected, abs=1e-4)
    save_merged(spec, tmp_path / "export", "float32")
    merged = AutoModelForCausalLM.from_pretrained(tmp_path / "export")
    assert not hasattr(merged.config, "quantization_config")
    assert [plain_p(merged, tokenizer, s) for s in SENTENCES] == pytest.approx(expected, abs=0.02)


def test_an_export_in_bfloat16_is_the_rounded_merge_and_is_never_whole_in_float32(project, tmp_path, monkeypatch):
    trainer, save = trainer_for(project)
    list(trainer.steps())
    save(tmp_path / "adapter")
    spec = spec_for(load_config(project, []).model.name, tmp_path / "adapter", None)
    save_merged(spec, tmp_path / "float32", "float32")
    loaded = []
    monkeypatch.setattr(merging, "load_pretrained", lambda *given: loaded.append(given[2]) or load_pretrained(*given))
    save_merged(spec, tmp_path / "bfloat16", "bfloat16")
    whole, rounded = (load_file(tmp_path / name / "model.safetensors") for name in ("float32", "bfloat16"))
    assert loaded == [torch.bfloat16]
    torch.testing.assert_close(rounded, {name: value.bfloat16() for name, value in whole.items()}, atol=1e-3, rtol=0.01)


def test_rounding_may_move_a_few_answers_far_and_no_more():
    expected, few, many = [0.5] * 100, [0.5] * 98 + [0.73] * 2, [0.5] * 80 + [0.73] * 20
    assert _compared(few, expected, 0.05, is_rounded=True)["largest_gap"] == pytest.approx(0.23)
    for found, is_rounded in ((few, False), (many, True), ([*expected[1:], 0.99], True)):
        with pytest.raises(CheckFailed, match="past the tolerance"):
            _compared(found, expected, 0.05, is_rounded)
