import json
from itertools import product

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from loco_ray.cli import main
from loco_ray.config.model import ModelConfig, PromptFormat
from loco_ray.config.sections import TrainConfig
from loco_ray.english.questions import question
from loco_ray.errors import InputError
from loco_ray.model.fast.kernels import OneDnnLinear
from loco_ray.model.loading import load_scorer, load_trainable
from loco_ray.model.prompts import BUILT_IN, render
from tests.tiny import DEVICES, SENTENCES, make_tokenizer, plain_log_probability, plain_p, plain_scores, save_model

TRUE_FALSE = BUILT_IN["true-false"]
CPU = torch.device("cpu")


def plain(folder, kind=AutoModelForCausalLM, **settings):
    return kind.from_pretrained(folder, **settings).eval(), AutoTokenizer.from_pretrained(folder)


@pytest.mark.parametrize(
    ("architecture", "attention"), [*product(["llama", "gpt2"], ["sdpa", "eager"]), ("gemma2", "eager")]
)
def test_tree_and_padded_scores_equal_plain_transformers(tmp_path, architecture, attention):
    folder = save_model(tmp_path, architecture)
    model, tokenizer = plain(folder, attn_implementation=attention)
    expected = [plain_p(model, tokenizer, sentence) for sentence in SENTENCES]
    assert max(expected) - min(expected) > 0.005
    for fast, batch_tokens in [(True, None), (True, 48), (False, None)]:
        scorer = load_scorer(ModelConfig(name=folder, attention=attention, fast=fast, batch_tokens=batch_tokens))
        assert scorer.uses_tree == fast
        assert scorer.score(SENTENCES, TRUE_FALSE).p == pytest.approx(expected, abs=1e-5)
        narrow = scorer.log_odds(SENTENCES, [TRUE_FALSE] * len(SENTENCES))
        assert narrow.sigmoid().tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("architecture", ["mistral", "bloom", "mamba", "t5"])
def test_models_that_cannot_take_a_tree_still_score_right(tmp_path, architecture):
    folder = save_model(tmp_path, architecture)
    model, tokenizer = plain(folder, AutoModelForSeq2SeqLM if architecture == "t5" else AutoModelForCausalLM)
    expected = [plain_p(model, tokenizer, sentence) for sentence in SENTENCES]
    assert load_scorer(ModelConfig(name=folder)).score(SENTENCES, TRUE_FALSE).p == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("style", ["bpe", "sentencepiece"])
@pytest.mark.parametrize(
    "labels", [("true", "false"), ("correct", "incorrect"), ("is true", "is false"), ("true", "true not")]
)
@pytest.mark.parametrize(("ending", "lead"), [(":", " "), (": ", ""), (": ", " "), (":", "")])
def test_a_label_counts_whole_wherever_the_space_is(tmp_path, style, labels, ending, lead, fast):
    folder = save_model(tmp_path, tokenizer=make_tokenizer(style, "<s> $A"))
    model, tokenizer = plain(folder)
    expected = torch.stack(
        [plain_scores(model, tokenizer, s, "{statement} Answer:", [f" {label}" for label in labels]) for s in SENTENCES]
    )
    prompt = PromptFormat(template="{statement} Answer" + ending, positive=lead + labels[0], negative=lead + labels[1])
    scorer = load_scorer(ModelConfig(name=folder, fast=fast))
    odds = scorer.log_odds(SENTENCES, [prompt] * len(SENTENCES))
    assert odds.tolist() == pytest.approx((expected[:, 0] - expected[:, 1]).tolist(), abs=1e-4)
    assert scorer.score(SENTENCES, prompt).label_mass == pytest.approx(expected.exp().sum(1).tolist(), rel=1e-3)


def test_log_odds_and_mass_have_the_values_and_gradients_of_the_full_softmax(tiny_llama):
    model, tokenizer = plain(tiny_llama)
    labels = [tokenizer.encode(label, add_special_tokens=False)[0] for label in (" true", " false")]
    rows = [model(**tokenizer(render(TRUE_FALSE, s), return_tensors="pt")).logits[0, -1] for s in SENTENCES]
    yes, no = torch.stack(rows).log_softmax(-1)[:, labels].unbind(-1)
    scorer = load_trainable(ModelConfig(name=tiny_llama), TrainConfig(method="full"), 0, CPU)
    found, expected = scorer.log_odds_and_mass(SENTENCES, [TRUE_FALSE] * 6), (yes - no, yes.logaddexp(no))
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
    torch.testing.assert_close(
        torch.autograd.grad(sum(found).sum(), list(scorer.model.parameters())),
        torch.autograd.grad(sum(expected).sum(), list(model.parameters())),
        atol=1e-3,
        rtol=1e-3,
    )


