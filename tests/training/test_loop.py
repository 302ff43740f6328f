import shutil

import numpy as np
import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

from loco_ray.config.loading import load_config
from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import TrainConfig
from loco_ray.errors import InputError
from loco_ray.model.adapters import spec_for
from loco_ray.model.classifier import new_classifier
from loco_ray.model.loading import load_scorer
from loco_ray.model.prompts import BUILT_IN
from loco_ray.runs.job import plan_job
from loco_ray.training.checkpoints import load_checkpoint, save_checkpoint
from loco_ray.training.schedule import Schedule
from tests.jobs import run_here, trainer_for
from tests.tiny import plain_p, plain_scores, save_model


def weights(trainer):
    return torch.cat([p.detach().flatten() for p in trainer.task.model.parameters() if p.requires_grad])


def test_first_loss_is_the_cross_entropy_that_plain_transformers_gives(project, tiny_llama):
    trainer, _ = trainer_for(project, "objectives={xent: 2}", "train.packs_per_step=100", "train.label_weight=0")
    model, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_llama), AutoTokenizer.from_pretrained(tiny_llama)
    true = ["Pingu is a penguin.", "A wren is a bird.", "A carp is a fish."]
    labelled = [(text, 0) for text in true] + [("A carp can fly.", 1), ("A stone is a fish.", 1)]
    expected = np.mean([-plain_scores(model, tokenizer, text).log_softmax(0)[side] for text, side in labelled])
    first = next(trainer.steps())
    assert (first["loss_xent"], first["loss"]) == pytest.approx((expected, 2 * expected), abs=1e-4)


def test_accumulation_gives_one_large_batchs_update(project):
    settings = ["objectives={super: 1, xent: 0.5}", "prompts.train=[true-false, yes-no]", "train.max_steps=3"]
    trainers = [trainer_for(project, *settings, f"train.packs_per_batch={size}")[0] for size in (1, 3)]
    before = weights(trainers[0])
    first, second = (list(trainer.steps()) for trainer in trainers)
    assert [r["gradient_norm"] for r in first] == pytest.approx([r["gradient_norm"] for r in second], rel=1e-3)
    assert (weights(trainers[0]) - weights(trainers[1])).norm() < 0.01 * (weights(trainers[0]) - before).norm()


def test_a_run_resumed_mid_epoch_ends_with_the_same_weights(project, tmp_path):
    settings = ["train.lora.dropout=0.2", "train.packs_per_step=1", "prompts.train=[true-false, yes-no]"]
    whole, _ = trainer_for(project, *settings)
    for record in whole.steps():
        if record["step"] == 3:
            save_checkpoint(tmp_path / "checkpoints", whole.state())
    assert 3 % whole.schedule.steps_per_epoch
    resumed, _ = trainer_for(project, *settings)
    resumed.restore(load_checkpoint(tmp_path / "checkpoints"))
    assert next(record["step"] for record in list(resumed.steps())) == 4
    assert torch.equal(weights(resumed), weights(whole))
    assert resumed.history == whole.history
    assert "validation_loss" in whole.history[-1]


@pytest.mark.parametrize(("architecture", "method"), [("llama", "lora"), ("llama", "full"), ("bart", "lora")])
def test_training_teaches_what_the_rules_imply(project, tmp_path, architecture, method):
    folder = save_model(tmp_path / "base", architecture)
    trainer, save = trainer_for(
        project,
        f"model.name={folder}",
        f"train.method={method}",
        "train.epochs=120",
        "train.packs_per_step=20",
        "train.packs_per_batch=20",
        "train.learning_rate=0.005",  # At twice this, BART is so unstable that rounding decides.
        "data.validation_subjects=0",
    )
    list(trainer.steps())
    save(tmp_path / "tuned")
    spec = (
        spec_for(folder, tmp_path / "tuned", None)
        if method == "lora"
        else spec_for(str(tmp_path / "tuned"), None, None)
    )
    implied = ["Pingu is a bird.", "Pingu cannot fly.", "Pingu is not a bird.", "Pingu can fly."]
    p = load_scorer(spec.model, spec.adapter).score(implied, spec.prompt).p
    assert [value > 0.5 for value in p] == [True, True, False, False]


def test_the_adapter_is_a_standard_one_and_remembers_its_prompt(project, tmp_path, tiny_llama):
    trainer, save = trainer_for(project, "prompts.train=yes-no")
    list(trainer.steps())
    save(tmp_path / "adapter")
    spec = spec_for(tiny_llama, tmp_path / "adapter", None)
    assert spec.prompt == BUILT_IN["yes-no"]
    base, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_llama), AutoTokenizer.from_pretrained(tiny_llama)
    ask = ("Pingu is a bird.", spec.prompt.template, (" yes", " no"))
    before = plain_p(base, tokenizer, *ask)
    after = plain_p(PeftModel.from_pretrained(base, tmp_path / "adapter"), tokenizer, *ask)
    assert after != pytest.approx(before, abs=1e-3)
    assert load_scorer(spec.model, spec.adapter).score(ask[:1], spec.prompt).p == pytest.approx([after], abs=1e-4)


def test_nf4_trains_on_the_tree_and_reloads(project, tmp_path, tiny_llama):
    pytest.importorskip("bitsandbytes")
    trainer, save = trainer_for(
        project,
        "model.quantization=nf4",
        "train.gradient_checkpointing=true",
        "train.epochs=10",
        "train.packs_per_step=20",
        "train.packs_per_batch=20",
    )
    history = list(trainer.steps())
    assert history[-1]["loss"] < history[0]["loss"]
    save(tmp_path / "adapter")
    spec = spec_for(tiny_llama, tmp_path / "adapter", None)
    scorer = load_scorer(spec.model, spec.adapter)
    assert scorer.uses_tree
    assert any(type(module).__name__ == "Linear4bit" for module in scorer.model.modules())
    expected = plain_p(trainer.task.model.eval(), scorer.tokenizer, "Pingu is a bird.")
    assert scorer.score(["Pingu is a bird."], spec.prompt).p == pytest.approx([expected], abs=0.02)


