"""Whole jobs that teach themselves, in bfloat16 on each device, against the same job in float32 on the processor."""

import json

import pytest

from tests.items.conftest import write_shop
from tests.items.test_few_labels import write_pool
from tests.jobs import run_here
from tests.tiny import DEVICES


def losses(config, device, dtype):
    folder = config.parent / dtype
    settings = [f"resources.gpu={device == 'cuda'}", f"model.dtype={dtype}", f"output_dir={folder}"]
    results = run_here(config, *settings, "train.max_steps=4", "evaluation.base=false")
    return results, [step["loss"] for step in json.loads((folder / "history.json").read_text())]


@pytest.mark.parametrize("device", DEVICES)
def test_questions_are_taught_their_pooled_answers(tmp_path, tiny_llama, device):
    splits = {"penguin": "train", "oak": "train", "fish": "train", "tree": "test"}
    rows = [f"What is a {name}?,wet;green;round,{split}" for name, split in splits.items()]
    (tmp_path / "q.csv").write_text("\n".join(["question,options,split", *rows]))
    (config := tmp_path / "job.yaml").write_text(f"data: {{questions: q.csv}}\nmodel: {tiny_llama}\n")
    results, found = losses(config, device, "bfloat16")
    assert results["packs"]["pooled_answers"] == 3
    assert found == pytest.approx(losses(config, "cpu", "float32")[1], rel=0.05)


@pytest.mark.parametrize("device", DEVICES)
def test_texts_are_taught_their_surest_labels(tmp_path, tiny_bert, device):
    config = write_shop(tmp_path, tiny_bert)
    write_pool(tmp_path, 8)
    results, found = losses(config, device, "bfloat16")
    assert results["self_training"]["labelled"] > 40
    # Each device draws its own dropout, and rounding may change a guess.
    assert found == pytest.approx(losses(config, "cpu", "float32")[1], rel=0.25)
