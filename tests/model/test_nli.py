import pytest
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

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


def test_another_kind_of_classifier_is_refused(tmp_path):
    with pytest.raises(InputError, match="not an NLI model"):
        NliModel(ModelConfig(name=save_model(tmp_path, "bert", labels=["good", "bad"])))
