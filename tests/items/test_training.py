import json
import math
from itertools import product

import pytest
import torch
from safetensors.torch import load_file
from torch.nn.functional import cosine_similarity
from transformers import AutoModel, AutoModelForCausalLM, AutoTokenizer

from loco_ray import InputError
from loco_ray.config.loading import load_config
from loco_ray.config.model import ModelConfig
from loco_ray.model.hub import is_language_model
from loco_ray.model.loading import load_scorer
from loco_ray.model.prompts import BUILT_IN, after_context, document_context
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.verbalise import topics
from loco_ray.runs.job import plan_job
from loco_ray.training.checkpoints import load_checkpoint, save_checkpoint
from loco_ray.training.packs.packfile import PackTable
from tests import tiny
from tests.items.conftest import read_table, text_of, write_shop, write_table
from tests.jobs import run_here, trainer_for
from tests.training.test_loop import weights

NAMES = ["tool", "saw", "drill", "food", "sharp"]
WORLDS = [
    world
    for world in (dict(zip(NAMES, values, strict=True)) for values in product([False, True], repeat=5))
    if world["tool"] == world["saw"] + world["drill"] == 1 - world["food"] and world["sharp"] >= world["saw"]
]


def test_a_head_starts_from_what_tells_the_predicates_apart(tmp_path):
    write_shop(tmp_path, "any")
    assert topics(read_rules(tmp_path / "rules.yaml")) == {name: name for name in NAMES}


def test_a_heads_answers_are_cosines_of_plain_transformers_states(head_run):
    model, tokenizer = AutoModel.from_pretrained(head_run / "model"), AutoTokenizer.from_pretrained(head_run / "model")
    head = load_file(head_run / "model" / "predicates.safetensors")
    state = model(**tokenizer(text_of("saw", 30), return_tensors="pt")).last_hidden_state.mean(1)
    expected = (20 * cosine_similarity(state / state.norm() - head["centre"], head["vectors"]) + head["bias"]).sigmoid()
    found = [float(row["p"]) for row in read_table(head_run / "beliefs" / "tuned.csv") if row["subject"] == "1"]
    assert found == pytest.approx(expected.tolist(), abs=1e-4)


def test_a_head_learns_the_labels(head_run):
    results = json.loads((head_run / "results.json").read_text())
    assert results["stages"]["base"]["f1"] < 0.8
    assert results["stages"]["corrected"]["exact_match"] == 1
    assert results["baselines"]["always_yes"]["f1"] == pytest.approx(12 / 21)
    assert text_of("saw", 30) in (head_run / "violations.csv").read_text() + (head_run / "report.html").read_text()


@pytest.mark.parametrize("architecture", ["bert", "llama"])
@pytest.mark.parametrize(
    ("label", "allows", "weight"),
    [("drill", lambda w: w["drill"] and not w["sharp"], 1), ("tool", lambda w: w["tool"], 1), ("", bool, 0.15)],
)
def test_the_loss_is_that_of_the_worlds_that_a_label_allows(tmp_path, architecture, label, allows, weight):
    config = write_shop(tmp_path, tiny.save_model(tmp_path / "model", architecture))
    write_table(tmp_path / "items.csv", [("id", "text", "labels"), ("it", "saw drill", label)])
    trainer, _ = trainer_for(config, "model.readout=head")
    head, pack = trainer.task.model, trainer._packs[0]
    with torch.no_grad():
        head.bias += 6
    p = dict(zip(NAMES, head(head.encode(["saw drill"]))[0].double().sigmoid().tolist(), strict=True))
    mass = sum(math.prod(p[n] if world[n] else 1 - p[n] for n in NAMES) for world in WORLDS if allows(world))
    assert trainer.task.sums([pack], [])["joint"].item() == pytest.approx(-weight * math.log(mass), rel=1e-3)
    assert pack.optional == (label != "drill")


def test_asking_puts_the_text_ahead_and_never_the_id(ask_run, tiny_llama):
    model, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_llama), AutoTokenizer.from_pretrained(tiny_llama)
    row = read_table(ask_run / "beliefs" / "base.csv")[0]
    template = f"Text: {text_of('saw', 30)}\n{BUILT_IN['true-false'].template}"
    sentences = {"p": "The product is about a tool.", "p_negated": "The product is not about a tool."}
    for column, sentence in sentences.items():
        assert float(row[column]) == pytest.approx(tiny.plain_p(model, tokenizer, sentence, template), abs=1e-4)


