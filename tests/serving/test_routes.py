"""The HTTP interface's guards, with no Ray."""

import asyncio
import threading

import httpx
import pytest

from loco_ray.cli import main
from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import ServeConfig
from loco_ray.errors import InputError
from loco_ray.inference.exact import ExactCorrector
from loco_ray.inference.model import Model
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.engines import StatementEngine, answer_together
from loco_ray.model.prompts import BUILT_IN
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.rulebase import RuleBase
from loco_ray.runtime.service import build
from loco_ray.serving.answers import Answerer
from loco_ray.serving.routes import build_api

NO_RULES = Model(ScorerSpec(ModelConfig(name="any"), None, BUILT_IN["true-false"]), RuleBase("", {}, []))
GOOD = {"json": {"statements": ["Water is wet."]}}


def post(*requests, token=None, path="/score", **limits):
    """All at once, to a model that takes a moment."""

    async def ask(statements, alone):
        await asyncio.sleep(0.05)
        return [(0.25, 1.0)] * len(statements)

    async def send():
        config = ServeConfig(model="any", **limits)
        api = build_api(Answerer(ask, NO_RULES, config), config, token)
        async with httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://localhost") as client:
            return await asyncio.gather(*(client.post(path, **request) for request in requests))

    return asyncio.run(send())


async def chunks():
    for _ in range(10):
        yield b" " * 50


@pytest.mark.parametrize(
    ("sent", "status", "cause"),
    [
        ({"content": b" " * 500}, 413, "400 bytes"),
        ({"content": chunks()}, 413, "400 bytes"),
        ({"json": {"statements": ["x" * 101]}}, 422, "at most 100 characters"),
        ({"json": {"statements": ["x"] * 4}}, 422, "at most 3 items"),
        ({"json": {"statements": [" "]}}, 422, "statements.0"),
        ({"json": {"statement": "x"}}, 422, "statements"),
        ({"content": b"{", "headers": {"content-type": "application/json"}}, 422, "JSON"),
        (
            {"content": b'{"statements": ["\\ud800"]}', "headers": {"content-type": "application/json"}},
            422,
            "statements.0",
        ),
    ],
)
def test_limits_give_a_status_and_a_cause(sent, status, cause):
    (reply,) = post(sent, max_body_bytes=400, max_characters=100, max_statements=3)
    assert reply.status_code == status
    assert cause in reply.json()["detail"]


def test_a_full_queue_refuses_the_rest():
    replies = post(*[GOOD] * 5, max_queue=2)
    assert [reply.status_code for reply in replies] == [200, 200, 503, 503, 503]
    assert "queue is full" in replies[-1].json()["detail"]


def test_a_token_is_required_once_set():
    headers = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer secret"}]
    assert [r.status_code for r in post(*(GOOD | {"headers": h} for h in headers), token="secret")] == [401, 401, 200]


def test_text_is_read_as_a_tables_cell_is():
    (reply,) = post({"json": {"statements": ["A cafe\u0301\xa0is open."]}})
    assert reply.json()["scores"][0]["text"] == "A caf\xe9 is open."


def test_answers_need_a_rule_base():
    (reply,) = post({"json": {"subject": "owl"}}, path="/answer")
    assert reply.status_code == 422
    assert "without a rule base" in reply.json()["detail"]


def test_health_says_when_no_replica_can_answer():
    async def status(fault):
        config = ServeConfig(model="any")
        api = build_api(Answerer(None, NO_RULES, config, lambda: fault), config, "secret")
        async with httpx.AsyncClient(transport=httpx.ASGITransport(api), base_url="http://localhost") as client:
            reply = await client.get("/health")
        return reply.status_code, reply.json()

    assert asyncio.run(status(None)) == (200, {"status": "ok"})
    assert asyncio.run(status("No replica.")) == (503, {"detail": "No replica."})


def test_rules_compile_at_the_start_and_a_slow_answer_holds_up_no_other(project, tmp_path, monkeypatch):
    monkeypatch.setenv("LOCO_RAY_CACHE", str(tmp_path / "cache"))
    quick_one_is_done = threading.Event()

    async def replica(asks, alone):
        return [(0.25, 1.0)] * len(asks)

    rule_base = read_rules(project.with_name("rules.yaml"))
    answerer = Answerer(replica, Model(NO_RULES.spec, rule_base), ServeConfig(model="any"))
    assert list((tmp_path / "cache" / "circuits").iterdir())
    correct = ExactCorrector.__call__

    def slow_for_one(corrector, beliefs):
        assert beliefs[0].subject != "sloth" or quick_one_is_done.wait(30)
        return correct(corrector, beliefs)

    async def both():
        slow = asyncio.create_task(answerer.answer("sloth", None))
        await asyncio.sleep(0.2)
        quick = await answerer.answer("swift", ["Bird"])
        quick_one_is_done.set()
        return [belief.predicate for belief in quick], len(await slow)

    monkeypatch.setattr(ExactCorrector, "__call__", slow_for_one)
    assert asyncio.run(both()) == (["bird"], 4)


def test_another_address_needs_a_token(capsys, monkeypatch, tiny_llama):
    monkeypatch.delenv("LOCO_RAY_TOKEN", raising=False)
    assert main(["serve", "--model", tiny_llama, "--host", "0.0.0.0"]) == 2
    assert "LOCO_RAY_TOKEN" in capsys.readouterr().err
    with pytest.raises(InputError, match="LOCO_RAY_TOKEN"):
        build({"model": tiny_llama})


def test_a_bad_request_between_two_good_ones_fails_alone(tiny_llama):
    engine = StatementEngine(ScorerSpec(ModelConfig(name=tiny_llama), None, BUILT_IN["true-false"]))
    first, bad, last = answer_together(engine, [["Water is wet.", "Owls fly."], ["word " * 600], ["Cod swim."]])
    assert isinstance(bad, InputError)
    alone = [answer_together(engine, [[text]])[0][0][0] for text in ("Water is wet.", "Owls fly.", "Cod swim.")]
    assert [p for p, _ in first + last] == pytest.approx(alone, abs=1e-5)
