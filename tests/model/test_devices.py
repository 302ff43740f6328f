"""What a model does differently on a GPU."""

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import ResourcesConfig
from loco_ray.model.devices import limited_to
from loco_ray.model.generation import Decoding, generate
from loco_ray.model.loading import load_scorer
from tests.tiny import DEVICES, SENTENCES


def test_cudnn_attention_is_off_for_our_work_alone():
    torch.backends.cuda.enable_cudnn_sdp(True)
    with limited_to(ResourcesConfig()):
        assert not torch.backends.cuda.cudnn_sdp_enabled()
    assert torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.gpu
def test_loading_a_model_on_a_gpu_turns_cudnn_attention_off(tiny_llama):
    torch.backends.cuda.enable_cudnn_sdp(True)
    assert load_scorer(ModelConfig(name=tiny_llama)).device.type == "cuda"
    assert not torch.backends.cuda.cudnn_sdp_enabled()


@pytest.mark.parametrize("device", DEVICES)
def test_noise_is_drawn_on_the_device_and_by_prompt(tiny_llama, device, monkeypatch):
    model, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_llama), AutoTokenizer.from_pretrained(tiny_llama)
    model.to(device)
    draw, places = torch.Tensor.exponential_, set()
    monkeypatch.setattr(
        torch.Tensor, "exponential_", lambda row, **how: places.add(row.device.type) or draw(row, **how)
    )
    prompts = [tuple(tokenizer(text)["input_ids"]) for text in SENTENCES]
    together = generate(model, tokenizer, prompts, Decoding(5, 1.0))
    assert together == [generate(model, tokenizer, [prompt], Decoding(5, 1.0))[0] for prompt in prompts]
    assert together != generate(model, tokenizer, prompts, Decoding(5, 1.0, seed=1))
    assert places == {device}
