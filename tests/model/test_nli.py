import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, DebertaV2Config

from loco_ray.config.model import ModelConfig
from loco_ray.errors import InputError
from loco_ray.model.nli import NliModel
from tests.tiny import SENTENCES, save_model

PAIRS = list(zip(SENTENCES, reversed(SENTENCES), strict=True))


def test_relations_follow_the_labels_names_in_any_order(tmp_path, tiny_bert):
    model, tokenizer = (
        AutoModelForSequenceClassification.from_pretrained(tiny_bert),
        AutoTokenizer.from_pretrained(tiny_bert),
    )
    with torch.no_grad():
        expected = torch.cat(
            [model(**tokenizer(*pair, return_tensors="pt")).logits.softmax(-1)[:, [1, 0]] for pair in PAIRS]
        )
        for parameter in model.classifier.parameters():
            parameter.copy_(parameter[[2, 0, 1]])
    model.config.id2label = dict(enumerate(["NEUTRAL", "CONTRADICTION", "ENTAILMENT"]))
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    for folder in (tiny_bert, str(tmp_path)):
        model = NliModel(ModelConfig(name=folder))
        assert model.judge(model.encode(PAIRS)) == pytest.approx(expected.numpy(), abs=1e-5)


@pytest.mark.parametrize("buckets", [32, -1])
def test_deberta_judges_alike_without_the_positions_that_it_cannot_reach(tmp_path, tiny_bert, buckets):
    tokenizer = AutoTokenizer.from_pretrained(tiny_bert)
    sizes = {"hidden_size": 16, "pooler_hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = DebertaV2Config(
        **sizes,
        vocab_size=len(tokenizer),
        num_hidden_layers=2,
        initializer_range=0.5,
        relative_attention=True,
        pos_att_type=["p2c", "c2p"],
        position_buckets=buckets,
        max_relative_positions=64,
        id2label=dict(enumerate(["contradiction", "entailment", "neutral"])),
    )
    torch.manual_seed(0)
    AutoModelForSequenceClassification.from_config(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    fast, plain = (NliModel(ModelConfig(name=str(tmp_path), fast=is_fast)) for is_fast in (True, False))
    for tokens in (5, 16, 17, 32, 33, 90, 5):
        rows = [{"input_ids": ids} for ids in torch.randint(len(tokenizer), (3, tokens)).tolist()]
        assert fast.judge(rows) == pytest.approx(plain.judge(rows), abs=1e-5)


def test_another_kind_of_classifier_is_refused(tmp_path):
    with pytest.raises(InputError, match="not an NLI model"):
        NliModel(ModelConfig(name=save_model(tmp_path, "bert", labels=["good", "bad"])))
