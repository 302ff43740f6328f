import random

import numpy as np
import peft
import pytest
import torch
from peft import PeftModel
from torch.nn.functional import scaled_dot_product_attention
from transformers import AutoModelForCausalLM, AutoTokenizer

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import LoraConfig, TrainConfig
from loco_ray.model.fast import attention, kernels, narrowing
from loco_ray.model.fast.lora import FusedLora
from loco_ray.model.loading import load_scorer, load_trainable, save_tuned
from loco_ray.model.prompts import BUILT_IN, render
from tests.tiny import SENTENCES, plain_p, save_model

TRUE_FALSE = BUILT_IN["true-false"]
CPU = torch.device("cpu")
MANY = [f"{number} {sentence}" for number in range(4) for sentence in SENTENCES]


def random_forest(tokens, seed):
    """Who sees whom, for tokens in depth-first order."""
    rng, sees, path = random.Random(seed), np.eye(tokens, dtype=bool), []
    for token in range(tokens):
        path = [*path[: max(0, len(path) - rng.choice([0, 0, 0, 0, 1, 6]))], token]
        sees[token, path] = True
    return sees


def tree_mask(sees):
    paths = [np.flatnonzero(row) for row in sees]
    depth = max(map(len, paths))
    return attention.tree_mask(np.array([np.resize(path, depth) for path in paths]), torch.float32, CPU)


@pytest.mark.parametrize(("tokens", "key_heads"), [(192, 4), (257, 4), (301, 2)])
def test_attention_in_blocks_has_the_values_and_gradients_of_dense_attention(tokens, key_heads):
    torch.manual_seed(0)
    sees = random_forest(tokens, tokens)
    mask = tree_mask(sees)
    assert (mask[0, 0] == 0).tolist() == sees.tolist()
    assert mask.blocks.numel() < tokens**2 / 2
    inputs = [torch.randn(1, heads, tokens, 8, requires_grad=True) for heads in (4, key_heads, key_heads)]
    found, expected = (
        scaled_dot_product_attention(*inputs, attn_mask=each, scale=0.7, enable_gqa=True)
        for each in (mask, torch.from_numpy(sees))
    )
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each.sin().sum(), inputs) for each in (found, expected)))


def test_a_mask_that_a_model_has_changed_is_obeyed():
    inputs = torch.randn(3, 1, 2, 200, 8, generator=torch.Generator().manual_seed(0))
    itself_only = tree_mask(random_forest(200, 0)) - 1e9 * (1 - torch.eye(200))
    torch.testing.assert_close(scaled_dot_product_attention(*inputs, itself_only), inputs[2])


@pytest.mark.parametrize("architecture", ["llama", "gpt2"])
def test_a_large_tree_runs_in_blocks_and_feeds_only_its_answers_forward(tmp_path, monkeypatch, architecture):
    folder = save_model(tmp_path, architecture)
    plain = AutoModelForCausalLM.from_pretrained(folder).eval(), AutoTokenizer.from_pretrained(folder)
    scorer, rows, blocked, attend = load_scorer(ModelConfig(name=folder)), [], [], attention._attend
    monkeypatch.setattr(attention, "_attend", lambda *a, **k: blocked.append(True) or attend(*a, **k))
    first = next(narrowing.last_layer(scorer.model).mlp.children())
    first.register_forward_pre_hook(lambda _, inputs: rows.append(inputs[0].shape[-2]))
    assert scorer.score(MANY, TRUE_FALSE).p == pytest.approx([plain_p(*plain, s) for s in MANY], abs=1e-5)
    assert blocked
    assert sum(rows) == len(MANY)
    ids = torch.arange(20)[None]
    torch.testing.assert_close(scorer.model(ids).logits, plain[0](ids).logits)


def test_a_wrong_guess_at_the_last_layer_is_dropped_and_the_tree_kept(tiny_llama, monkeypatch):
    monkeypatch.setattr(narrowing, "last_layer", lambda model: model.model.layers[0])
    plain = AutoModelForCausalLM.from_pretrained(tiny_llama), AutoTokenizer.from_pretrained(tiny_llama)
    scorer = load_scorer(ModelConfig(name=tiny_llama))
    assert scorer.uses_tree
    assert scorer.score(SENTENCES, TRUE_FALSE).p == pytest.approx([plain_p(*plain, s) for s in SENTENCES], abs=1e-5)


