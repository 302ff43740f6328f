import pytest
from transformers import AutoModelForCausalLM, AutoTokenizer

from loco_ray.config.sections import ModelConfig
from loco_ray.model.adapters import ScorerSpec, spec_for
from loco_ray.model.merging import Examinee, Probe, save_merged
from loco_ray.model.prompts import BUILT_IN
from tests.tiny import SENTENCES, plain_p
from tests.training.test_loop import trainer_for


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