def test_part_of_an_epoch_is_rounded_up_to_a_step():
    assert Schedule(np.zeros(10, bool), TrainConfig(epochs=2.5, packs_per_step=2), 0, 0).steps == 13


def test_an_epoch_takes_every_required_pack_and_a_fresh_sample_of_the_rest():
    schedule = Schedule(np.arange(110) >= 10, TrainConfig(epochs=2, packs_per_step=4), residual_budget=0.5, seed=0)
    epochs = [sorted(n for step in range(start, start + 4) for n in schedule.packs(step)) for start in (0, 4)]
    assert schedule.steps == 8
    assert all(epoch[:10] == list(range(10)) and len(set(epoch)) == 15 for epoch in epochs)
    assert epochs[0] != epochs[1]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ("linear", [0.5, 1, 1, 0.75, 0.5, 0.25]),
        ("constant", [0.5, 1, 1, 1, 1, 1]),
        ("cosine", [0.5, 1, 1, 0.8536, 0.5, 0.1464]),
    ],
)
def test_learning_rates(shape, expected):
    config = TrainConfig(epochs=1, packs_per_step=1, learning_rate=1, warmup=2, schedule=shape)
    schedule = Schedule(np.zeros(6, bool), config, 0, 0)
    assert [schedule.learning_rate(step) for step in range(6)] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("method", ["lora", "full"])
def test_another_runs_weights_are_evaluated_as_they_were_tuned(project, tmp_path, method):
    _, save = trainer_for(project, "prompts.train=yes-no", "model.probability=raw", f"train.method={method}")
    save(tmp_path / "tuned")
    project.write_text(project.read_text().replace("prompts: {train: true-false}\n", ""))
    chosen = f"evaluation.adapter={tmp_path / 'tuned'}"
    spec = plan_job(load_config(project, [chosen]), "evaluate").spec("tuned")
    assert (spec.prompt, spec.model.probability) == (BUILT_IN["yes-no"], "raw")
    assert str(spec.adapter or spec.model.name) == str(tmp_path / "tuned")
    assert (
        plan_job(load_config(project, [chosen, "prompts.evaluate=macaw"]), "evaluate").spec("tuned").prompt
        == BUILT_IN["macaw"]
    )


def test_weights_that_do_not_fit_are_refused(project, tmp_path, tiny_llama, tiny_bert):
    new_classifier(ModelConfig(name=tiny_llama), TrainConfig(), 0, torch.device("cpu")).save(tmp_path / "other")
    with pytest.raises(InputError, match="does not fit"):
        load_scorer(ModelConfig(name=tiny_llama), tmp_path / "other")
    with pytest.raises(InputError, match="not a language model"):
        load_scorer(ModelConfig(name=tiny_bert))


def test_the_label_loss_is_what_the_two_labels_lack(project, tiny_llama):
    trainer, _ = trainer_for(project, "objectives=xent", "train.packs_per_step=100", "train.label_weight=0.5")
    model, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_llama), AutoTokenizer.from_pretrained(tiny_llama)
    texts = ["Pingu is a penguin.", "A wren is a bird.", "A carp is a fish.", "A carp can fly.", "A stone is a fish."]
    expected = np.mean([-plain_scores(model, tokenizer, text).logsumexp(0) for text in texts])
    first = next(trainer.steps())
    assert (first["loss_labels"], first["loss"]) == pytest.approx(
        (expected, first["loss_xent"] + expected / 2), abs=1e-4
    )


def test_a_heavier_anchor_drifts_less(project):
    def drift(weight):
        anchor = f"train.anchor={{text: rules.yaml, weight: {weight}, tokens: 500}}"
        return list(trainer_for(project, anchor, "train.epochs=4")[0].steps())[-1]["loss_anchor"]

    assert drift(30) < drift(1e-6) / 3


def test_training_starts_from_another_runs_adapter_of_the_same_shape(project, tmp_path):
    first, save = trainer_for(project)
    list(first.steps())
    save(tmp_path / "adapter")
    start = f"train.start_from={tmp_path}/adapter"
    assert torch.equal(weights(trainer_for(project, start, "seed=1")[0]), weights(first))
    for other in ("train.lora.rank=4", "train.lora.alpha=8", "train.lora.targets=[q_proj]"):
        with pytest.raises(InputError, match=r"other targets|not a plain LoRA adapter of rank"):
            trainer_for(project, start, other)
    run_here(project, start, command="train")
    shutil.rmtree(tmp_path / "adapter")
    assert run_here(project, start, command="evaluate")["finished"]


def test_a_checkpoint_with_adapters_on_a_vision_tower_is_continued(project, tmp_path, monkeypatch):
    model = f"model.name={save_model(tmp_path / 'seeing', 'gemma3')}"
    with monkeypatch.context() as as_first_released:
        as_first_released.setattr("loco_ray.model.loading.unadaptable_layers", lambda model: [])
        old, _ = trainer_for(project, model)
    steps = old.steps()
    next(steps), next(steps)
    save_checkpoint(tmp_path / "checkpoints", old.state())
    new, _ = trainer_for(project, model)
    new.restore(load_checkpoint(tmp_path / "checkpoints"))
    assert len(weights(new)) < len(weights(old))
    assert [record["loss"] for record in new.steps()] == pytest.approx([record["loss"] for record in steps], rel=1e-3)
