"""A model that was tuned on problems gives its job's answers from every door."""

import csv
import json

import pytest

import loco_ray
from loco_ray.cli import main
from loco_ray.errors import InputError
from tests.jobs import run_here
from tests.questions.serving import poster


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines(keepends=True)))


def tuned_on_problems(folder, model, objective):
    settings = {"problems": {"generate": 16, "test_size": 4}, "model": str(model), "objectives": objective}
    (folder / "job.yaml").write_text(json.dumps(settings | {"train": {"max_steps": 2}}))
    run_here(folder / "job.yaml", f"output_dir={folder}/run")
    assert main(["export", str(folder / "run"), "--out", str(folder / "export")]) == 0
    return folder


@pytest.fixture(scope="module")
def head(tmp_path_factory, tiny_bert):
    return tuned_on_problems(tmp_path_factory.mktemp("head"), tiny_bert, "cct")


@pytest.fixture(scope="module")
def no_head(tmp_path_factory, tiny_llama):
    return tuned_on_problems(tmp_path_factory.mktemp("no-head"), tiny_llama, "answers")


@pytest.mark.parametrize("kind", ["head", "no_head"])
def test_every_door_gives_the_jobs_answers(request, kind, tmp_path):
    folder = request.getfixturevalue(kind)
    tested = rows(folder / "run" / "predictions" / "tuned.csv")
    problems = [{key: row[key] for key in ("premises", "question")} for row in tested]
    (tmp_path / "new.jsonl").write_text("\n".join(map(json.dumps, problems)))
    files = ["--questions", str(tmp_path / "new.jsonl"), "--out", str(tmp_path / "out.csv")]
    assert main(["predict", "--run", str(folder / "run"), *files]) == 0
    written = rows(tmp_path / "out.csv")
    assert [row["predicted"] for row in written] == [row["prediction"] for row in tested]
    confidences = pytest.approx([float(row["confidence"]) for row in written], abs=1e-4)

    # As a user's own table has them: with a context, and other words for the options, in another order.
    words = {"unknown": "Uncertain", "false": "False", "true": "True"}
    asked = [{"context": p["premises"], "question": p["question"], "options": list(words.values())} for p in problems]
    served = poster(model=str(folder / "export"))(questions=asked).json()["predictions"]
    loaded = [each._asdict() for name in ("run", "export") for each in loco_ray.load(folder / name).predict(asked)]
    for found in (served, loaded[: len(asked)], loaded[len(asked) :]):
        assert [each["predicted"] for each in found] == [words[row["prediction"]] for row in tested]
        assert [each["confidence"] for each in found] == confidences


def test_an_exported_head_is_evaluated_as_its_run_was(head, tmp_path):
    settings = f"output_dir={tmp_path}/again", f"evaluation.adapter={head}/export"
    expected = json.loads((head / "run" / "results.json").read_text())["stages"]["tuned"]
    assert run_here(head / "job.yaml", *settings, command="evaluate")["stages"]["tuned"] == expected
    assert len(loco_ray.load(tmp_path / "again").predict([{"premises": "A is red.", "question": "A is big."}])) == 1


def test_an_audit_compares_a_problem_with_its_rewrite(head):
    problem = {"premises": "Anna is taller than Ben.", "question": "Ben is taller than Anna.", "label": "false"}
    metrics = loco_ray.audit(questions=[problem], model=head / "run").metrics
    assert (metrics["askings"], metrics["agreement_by"]["wording"]["total"]) == (2, 1)


@pytest.mark.parametrize(
    ("question", "cause"),
    [
        ({"question": "Why?", "context": "A is red."}, "question 1 has no options"),
        ({"question": "What is an oak?", "options": ["wet", "green"]}, "question 1 has no premises"),
        ({"question": "A is red.", "premises": "A is big. " * 2000}, "tokens, and the model reads"),
    ],
)
def test_a_head_says_why_it_cannot_answer(head, question, cause):
    with pytest.raises(InputError, match=cause):
        loco_ray.load(head / "run").predict([question])


def test_with_no_head_other_questions_are_asked_as_of_any_language_model(no_head):
    question = {"question": "What is an oak?", "options": ["wet", "green"]}
    assert loco_ray.audit(questions=[question], model=no_head / "run").metrics["agreement_by"]["order"]["total"] == 1
