import csv
import json

import pytest
import torch

import loco_ray
from loco_ray.cli import main
from loco_ray.config.sections import ServeConfig
from loco_ray.errors import InputError
from loco_ray.model.adapters import spec_for
from loco_ray.model.askings import Asking
from loco_ray.model.engines import StatementEngine
from loco_ray.runtime.service import read_service_inputs
from loco_ray.training.packs.question_packs import lesson_of, lesson_packs
from tests.jobs import hosted_model, run_here, trainer_for
from tests.tiny import save_model

ANIMALS = ("penguin", "oak", "fish", "bird", "tree", "water")


def question_pack(askings, target, objectives):
    (pack,) = lesson_packs([lesson_of(askings, target, 0)], objectives)
    return pack


@pytest.fixture
def job(tmp_path, tiny_llama):
    rows = [
        f"{name},{wording.format(name)},wet;green;round,{'wet' if place % 2 else ''},{'train' if place < 4 else 'test'}"
        for place, name in enumerate(ANIMALS)
        for wording in ("What is a {}?", "A {} is ___.")
    ]
    (tmp_path / "q.csv").write_text("\n".join(["id,question,options,answer,split", *rows]))
    (tmp_path / "job.yaml").write_text(f"data: {{questions: q.csv}}\nmodel: {tiny_llama}\noutput_dir: {tmp_path}/run\n")
    return tmp_path / "job.yaml"


def test_a_job_teaches_pooled_answers_and_its_export_answers_as_it_does(job, tmp_path, capsys):
    results = run_here(job, "prompts.system=Be brief.", "gate.at_least={agreement: 0}")
    assert (results["packs"]["packs"], results["packs"]["pooled_answers"]) == (4, 2)
    assert results["gate"]["passed"]
    assert [results["stages"][stage]["askings"] for stage in ("base", "tuned")] == [8, 8]
    history = json.loads((tmp_path / "run" / "history.json").read_text())
    assert history[-1]["loss"] < history[0]["loss"]
    assert 'data-metric="all_agree"' in (tmp_path / "run" / "report.html").read_text()
    assert main(["compare", f"{tmp_path}/run:base", f"{tmp_path}/run:tuned"]) == 0
    assert "on 2 questions" in capsys.readouterr().out

    assert main(["export", str(tmp_path / "run"), "--out", str(tmp_path / "model")]) == 0
    answers = {each.id: each for each in loco_ray.load(tmp_path / "model").predict(questions=tmp_path / "q.csv")}
    for row in csv.DictReader((tmp_path / "run" / "predictions" / "tuned.csv").read_text().splitlines()):
        assert answers[row["id"]][1:] == (row["predicted"], pytest.approx(float(row["confidence"]), abs=1e-4))
    for folder in ("run", "model"):
        assert read_service_inputs(ServeConfig(run=str(tmp_path / folder))).spec.prompt.system == "Be brief."


def test_the_losses_are_those_of_the_answers_whatever_their_order(job, tiny_llama):
    askings = [Asking("What is a fish?", options=order) for order in (("wet", "dry", "red"), ("dry", "red", "wet"))]
    engine = StatementEngine(spec_for(str(tiny_llama), None, None))
    first, second = torch.tensor(engine.compute(engine.encode(askings))).log()
    second = second[[2, 0, 1]]
    target = torch.tensor([0.75, 0.25, 0])
    packs = [
        question_pack(askings, {"wet": 0.75, "dry": 0.25}, ["vanilla", "augmented", "cct", "agree"]),
        question_pack([Asking("Why?", options=tuple("wxyz"))], {"w": 1}, ["cct"]),  # It makes the table wider.
    ]
    sums = trainer_for(job, "train.self_training=false")[0].task.sums(packs, [])
    assert sums["vanilla"].item() == pytest.approx(float(-first @ target), abs=1e-4)
    assert sums["augmented"].item() == pytest.approx(float(-(first + second) @ target / 2), abs=1e-4)
    assert sums["agree"].item() == pytest.approx(float((first.exp() - second.exp()) @ (first - second) / 2), abs=1e-4)


def test_a_job_with_nothing_to_learn_from_is_refused(job, tmp_path):
    (tmp_path / "q.csv").write_text("question,options\nWhy?,a1;b1\nHow?,a1;b1\n")
    with pytest.raises(InputError, match="no training question has an answer"):
        run_here(job, "train.self_training=false")


def test_what_cannot_act_on_questions_is_ignored_with_a_warning(job, tmp_path, tiny_llama, caplog, capsys):
    results = run_here(
        job, "objectives=[joint, vanilla]", "data.unlisted=unknown", "train.max_steps=1", command="prepare"
    )
    assert results["packs"]["constraints"] == 4
    files = ["--questions", str(tmp_path / "q.csv"), "--out", str(tmp_path / "out.csv")]
    assert main(["predict", "--model", str(tiny_llama), *files, "--top-down"]) == 0
    said = caplog.text + capsys.readouterr().err
    for idle in ("the objective joint", "data.unlisted", "--top-down"):
        assert f"{idle} has no effect beside" in said
    with pytest.raises(InputError, match="questions need one of the objectives"):
        run_here(job, "objectives=joint")


def test_what_would_change_the_answers_to_questions_is_not_ignored(job, tmp_path, tiny_llama, capsys):
    with pytest.raises(InputError, match=r"validation_share goes only with data\.facts"):
        run_here(job, "data.validation_share=0.5")
    with pytest.raises(InputError, match="abstaining needs a calibrated confidence"):
        loco_ray.load(model=str(tiny_llama), abstain_below=0.9)
    files = ["--questions", str(tmp_path / "q.csv"), "--out", str(tmp_path / "out.csv")]
    assert main(["predict", "--model", str(tiny_llama), *files, "--abstain-below=0.9"]) == 2
    assert "abstaining needs" in capsys.readouterr().err and not (tmp_path / "out.csv").exists()


def test_a_models_own_dropout_adds_no_noise_to_the_askings(job, tmp_path):
    model = save_model(tmp_path / "t5", "t5")
    task = trainer_for(job, f"model.name={model}", "train.self_training=false")[0].task
    task.model.train()
    packs = [question_pack([Asking("A ___.", options=("fish", "bird"), in_blank=True)], {"fish": 1}, ["vanilla"])]
    assert task.sums(packs, [])["vanilla"].item() == task.sums(packs, [])["vanilla"].item()


def test_a_hosted_model_is_measured_beside_the_tuned_one(job, tmp_path):
    (tmp_path / "q.csv").write_text((tmp_path / "q.csv").read_text().replace("wet", "unknown"))
    with hosted_model() as setting:  # It says "unknown" to everything.
        results = run_here(job, setting, "train.max_steps=1")
    assert list(results["stages"]) == ["hosted", "base", "tuned"]
    assert [results["stages"]["hosted"][key]["value"] for key in ("accuracy", "all_agree")] == [1, 1]