def tuned_and_plain(folder, tmp_path, train):
    """Our model with a random adapter, and the saved adapter as PEFT alone loads it."""
    scorer = load_trainable(ModelConfig(name=folder), train, 0, CPU)
    assert any(isinstance(module, FusedLora) for module in scorer.model.modules())
    for parameter in trained(scorer.model):
        torch.nn.init.normal_(parameter, std=0.1)
    save_tuned(scorer.model, scorer.tokenizer, tmp_path)
    plain = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(folder), tmp_path, is_trainable=True)
    scorer.model.train()
    return scorer, plain.train()


def trained(model):
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


@pytest.mark.parametrize(("checkpointing", "onednn"), [(False, False), (False, True), (True, True)])
def test_lora_on_a_large_tree_has_plain_pefts_gradients(tiny_llama, tmp_path, monkeypatch, checkpointing, onednn):
    monkeypatch.setattr(kernels, "MIN_FEATURES", 1)
    monkeypatch.setattr(kernels, "_onednn_is_faster", lambda: onednn and torch.backends.mkldnn.is_available())
    scorer, plain = tuned_and_plain(tiny_llama, tmp_path, TrainConfig(gradient_checkpointing=checkpointing))
    yes, no = (scorer.tokenizer.encode(label, add_special_tokens=False)[0] for label in (" true", " false"))
    prompts = [scorer.tokenizer(render(TRUE_FALSE, statement), return_tensors="pt") for statement in MANY]
    logits = torch.stack([plain(**prompt).logits[0, -1] for prompt in prompts])
    found, expected = scorer.log_odds(MANY, [TRUE_FALSE] * len(MANY)), logits[:, yes] - logits[:, no]
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        torch.autograd.grad(found.tanh().mean(), trained(scorer.model)),
        torch.autograd.grad(expected.tanh().mean(), trained(plain)),
        atol=1e-4,
        rtol=1e-3,
    )


@pytest.mark.parametrize("dropout", [0.0, 0.5])
def test_pefts_dropout_switch_and_merge_still_work(tiny_llama, tmp_path, dropout):
    scorer, plain = tuned_and_plain(tiny_llama, tmp_path, TrainConfig(lora=LoraConfig(dropout=dropout)))

    def logits(model):
        torch.manual_seed(0)
        return model(torch.arange(20).view(2, 10)).logits

    def same(ours, theirs):
        torch.testing.assert_close(logits(ours), logits(theirs), atol=1e-4, rtol=0)

    same(scorer.model, plain)
    with scorer.model.disable_adapter():
        same(scorer.model, AutoModelForCausalLM.from_pretrained(tiny_llama))
    scorer.model.merge_adapter()
    same(scorer.model.eval(), plain.eval())
    scorer.model.unmerge_adapter()
    same(scorer.model.merge_and_unload(), plain)


@pytest.mark.parametrize("kind", [{}, {"use_dora": True}, {"use_rslora": True}])
def test_an_adapter_from_elsewhere_scores_in_bfloat16_as_peft_has_it(tiny_llama, tmp_path, kind):
    torch.manual_seed(0)
    settings = peft.LoraConfig(target_modules="all-linear", **kind)
    model = peft.get_peft_model(AutoModelForCausalLM.from_pretrained(tiny_llama), settings)
    for parameter in trained(model):
        torch.nn.init.normal_(parameter, std=0.1)
    model.save_pretrained(tmp_path)
    expected = [plain_p(model, AutoTokenizer.from_pretrained(tiny_llama), sentence) for sentence in SENTENCES]
    scorer = load_scorer(ModelConfig(name=tiny_llama, dtype="bfloat16"), tmp_path)
    assert scorer.score(SENTENCES, TRUE_FALSE).p == pytest.approx(expected, abs=0.03)
