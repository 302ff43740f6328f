"""The HTTP service on real Ray Serve, on loopback."""

import time
from pathlib import Path

import httpx
import pytest
import yaml
from ray import serve
from ray.serve.schema import ServeDeploySchema

import loco_ray
from benchmarks.load import free_port, run_load
from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import ServeConfig
from loco_ray.logic.formula import holds
from loco_ray.model.loading import load_scorer
from loco_ray.model.prompts import BUILT_IN
from loco_ray.rules.formats.rules import read_rules
from loco_ray.runtime.hosting import hosted

ROOT = Path(__file__).parents[2]
RULES = ROOT / "loco_ray" / "demo" / "rules.yaml"


@pytest.fixture(scope="module")
def url(cluster, tiny_llama):
    config = ServeConfig(model=tiny_llama, rules=str(RULES), cpus=1, gpu=False, max_replicas=2, upscale_seconds=0)
    with hosted(config, "127.0.0.1", free_port()) as address:
        yield address


def test_health_and_openapi(url):
    assert httpx.get(f"{url}/health").json() == {"status": "ok"}
    assert set(httpx.get(f"{url}/openapi.json").json()["paths"]) == {"/health", "/score", "/answer", "/predict"}


def test_separate_answers_about_a_subject_agree_and_obey_the_rules(url):
    def ask(**body):
        return httpx.post(f"{url}/answer", json={"subject": "okapi", **body}, timeout=60)

    rule_base = read_rules(RULES)
    separate = [ask(predicates=[name]).json()["answers"][0] for name in rule_base.predicates]
    assert separate == ask().json()["answers"]
    assert all(
        holds(rule.formula, {a["predicate"]: a["answer"] for a in separate})
        for rule in rule_base.rules
        if not rule.weight
    )
    changed = [answer for answer in separate if answer["answer"] != (answer["p"] > 0.5)]
    assert changed
    assert all(answer["reason"] for answer in changed)
    assert "Did you mean 'bird'?" in ask(predicates=["brid"]).json()["detail"]


def test_questions_get_the_answers_that_python_gives(url, tiny_llama):
    colours = ["wet", "green", "round"]
    questions = [
        {"id": "oak", "question": "What is an oak?", "options": colours},
        {"id": "fish", "question": "A fish is ___.", "options": colours, "context": "A fish is bigger than a bird."},
        {"id": "oak", "question": "An oak is what?", "options": colours[::-1]},
    ]
    expected = loco_ray.load(model=tiny_llama).predict(questions)
    reply = httpx.post(f"{url}/predict", json={"questions": questions}, timeout=120)
    assert reply.json()["predictions"] == [pytest.approx(each._asdict(), abs=1e-4) for each in expected]
    too_long = httpx.post(f"{url}/predict", json={"questions": ["oak " * 1000]}, timeout=60)
    assert (too_long.status_code, "tokens" in too_long.json()["detail"]) == (422, True), too_long.text


def test_under_load_good_requests_get_their_score_and_bad_ones_a_4xx(url, tiny_llama):
    statements = [f"A penguin has {number} feathers." for number in range(320)]
    expected = load_scorer(ModelConfig(name=tiny_llama)).score(statements, BUILT_IN["true-false"]).p
    outcome = run_load(url, statements, clients=32, malformed_every=10)
    assert outcome.p == pytest.approx(expected, abs=1e-4)
    assert len(outcome.refusals) >= 32
    assert all(400 <= status < 500 for status in outcome.refusals)


def test_replicas_are_added_under_load(url):
    def replicas():
        (application,) = serve.status().applications.values()
        return sum(application.deployments["ModelReplica"].replica_states.values())

    deadline = time.monotonic() + 90
    while replicas() < 2 and time.monotonic() < deadline:
        run_load(url, [f"{number} " + "A penguin is a bird. " * 60 for number in range(256)], clients=64)
    assert replicas() == 2


def test_the_shipped_serve_config_is_valid():
    (application,) = ServeDeploySchema(**yaml.safe_load((ROOT / "cluster" / "serve.yaml").read_text())).applications
    assert ServeConfig(**application.args).max_replicas > 1