def test_training_asks_as_evaluation_does(tmp_path, tiny_llama):
    config = write_shop(tmp_path, tiny_llama)
    write_table(tmp_path / "items.csv", [("id", "text", "labels"), ("it", "A {statement} saw", "saw")])
    trainer, _ = trainer_for(config, "objectives=xent", "train.label_weight=0")
    model, tokenizer = AutoModelForCausalLM.from_pretrained(tiny_llama), AutoTokenizer.from_pretrained(tiny_llama)
    said = {"about a tool": 0, "about a saw": 0, "about a drill": 1, "about food": 1, "sharp": 0}
    losses = []
    for words, side in said.items():
        prompt = "Text: A {statement} saw\n" + BUILT_IN["true-false"].template.format(
            statement=f"This text is {words}."
        )
        losses.append(-tiny.plain_scores(model, tokenizer, prompt, "{statement}").log_softmax(0)[side])
    assert next(trainer.steps())["loss"] == pytest.approx(sum(losses).item() / 5, abs=1e-4)


def test_a_long_text_is_computed_once_for_all_its_sentences(tmp_path, monkeypatch):
    monkeypatch.setitem(tiny._ARCHITECTURES["llama"], "max_position_embeddings", 4096)
    folder = tiny.save_model(tmp_path)
    scorer, padded = (load_scorer(ModelConfig(name=folder, fast=fast)) for fast in (True, False))
    monkeypatch.setattr("loco_ray.model.scorer.has_lanes", lambda model: True)
    context = document_context("Water is wet. " * 200)
    texts = [after_context(context, f"It is {n}.", BUILT_IN["true-false"]) for n in range(32)]
    questions = scorer.encoder.encode(*zip(*texts, strict=True))
    ideal = len({question.prompt[:end] for question in questions for end in range(1, len(question.prompt) + 1)})
    assert len(questions[0].prompt) > 900
    computed = []
    scorer.model.get_input_embeddings().register_forward_hook(lambda _, ids, __: computed.append(ids[0].numel()))
    assert scorer.score_questions(questions).p == pytest.approx(padded.score_questions(questions).p, abs=1e-4)
    assert sum(computed) == ideal


def test_a_text_that_is_too_long_is_cut_and_counted_or_refused(tmp_path, tiny_llama, capsys):
    config = write_shop(tmp_path, tiny_llama)
    write_table(tmp_path / "test.csv", [("text", "labels"), ("zzz " * 999, "saw"), ("short", "food")])
    with pytest.raises(InputError, match=r"1 of 43 texts pass \d+ tokens, such as '1'"):
        run_here(config, "texts.too_long=refuse", command="evaluate")
    note = run_here(config, command="evaluate")["long_texts"]
    assert (note["count"], note["policy"]) == (1, "cut")
    assert 400 < note["limit"] < 512
    assert "The model reads only their start" in capsys.readouterr().err


def test_the_best_weights_are_kept_across_a_restart(tmp_path, tiny_bert):
    config = write_shop(tmp_path, tiny_bert)
    rows = read_table(tmp_path / "items.csv")
    for row in rows:  # Validation contradicts training, so that its loss rises in the end.
        row["category"] = "food" if row["split"] == "validation" else row["category"]
    write_table(tmp_path / "items.csv", [rows[0], *(row.values() for row in rows)])
    settings = ["train.keep=best", "train.epochs=20", "train.learning_rate=0.003"]
    whole, vectors = trainer_for(config, *settings)[0], {}
    for record in whole.steps():
        vectors[record["step"]] = whole.task.model.vectors.detach().clone()
        if record["step"] == 18:
            save_checkpoint(tmp_path / "checkpoints", whole.state())
    best = min(whole.history, key=lambda record: record["validation_loss"])["step"]
    assert best < 18
    resumed = trainer_for(config, *settings)[0]
    resumed.restore(load_checkpoint(tmp_path / "checkpoints"))
    list(resumed.steps())
    assert resumed.go_back_to_best() == best
    assert torch.equal(resumed.task.model.vectors, vectors[best])


@pytest.mark.parametrize(
    ("labelled", "others", "epochs", "per_step"),
    [(2, 900, 90, 50), (300, 0, 7, 24), (300, 5000, 7, 72), (40_000, 0, 1, 24)],
)
def test_defaults_follow_the_number_of_items(tmp_path, tiny_bert, labelled, others, epochs, per_step):
    config = write_shop(tmp_path, tiny_bert)
    rows = [(f"text {n}", "food" if n < labelled else "") for n in range(labelled + others)]
    write_table(tmp_path / "items.csv", [("text", "labels"), *rows])
    job = plan_job(load_config(config, ["train.warmup=3"]), "run")
    train = job.config.train
    assert (job.config.model.readout, train.method, train.warmup) == ("head", "full", 3)
    assert (train.epochs, train.packs_per_step) == (epochs, per_step)
    assert list(job.rules.splits.test) == ["1", "2", "3"], "both files number their rows, and no item is lost"
    assert len(job.rules.splits.train) == labelled + others