def test_raw_probability_is_the_positive_labels_own(tiny_llama):
    expected = [plain_scores(*plain(tiny_llama), sentence)[0].exp().item() for sentence in SENTENCES]
    scorer = load_scorer(ModelConfig(name=tiny_llama, probability="raw"))
    assert scorer.score(SENTENCES, TRUE_FALSE).p == pytest.approx(expected, rel=1e-4)
    assert scorer.log_odds(SENTENCES, [TRUE_FALSE] * 6).sigmoid().tolist() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("template", "chat", "count"),
    [("<s> $A", False, 1), ("<s> $A </s>", False, 1), ("$A", False, 0), ("<s> $A", True, 1), ("$A", True, 1)],
)
def test_bos_is_there_once_where_the_model_expects_it(tmp_path, template, chat, count):
    config = ModelConfig(name=save_model(tmp_path, tokenizer=make_tokenizer("bpe", template)))
    prompt = TRUE_FALSE.model_copy(update={"chat": chat})
    serving, training = load_scorer(config), load_trainable(config, TrainConfig(), 0, CPU)
    (encoded,) = serving.encoder.encode(SENTENCES[:1], [prompt])
    assert encoded.prompt[:count] == (1,) * count
    assert (encoded.prompt.count(1), encoded.prompt.count(2)) == (count, 0)
    assert training.encoder.encode(SENTENCES[:1], [prompt]) == [encoded]


def test_a_chat_format_scores_the_start_of_the_reply(tiny_llama):
    model, tokenizer = plain(tiny_llama)
    turn = [{"role": "user", "content": render(TRUE_FALSE, SENTENCES[0])}]
    ids = tokenizer.apply_chat_template(turn, add_generation_prompt=True)["input_ids"]
    yes, no = (
        plain_log_probability(model, ids, tokenizer.encode(word, add_special_tokens=False))
        for word in ("true", "false")
    )
    scorer = load_scorer(ModelConfig(name=tiny_llama))
    in_chat = TRUE_FALSE.model_copy(update={"chat": True})
    assert scorer.log_odds(SENTENCES[:1], [in_chat]).item() == pytest.approx((yes - no).item(), abs=1e-4)


@pytest.mark.parametrize("fast", [True, False])
def test_a_short_prompt_scores_the_same_beside_a_long_one(tiny_llama, fast):
    scorer = load_scorer(ModelConfig(name=tiny_llama, fast=fast))
    alone = scorer.score(["Water is wet."], TRUE_FALSE).p[0]
    assert scorer.score([SENTENCES[3] * 5, "Water is wet."], TRUE_FALSE).p[1] == pytest.approx(alone, abs=1e-5)


@pytest.mark.parametrize("checkpointing", [False, True])
def test_tree_gradients_equal_padded_ones_with_formats_mixed(tiny_llama, checkpointing):
    prompts = [BUILT_IN[name] for name in ("true-false", "yes-no-few-shot", "macaw")] * 2
    gradients = []
    for fast in (True, False):
        train = TrainConfig(method="full", gradient_checkpointing=checkpointing and fast)
        scorer = load_trainable(ModelConfig(name=tiny_llama, fast=fast), train, 0, CPU)
        assert scorer.uses_tree == fast
        scorer.model.train()
        scorer.log_odds(SENTENCES, prompts).tanh().sum().backward()
        gradients.append(torch.cat([parameter.grad.flatten() for parameter in scorer.model.parameters()]))
    assert gradients[0].norm() > 0.1
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("device", DEVICES)
def test_bfloat16_keeps_the_tree_and_trains_float32_adapters(tiny_llama, device):
    scorer = load_trainable(ModelConfig(name=tiny_llama, dtype="bfloat16"), TrainConfig(), 0, torch.device(device))
    odds = scorer.log_odds(SENTENCES, [TRUE_FALSE] * 6)
    odds.sum().backward()
    assert scorer.uses_tree
    assert odds.sigmoid().tolist() == pytest.approx([plain_p(*plain(tiny_llama), s) for s in SENTENCES], abs=0.05)
    assert {parameter.grad.dtype for parameter in scorer.model.parameters() if parameter.requires_grad} == {
        torch.float32
    }


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this build of torch has no oneDNN")
def test_onednn_linear_equals_torchs_own():
    torch.manual_seed(0)
    ours, theirs, inputs = OneDnnLinear(130, 140), torch.nn.Linear(130, 140), torch.randn(2, 7, 130, requires_grad=True)
    theirs.load_state_dict(ours.state_dict())
    found, expected = (
        torch.autograd.grad(layer(inputs).sin().sum(), [inputs, *layer.parameters()]) for layer in (ours, theirs)
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_an_over_long_statement_is_refused_and_not_cut(tiny_llama):
    with pytest.raises(InputError, match="the model reads 512"):
        load_scorer(ModelConfig(name=tiny_llama)).score(["word " * 600], TRUE_FALSE)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("An albatross is a bird.", "Is an albatross a bird?"),
        ("A dog has a tail.", "Does a dog have a tail?"),
        ("A dog cannot fly.", "Is it true that a dog cannot fly?"),
    ],
)
def test_macaw_is_asked_a_question(statement, expected):
    assert question(statement) == expected


def test_score_command_keeps_order_and_warns_of_little_label_mass(tmp_path, tiny_llama, capsys):
    (tmp_path / "in.txt").write_text("\r\n".join([*SENTENCES, "", SENTENCES[0]]), encoding="utf-8-sig")
    assert main(["score", str(tmp_path / "in.txt"), "--model", tiny_llama]) == 0
    out, err = capsys.readouterr()
    expected = [
        {"text": s, "p": pytest.approx(plain_p(*plain(tiny_llama), s), abs=1e-5)} for s in [*SENTENCES, SENTENCES[0]]
    ]
    assert [json.loads(line) for line in out.splitlines()] == expected
    assert "% of its probability on the two labels" in err
