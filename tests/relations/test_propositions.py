"""A plain proposition has one value for all subjects, wherever it is met."""

import asyncio

import yaml

import loco_ray
from loco_ray.api.tables import as_rule_base
from loco_ray.config.sections import ServeConfig
from loco_ray.evaluation.beliefs import read_beliefs
from loco_ray.pipeline.predictor import Predictor
from loco_ray.pipeline.runfolder import RunFolder
from loco_ray.serving.answers import Answerer
from tests.endpoint import completion, endpoint, prompt_of
from tests.jobs import run_here
from tests.serving.test_routes import NO_RULES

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


def test_the_service_gives_all_subjects_one_value():
    sure = {"It is winter.": 0.6, "A bear is asleep.": 0.99, "A wren is nesting.": 0.99}

    async def replica(asks, alone):
        return [(0.5 if " not " in ask.statement else sure.get(ask.statement, 0.1), 1.0) for ask in asks]

    async def ask():
        answerer = Answerer(replica, Predictor(NO_RULES.spec, as_rule_base(SEASONS)), ServeConfig(model="any"))
        answers = [await answerer.answer(subject, None) for subject in ("bear", "wren")]
        return answers, await answerer.predict([("bear", ""), ("wren", "")], 0)

    answers, predictions = asyncio.run(ask())
    expected = [["winter", "asleep"], ["winter"]]
    assert [[belief.predicate for belief in own if belief.answer] for own in answers] == expected
    assert [prediction.labels for prediction in predictions] == expected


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