def test_a_learning_rate_of_ones_own_tunes_every_layer_for_longer(tmp_path, tiny_bert):
    config = write_shop(tmp_path, tiny_bert)
    usual, own = (
        plan_job(load_config(config, keys), "run").config.train for keys in ([], ["train.learning_rate=1e-5"])
    )
    assert (usual.frozen_layers, own.frozen_layers) == (0.34, 0) and own.epochs > usual.epochs


def test_frozen_layers_stay_as_they_were_and_the_others_learn(tmp_path, tiny_bert):
    trainer = trainer_for(write_shop(tmp_path, tiny_bert), "train.frozen_layers=0.5", "train.max_steps=2")[0]
    encoder = trainer.task.model.backbone
    before = {name: value.clone() for name, value in encoder.named_parameters() if "pooler" not in name}
    list(trainer.steps())
    changed = {name for name, value in before.items() if not torch.equal(value, encoder.get_parameter(name))}
    assert changed and all(name.startswith("encoder.layer.1.") for name in changed)


def test_facts_with_no_negative_get_a_warning(project, capsys):
    project.with_name("facts.csv").write_text("subject,predicate,value\nowl,bird,true\ncod,fish,true\n")
    plan_job(load_config(project), "run")
    assert "always says yes gets an F1 of 1" in capsys.readouterr().err


def test_rewrites_are_taught_and_asked_beside_their_text(tmp_path, tiny_llama):
    job = write_shop(tmp_path, tiny_llama)
    results = run_here(job, "objectives=[agree]", "train.max_steps=1", "evaluation={base: false, held_out: 0}")
    table = PackTable.read([tmp_path / "run" / "packs" / "train-rewrites.parquet"])
    packs = [table[number] for number in range(len(table))]
    trained_on = [row["description"] for row in read_table(tmp_path / "items.csv") if row["split"] == "train"]
    assert sorted(pack.document for pack in packs) == sorted(trained_on)
    assert all("this text" in sentence.lower() for pack in packs for sentence in pack.texts)
    assert results["stages"]["tuned"]["equiv"]["applicable"] == 3 * 4


@pytest.mark.parametrize(("method", "folder", "other"), [("full", "model", "lora"), ("lora", "adapter", "full")])
def test_training_starts_from_another_runs_head(tmp_path, tiny_bert, method, folder, other):
    job, settings = write_shop(tmp_path, tiny_bert), ["train.self_training=false", f"train.method={method}"]
    first, save = trainer_for(job, *settings, "train.max_steps=3", "train.learning_rate=0.01")
    list(first.steps())
    save(tmp_path / folder)
    start = f"train.start_from={tmp_path / folder}"
    second, _ = trainer_for(job, *settings, start, "seed=1")
    torch.testing.assert_close(weights(second), weights(first), atol=0, rtol=0)
    with pytest.raises(InputError, match=f"was tuned with train.method={method}"):
        trainer_for(job, start, f"train.method={other}")


def test_training_does_not_start_from_a_whole_model_of_another_kind(tmp_path, tiny_bert, tiny_llama):
    with pytest.raises(InputError, match="was not tuned from"):
        trainer_for(write_shop(tmp_path, tiny_bert), f"train.start_from={tiny_llama}")


def test_settings_that_cannot_act_on_a_head_leave_its_packs_as_they_are(tmp_path, tiny_bert, capsys):
    config = write_shop(tmp_path, tiny_bert)
    idle = ["objectives=[joint, neg, agree]", "evaluation.rules_in_prompt=2", "prompts.also_evaluate=[chat]"]
    for name, settings in (("plain", []), ("idle", [*idle, "prompts.system=Be brief."])):
        run_here(config, *settings, f"output_dir={tmp_path / name}", command="prepare")
    plain, other = ((tmp_path / name / "packs" / "train-00000.parquet").read_bytes() for name in ("plain", "idle"))
    assert plain == other
    assert capsys.readouterr().err.count("has no effect beside a model that is not asked") == 5
    for command in ("run", "evaluate"):
        with pytest.raises(InputError, match="the objective neg cannot act beside a model that is not asked"):
            run_here(config, "objectives=neg", command=command)


@pytest.mark.parametrize(
    ("family", "saved_as", "writes"),
    [("llama", "LlamaModel", True), ("bert", "BertModel", False), ("mpnet", "MPNetForMaskedLM", False)],
)
def test_a_language_model_is_known_whatever_class_saved_it(tmp_path, family, saved_as, writes):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": family, "architectures": [saved_as]}))
    assert is_language_model(ModelConfig(name=str(tmp_path))) == writes


def test_a_coarse_label_weighs_little_beside_full_ones(tmp_path, tiny_bert):
    trainer, _ = trainer_for(write_shop(tmp_path, tiny_bert), "packing.unlabelled_weight=0.25")
    packs = [trainer._packs[number] for number in range(len(trainer._packs))]
    weights = {(pack.optional, group.weights.min()) for pack in packs for group in pack.groups}
    assert weights == {(False, 1), (True, 0.25)}
