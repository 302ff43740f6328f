"""Generated answers, perplexity and the anchor, against plain transformers."""

import math
import random
from collections import Counter

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import AnchorConfig, PerplexityConfig, TrainConfig
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.anchors import Drift, TextAnchor
from loco_ray.model.engines import Ask, Passage, StatementEngine
from loco_ray.model.generation import Decoding, generate, read_answer
from loco_ray.model.loading import load_trainable
from loco_ray.model.prompts import BUILT_IN
from tests.tiny import SENTENCES, plain_log_probability, plain_p, save_model

PROMPT, TEXT = BUILT_IN["true-false"], " ".join(SENTENCES)


def plain(folder, kind=AutoModelForCausalLM):
    return kind.from_pretrained(folder), AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "bart"])
def test_a_batch_writes_what_each_prompt_would_alone(tmp_path, architecture):
    kind = AutoModelForSeq2SeqLM if architecture == "bart" else AutoModelForCausalLM
    model, tokenizer = plain(save_model(tmp_path, architecture), kind)
    prompts = [tuple(tokenizer(text)["input_ids"]) for text in SENTENCES]
    alone = [model.generate(torch.tensor([prompt]), max_new_tokens=5, do_sample=False)[0] for prompt in prompts]
    new = [row if architecture == "bart" else row[len(prompt) :] for row, prompt in zip(alone, prompts, strict=True)]
    assert generate(model, tokenizer, prompts, Decoding(5)) == tokenizer.batch_decode(new, skip_special_tokens=True)
    sampled = generate(model, tokenizer, prompts, Decoding(5, 1.0))
    assert sampled[:1] == generate(model, tokenizer, prompts[:1], Decoding(5, 1.0))


def test_marks_of_thinking_are_kept_though_they_are_special_tokens(tiny_llama, monkeypatch):
    model, tokenizer = plain(tiny_llama)
    tokenizer.add_special_tokens({"additional_special_tokens": ["[THINK]", "[/THINK]"]})
    written = tokenizer("[THINK]true[/THINK]false</s>", add_special_tokens=False)["input_ids"]
    monkeypatch.setattr(model, "generate", lambda **_: torch.tensor([[1, *written]]))
    assert read_answer(generate(model, tokenizer, [(1,)], Decoding())[0], PROMPT) is False


def test_samples_follow_the_models_distribution(tiny_llama):
    model, tokenizer = plain(tiny_llama)
    prompt = tuple(tokenizer(SENTENCES[0])["input_ids"])
    p = (model(torch.tensor([prompt])).logits[0, -1] / 0.3).softmax(-1)
    expected = Counter()
    for token, share in enumerate(p.tolist()):
        expected[tokenizer.decode([token], skip_special_tokens=True)] += share
    drawn = Counter(generate(model, tokenizer, [prompt], Decoding(1, 0.3, seed))[0] for seed in range(300))
    for text, share in expected.most_common(3):
        assert drawn[text] / 300 == pytest.approx(share, abs=0.08)


@pytest.mark.parametrize(
    ("prompt", "reply", "answer"),
    [
        ("true-false", " True. false", True),
        ("correct-incorrect", " incorrect", False),
        ("yes-no", " nobody knows", None),
        ("true-false-cot", " it has wings. Answer: false.\nFact: snow is white. Answer: true.", False),
        ("true-false-cot", " it has wings.\nFact: snow is white. Answer: true.", None),
        ("yes-no-cot", " no calf can fly. Answer: yes.", True),
        ("yes-no-cot", " no calf can fly.", None),
        ("macaw", "$answer$ = No", False),
    ],
)
def test_reading_a_reply(prompt, reply, answer):
    assert read_answer(reply, BUILT_IN[prompt]) is answer


@pytest.mark.parametrize(("window", "stride"), [(500, None), (16, 8), (16, 15), (7, 2)])
def test_perplexity_predicts_every_token_once_from_its_window(tiny_llama, window, stride):
    model, tokenizer = plain(tiny_llama)
    ids, expected = tokenizer(TEXT)["input_ids"], 0
    for place in range(1, len(ids)):
        start = max(0, math.ceil((place + 1 - window) / (stride or 1))) * (stride or 1)
        expected -= plain_log_probability(model, ids[start:place], [ids[place]]).item()
    engine = StatementEngine(ScorerSpec(ModelConfig(name=tiny_llama), None, PROMPT))
    config = PerplexityConfig(text="", window=window, stride=stride)
    parts = engine.compute(engine.encode([Passage(TEXT, config, slice(part, None, 3)) for part in range(3)]))
    assert list(map(sum, zip(*parts, strict=True))) == pytest.approx([expected, len(ids) - 1], rel=1e-5)


def test_requests_of_every_kind_share_a_batch(tiny_llama):
    model, tokenizer = plain(tiny_llama)
    engine, context = StatementEngine(ScorerSpec(ModelConfig(name=tiny_llama), None, PROMPT)), "Rule: {statement}.\n"
    items = [SENTENCES[0], Ask(SENTENCES[1], PROMPT, new_tokens=2), Ask(SENTENCES[2], PROMPT, context)]
    first, written, last = engine.compute(engine.encode(items))
    whole = context + PROMPT.template.replace("{statement}", SENTENCES[2])
    expected = plain_p(model, tokenizer, SENTENCES[0]), plain_p(model, tokenizer, whole, "{statement}")
    assert (first[0], last[0]) == pytest.approx(expected, abs=1e-4)
    assert written == (0.5, 0), "a random model writes no label"


@pytest.mark.parametrize("method", ["lora", "full"])
def test_the_anchor_is_the_divergence_from_the_base_model(tiny_llama, method):
    scorer = load_trainable(ModelConfig(name=tiny_llama), TrainConfig(method=method), 0, torch.device("cpu"))
    anchor = TextAnchor(Drift(scorer.model), scorer.tokenizer, TEXT, AnchorConfig(text="", tokens=500))
    assert anchor(random.Random(0)).item() == pytest.approx(0, abs=1e-6)
    trained = [parameter for parameter in scorer.model.parameters() if parameter.requires_grad]
    with torch.no_grad():
        for parameter in trained:
            parameter += 0.05 * torch.randn_like(parameter)
    base, tokenizer = plain(tiny_llama)
    ids = torch.tensor([tokenizer(TEXT)["input_ids"]])
    before, after = (torch.distributions.Categorical(logits=model(ids).logits[0]) for model in (base, scorer.model))
    drift = anchor(random.Random(0))
    assert drift.item() == pytest.approx(torch.distributions.kl_divergence(before, after).mean().item(), rel=1e-3)
    drift.backward()
    assert all(parameter.grad is not None for parameter in trained)
