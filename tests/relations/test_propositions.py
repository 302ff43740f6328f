"""A plain proposition has one value for all subjects, wherever it is met."""

import pytest
import yaml

import loco_ray
from loco_ray.data.belief_files import read_beliefs
from loco_ray.inference import solver
from loco_ray.runs.runfolder import RunFolder
from tests.endpoint import completion, endpoint, prompt_of
from tests.jobs import run_here

SEASONS = {
    "predicates": {"winter": "It is winter.", "asleep": "{x} is asleep.", "nesting": "{x} is nesting."},
    "rules": ["asleep -> winter", "nesting -> ~winter"],
}


def test_two_subjects_that_need_opposite_values_are_a_conflict():
    facts = [{"subject": "bear", "asleep": True}, {"subject": "vole", "asleep": True}]
    assert not loco_ray.check(SEASONS, facts).conflicts
    (conflict,) = loco_ray.check(SEASONS, [facts[0], {"subject": "wren", "nesting": True}]).conflicts
    assert sorted(conflict.subjects) == ["bear", "wren"]
    assert sorted(rule.name for rule in conflict.rules) == SEASONS["rules"]


def test_a_third_subjects_own_value_leaves_the_others_tied():
    facts = [
        {"subject": "bear", "asleep": True},
        {"subject": "wren", "nesting": True},
        {"subject": "owl", "winter": True},
    ]
    (conflict,) = loco_ray.check(SEASONS, facts).conflicts
    assert sorted(conflict.subjects) == ["bear", "wren"]
    beliefs = [
        {"subject": "bear", "asleep": 0.9},
        {"subject": "wren", "nesting": 0.8},
        {"subject": "owl", "winter": 0.9},
    ]
    assert [belief.answer for belief in loco_ray.correct(beliefs, SEASONS)] == [True, False, True]
    assert loco_ray.metrics(beliefs, SEASONS)["subjects_consistent"]["violated"] == 2


def test_many_shared_propositions_are_solved_as_one_case(monkeypatch):
    beliefs = [{"subject": "bear", "asleep": 0.9}, {"subject": "wren", "nesting": 0.8}, {"subject": "", "winter": 0.4}]
    one_by_one = loco_ray.correct(beliefs, SEASONS)
    monkeypatch.setattr(solver, "_MOST_SHARED", 0)
    together = loco_ray.correct(beliefs, SEASONS)
    assert [(b.answer, b.reason) for b in together] == [(b.answer, b.reason) for b in one_by_one]
    assert [b.posterior for b in together] == pytest.approx([b.posterior for b in one_by_one])


def test_an_audits_table_is_corrected_with_one_value():
    def reply(request):
        prompt = prompt_of(request)
        is_true = any(words in prompt for words in ("bear is asleep", "wren is nesting", "is winter"))
        return completion(str(is_true).lower())

    with endpoint() as server:
        server.answer = reply
        found = loco_ray.audit(SEASONS, ["bear", "wren"], "judge", url=server.url)
    assert [each["subject"] for each in found.contradictions if each["kind"] == "hard rule"] == ["wren"]
    accepted = {(b.subject, b.predicate) for b in loco_ray.correct(found.beliefs, SEASONS) if b.answer}
    assert accepted == {("", "winter"), ("bear", "asleep")}


def test_a_job_asks_once_for_all_subjects(here, tiny_llama):
    (here / "rules.yaml").write_text(yaml.safe_dump(SEASONS))
    (here / "facts.csv").write_text("subject,asleep\nbear,yes\nwren,no\nvole,yes\n")
    config = {
        "data": {"rules": "rules.yaml", "facts": "facts.csv", "test_subjects": ["bear", "wren"]},
        "model": tiny_llama,
        "prompts": {"train": "true-false"},
        "train": {"max_steps": 1},
        "evaluation": {"held_out": 0, "base": False},
    }
    (here / "job.yaml").write_text(yaml.safe_dump(config))
    results = run_here(here / "job.yaml", f"output_dir={here / 'run'}")
    assert results["stages"]["corrected"]["rules"] == {"value": 1, "violated": 0, "applicable": 4}
    corrected = read_beliefs(RunFolder(here / "run").beliefs("corrected"))
    assert [belief.subject for belief in corrected if belief.predicate == "winter"] == [""]
