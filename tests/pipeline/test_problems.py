"""Jobs on reasoning problems, with a tiny model of random weights."""

import json
from functools import partial

import pytest

from loco_ray.errors import InputError
from loco_ray.evaluation.comparison.tallies import story_tallies
from tests.jobs import run_here

UNLABELLED = {"premises": ["Anna is taller than Ben."], "question": "Ben is taller than Clara."}


@pytest.fixture
def problem_job(tmp_path, tiny_bert):
    (tmp_path / "unlabelled.jsonl").write_text(json.dumps(UNLABELLED))
    settings = {"output_dir": str(tmp_path / "run"), "model": tiny_bert, "train": {"epochs": 1}}
    (tmp_path / "problems.yaml").write_text(json.dumps(settings | {"problems": {"generate": 15}}))
    return partial(run_here, tmp_path / "problems.yaml")


def test_lone_sentences_are_tested_as_they_are_trained_and_can_be_compared(problem_job, tmp_path):
    sample = ["problems.form=sentence", "problems.train_pairs=8", "problems.test_pairs=6"]
    results = problem_job("objectives={vanilla: 1, agree: 2}", "problems.train=unlabelled.jsonl", *sample)
    measured = results["stages"]["tuned"]["problems"]["test"]
    table = tmp_path / "run" / "predictions" / "tuned.csv"
    assert table.read_text().count(",lone_sentence,,") == measured["contradiction_rate"]["total"] == 6
    for key, by_story in story_tallies(table)["test"].metrics.items():
        assert by_story.sum(0).tolist() == [measured[key]["count"], measured[key]["total"]]


def test_problems_with_no_label_need_an_objective_that_can_use_them(problem_job):
    with pytest.raises(InputError, match="The objective agree learns from problems that have no label"):
        problem_job("problems.train=unlabelled.jsonl")
    with pytest.raises(InputError, match="vanilla needs labels"):
        problem_job(
            "objectives=[vanilla, agree]",
            "problems={train: unlabelled.jsonl, generate: 0, test_share: 0}",
            command="train",
        )
