"""Two passes of one model side by side give what one pass gives."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, get_ident

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer

from loco_ray.config.model import ModelConfig
from loco_ray.model import layout
from loco_ray.model.encoding import Question
from loco_ray.model.fast.lanes import has_lanes, in_lanes
from loco_ray.model.loading import load_scorer
from loco_ray.model.prompts import BUILT_IN
from tests.jobs import trainer_for
from tests.tiny import SENTENCES, plain_p, save_model


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "t5"])
def test_overlapping_passes_score_as_plain_transformers(tmp_path, monkeypatch, architecture):
    monkeypatch.setattr("loco_ray.model.scorer._MIN_LANE_TOKENS", 1)
    folder = save_model(tmp_path, architecture)
    kind = AutoModelForSeq2SeqLM if architecture == "t5" else AutoModelForCausalLM
    model, tokenizer = kind.from_pretrained(folder).eval(), AutoTokenizer.from_pretrained(folder)
    scorer, both_inside, threads = load_scorer(ModelConfig(name=folder)), Barrier(2, timeout=30), set()

    def meet(*_):
        threads.add(get_ident())
        both_inside.wait()

    scorer.model.register_forward_pre_hook(meet)
    found = scorer.score(SENTENCES, BUILT_IN["true-false"]).p
    assert found == pytest.approx([plain_p(model, tokenizer, sentence) for sentence in SENTENCES], abs=1e-4)
    assert len(threads) == 2
    assert not any("forward" in vars(module) for module in scorer.model.modules())


def test_lanes_take_the_callers_gradient_mode_and_leave_its_threads_alone():
    with torch.no_grad():
        assert in_lanes(lambda _: (torch.get_num_threads(), torch.is_grad_enabled()), "ab") == [(1, False)] * 2
    with ThreadPoolExecutor(1) as newcomer:
        assert torch.get_num_threads() == newcomer.submit(torch.get_num_threads).result() == 2


def test_an_error_waits_for_the_other_lane():
    finished = []

    def work(divisor):
        time.sleep(divisor / 10)
        finished.append(1 / divisor)

    with pytest.raises(ZeroDivisionError):
        in_lanes(work, [0, 1])
    assert finished == [1]


def test_halves_weigh_a_shared_prefix_once():
    prompts = [(9, 1, 2, 3, 4, 5), (1, 2, 3, 7), (1, 2, 3, 5), (1, 2, 3, 6)]
    questions = [Question(prompt, ((0,), (1,))) for prompt in prompts]
    assert layout.halves(questions, True, 6) == ([2, 3, 1], [0])
    assert layout.halves(questions, False, 6) == ([2, 3], [1, 0])
    assert layout.halves(questions, True, 7) is None
    assert layout.halves([], True, 1) is None


def test_a_model_whose_rotary_embedding_adapts_has_one_lane(tiny_llama):
    model = load_scorer(ModelConfig(name=tiny_llama)).model
    assert has_lanes(model)
    model.config.rope_parameters |= {"rope_type": "dynamic", "factor": 2.0}
    assert not has_lanes(model)


def test_training_in_lanes_takes_the_same_steps_and_repeats_to_the_last_bit(project):
    def trained(*settings):
        trainer, _ = trainer_for(project, "resources.cpus=2", "train.packs_per_batch=3", "train.max_steps=3", *settings)
        records = [value for record in trainer.steps() for value in record.values()]
        return trainer.task.has_lanes, records

    (in_lanes, first), (_, again), (alone, plain) = trained(), trained(), trained("model.fast=false")
    assert (in_lanes, alone, trained("train.lora.dropout=0.1")[0]) == (True, False, False)
    assert not trained("model.dtype=bfloat16")[0]
    assert first == again == pytest.approx(plain, rel=2e-3)
