import json
import logging
import math
import time
import traceback
from types import SimpleNamespace

import pytest

from loco_ray.config.model import PromptFormat
from loco_ray.errors import InputError
from loco_ray.io.files import hash_json
from loco_ray.model.engines import Ask
from loco_ray.model.hosted import Endpoint, HostedModel, HostedPool
from loco_ray.model.hosted.asking import Question
from loco_ray.model.hosted.transport import Transport
from loco_ray.model.replies import read_option
from tests.endpoint import completion, endpoint, error, prompt_of

KEY = "made-up/key-0123456789"
LABELS = ("true", "false", "unknown")
BARE = PromptFormat(template="{statement}", positive=" true", negative=" false")
FILTER = error(400, "The response was filtered due to the prompt triggering the content management policy.")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with endpoint() as server:
        yield server


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that the client would have slept."""
    seconds = []
    monkeypatch.setattr(Transport, "_pause", lambda _, wait: seconds.append(wait))
    monkeypatch.setattr("openai._base_client.time", SimpleNamespace(**vars(time) | {"sleep": seconds.append}))
    return seconds


@pytest.fixture
def model(server, tmp_path):
    def build(max_requests=None, fresh=False, name="tiny", **settings):
        return HostedModel(Endpoint(server.url + "/", name, **settings), tmp_path, max_requests, fresh)

    return build


def choose(model, *prompts):
    replies = model.replies([Question(prompt) for prompt in prompts], "", "questions")
    return [read_option(reply.text, LABELS, LABELS, is_cut=reply.is_cut) for reply in replies]


def score(model, *statements):
    return HostedPool(model).map([Ask(statement, BARE) for statement in statements])


def numbered(count):
    return [f"True. {number}" for number in range(count)]


def test_answers_come_back_in_order_and_a_repeat_is_asked_once(server, model):
    assert choose(model(), *["True.", "unknown", "Pass.", "false"] * 5) == ["true", "unknown", None, "false"] * 5
    assert [(request["model"], request["temperature"]) for request in server.requests] == [("tiny", 0)] * 4
    assert server.addressed == {("/v1/chat/completions", f"Bearer {KEY}")}


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (completion("True", {"True": 0.5, " true": 0.1, "False": 0.2, "It": 0.1}), (0.75, 0.8)),
        (completion("false.", {"false": 0.9, "It": 0.04}), (0.02 / 0.92, 0.9)),
        (completion("False", {"False": 0.2, "True": 0.6}), (0.75, 0.8)),
        (completion("It is false.", {"It": 0.6, "True": 0.3, "False": 0.1}), (0, 1)),
        (completion("**True**, since"), (1, 1)),
        (completion("True, I would say. But no.</think>\nFalse"), (0, 1)),
        (completion("No, the fact is not true."), (0, 1)),
        (completion("No idea."), (0.5, 0)),
        (completion("Who knows?"), (0.5, 0)),
    ],
)
def test_a_statement_is_scored_by_log_probabilities_or_as_written(server, model, reply, expected):
    server.script = [reply]
    assert score(model(), "first", "true")[0] == pytest.approx(expected)


def test_the_tokens_of_the_thinking_are_passed_over(server, model):
    def token(text, **others):
        listed = [{"token": each, "logprob": math.log(p)} for each, p in others.items()]
        return {"token": text, "logprob": -1, "top_logprobs": listed}

    tokens = [token("true", true=0.99), token("</think>"), token("true", true=0.6, false=0.4)]
    choice = {"message": {"content": "true</think>true"}, "logprobs": {"content": tokens}}
    server.script = [{"body": json.dumps({"choices": [choice]})}]
    assert score(model(), "a") == [pytest.approx((0.6, 1))]


def test_a_reply_may_come_as_a_stream(server, model):
    events = [json.dumps({"choices": [{"delta": {"content": piece}}]}) for piece in ("fal", "se")]
    server.script = [{"body": "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])}]
    assert choose(model(), "true") == ["false"]


@pytest.mark.parametrize(
    ("refused", "complaint", "extra_requests"),
    [
        ("temperature", "Unsupported value: 'temperature' does not support 0 with this model.", 1),
        ("max_tokens", "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.", 1),
        ("logprobs", "This model does not support logprobs.", 2),
        ("logprobs", "Invalid request.", 2),
    ],
)
def test_a_refused_parameter_is_left_out_from_then_on(server, model, refused, complaint, extra_requests):
    server.answer = lambda request: error(400, complaint) if refused in request else completion("true")
    assert score(model(), *"abcdef") == [(1, 1)] * 6
    assert len(server.requests) == 6 + extra_requests
    assert {"temperature", "max_tokens", "logprobs"} - server.requests[-1].keys() == {refused}


def test_problems_too_are_asked_with_no_temperature_where_it_is_refused(server, model):
    server.script = [error(400, "Unsupported value: 'temperature'")]
    assert choose(model(), "true", "false") == ["true", "false"]
    assert ["temperature" in request for request in server.requests] == [True, False, False]


def test_an_endpoint_may_list_only_five_tokens(server, model):
    server.script = [error(400, "top_logprobs must be at most 5"), completion("true", {"true": 0.7, "false": 0.3})]
    assert score(model(), "a") == [pytest.approx((0.7, 1))]
    assert server.requests[1]["top_logprobs"] == 5


def test_a_model_that_thinks_is_given_room(server, model):
    thinking = "The answer is true. Or"
    cut = completion(thinking, finish="length")
    server.answer = lambda request: cut if request["max_tokens"] < 99 else completion(f"{thinking} not.</think>false")
    assert score(model(), *"abc") == [(0, 1)] * 3
    sent = [(request["max_tokens"], "temperature" in request) for request in server.requests]
    assert sent == [(16, True), (4096, True), (16384, False), (16384, False)]


@pytest.mark.parametrize(
    ("step", "warning", "requests"),
    [
        (FILTER, "content filter blocked 1 of 3", 3),
        (completion(None, finish="content_filter"), "content filter blocked 1 of 3", 3),
        ({"body": '{"choices": []}'}, "no reply to 1 of 3", 4),
    ],
)
def test_a_question_with_no_reply_costs_only_its_own_answer(server, model, capsys, step, warning, requests):
    server.answer = lambda request: step if prompt_of(request) == "rude" else completion(prompt_of(request))
    assert choose(model(), "true", "rude", "false") == ["true", None, "false"]
    assert warning in capsys.readouterr().err
    assert len(server.requests) == requests


def test_an_error_that_only_holds_a_filters_words_is_no_filter(server, model):
    echo = {"detail": [{"loc": ["logprobs"], "input": {"messages": [{"content": "true, by moderation"}]}}]}
    refusal = {"status": 422, "body": json.dumps(echo)}
    server.answer = lambda request: refusal if "logprobs" in request else completion("true")
    assert score(model(), "true, by moderation") == [(1, 1)]
    server.answer = lambda _: error(403, "Access from your region is prohibited")
    with pytest.raises(InputError, match="HTTP 403"):
        score(model(), "a")


def test_a_model_that_never_answers_is_an_error(model):
    with pytest.raises(InputError, match=r"no reply of tiny says 'true' or 'false'\. The first is 'Hello'"):
        score(model(), "Hello", "Goodbye")


def test_passing_faults_are_retried_no_sooner_than_asked(server, model, waits):
    within_a_success = {"body": json.dumps({"error": {"code": 502}})}
    server.script = [error(429, retry_after_ms=7500, retry_after=90), error(503, retry_after=30), within_a_success]
    assert choose(model(), "true") == ["true"]
    assert (waits[:2], len(server.requests)) == ([7.5, 30], 4)


def test_a_silent_server_is_given_up(server, model):
    server.script = [{"silent": True}] * 2
    with pytest.raises(InputError, match=r"gave up after attempt 2: no answer in 0\.05 s"):
        choose(model(timeout=0.05, retries=1), "true")


def test_a_rate_limit_is_waited_out_for_ten_minutes(server, model, waits):
    server.script = [error(429)] * 10
    assert choose(model(), "true") == ["true"]
    assert sum(waits) > 200
    waits.clear()
    server.answer = lambda _: error(429)
    with pytest.raises(InputError, match="the rate limit lasts more than 10 minutes"):
        choose(model(), "false")
    assert 530 < sum(waits) <= 600


@pytest.mark.parametrize(
    ("step", "requests", "message"),
    [
        ({"status": 500, "body": "broken"}, 3, "gave up after attempt 3: HTTP 500: broken"),
        ({"status": 401}, 1, "Check the key in OPENAI_API_KEY"),
        ({"status": 404, "body": "no such model"}, 1, "HTTP 404: no such model"),
        ({"status": 400, "body": "no such model"}, 1, "HTTP 400: no such model"),
        (error(429, "insufficient_quota"), 1, "the quota is used up"),
        ({"body": "<html>"}, 1, "not a chat completion"),
        ({"body": "[]"}, 1, "not a chat completion"),
    ],
)
def test_a_lasting_fault_stops_the_whole_call(server, model, step, requests, message):
    server.answer = lambda _: step
    with pytest.raises(InputError, match=message):
        choose(model(retries=2), *numbered(9))
    assert len(server.requests) == requests


def test_replies_outlast_a_failure_and_are_not_asked_again(server, model, capsys):
    server.script = [completion("false")] * 3 + [error(401)]
    with pytest.raises(InputError):
        choose(model(concurrency=1), *numbered(5))
    assert choose(model(), *numbered(5)) == ["false"] * 3 + ["true"] * 2
    assert "2 requests to make, and 3 replies in the cache" in capsys.readouterr().err
    assert choose(model(max_requests=0), *numbered(5)) == ["false"] * 3 + ["true"] * 2
    assert len(server.requests) == 6


def test_the_cache_gives_way_to_another_model_a_fresh_start_or_damage(server, model, tmp_path):
    server.script = [completion("false")]
    assert choose(model(), "true") == ["false"]
    (stored,) = tmp_path.glob("replies/v1/*/*.json")
    assert choose(model(name="other"), "true") == ["true"]
    assert choose(model(fresh=True), "true") == choose(model(), "true") == ["true"]
    assert len(server.requests) == 3
    stored.write_text('{"te')
    assert (choose(model(), "true"), len(server.requests)) == (["true"], 4)


def test_the_cap_is_checked_first_and_counts_every_request(server, model):
    with pytest.raises(InputError, match=r"at least 5 requests, and the cap is 4\. Nothing was sent"):
        choose(model(max_requests=4), *numbered(5))
    assert server.requests == []
    server.script = [error(503)] * 2
    with pytest.raises(InputError, match="The replies so far are cached"):
        choose(model(max_requests=5), *numbered(5))
    assert len(server.requests) == 5
    assert choose(model(max_requests=2), *numbered(5)) == ["true"] * 5


@pytest.mark.parametrize("body", [f"bad key {KEY}", "x" * 288 + KEY, KEY.replace("/", r"\/")])
def test_an_echoed_key_appears_nowhere(server, model, caplog, body):
    server.script = [{"status": 401, "body": body, "reason": KEY, "headers": {"X-Request-Id": KEY}}]
    with caplog.at_level(logging.DEBUG), pytest.raises(InputError) as failure:
        choose(model(), "true")
    assert "[key]" in caplog.text
    assert "[key]" in str(failure.value)
    assert KEY[:7] not in caplog.text + repr(vars(model())) + "".join(traceback.format_exception(failure.value))


def test_a_key_in_a_reply_is_not_cached(server, model, tmp_path):
    server.script = [completion(f"True. Your key is {KEY}.")]
    assert choose(model(), "a") == ["true"]
    assert [path.read_text() for path in tmp_path.rglob("*.json")] == ['{"text":"True. Your key is [key]."}']


def test_a_server_may_need_no_key(server, model, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert choose(model(), "true") == ["true"]
    assert server.addressed == {("/v1/chat/completions", None)}


def test_a_misplaced_key_is_refused_and_not_repeated(server, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n{KEY}")
    for settings in ({}, {"key_variable": KEY}, {"base_url": KEY}, {"base_url": f"{server.url}?key={KEY}"}):
        with pytest.raises(InputError) as failure:
            choose(HostedModel(Endpoint(**{"base_url": server.url, "name": "tiny", **settings}), tmp_path), "true")
        assert KEY not in str(failure.value)
    assert server.requests == []


def ended(reason, **rest):
    return {"body": json.dumps({"choices": [{"finish_reason": reason, **rest}]})}


@pytest.mark.parametrize(
    "step",
    [
        ended("content_filter: PROHIBITED_CONTENT"),
        ended("SAFETY", message=None),
        ended("refusal", message={"content": "True, but"}),
        ended("error", error={"message": "The input was flagged"}),
        {"body": json.dumps({"error": {"code": "content_filter"}})},
    ],
)
def test_a_blocked_reply_is_known_in_each_providers_words(server, model, capsys, step):
    server.script = [step]
    assert score(model(), "rude", "true") == [(0.5, 0), (1, 1)]
    assert "content filter blocked 1 of 2" in capsys.readouterr().err
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("step", "tries"),
    [
        (ended("error", error={"code": 502}, message={"content": ""}), 3),
        (ended("insufficient_system_resource", message={"content": "True"}), 3),
        (ended("abort"), 3),
        (completion(""), 2),
    ],
)
def test_a_failure_inside_a_success_is_retried_and_never_cached(server, model, step, tries):
    server.script = [step] * tries
    assert score(model(), "false", "true") == [(0.5, 0), (1, 1)]
    assert len(server.requests) == tries + 1
    server.script = [step]
    assert score(model(), "false", "true") == [(0, 1), (1, 1)]


def test_an_endpoint_that_only_fails_is_not_asked_everything(server, model):
    server.answer = lambda _: ended("error")
    with pytest.raises(InputError, match="50 questions in a row got no reply"):
        choose(model(retries=0), *numbered(500))
    assert len(server.requests) < 200


def test_stored_replies_are_used_but_a_stored_failure_is_asked_again(server, model, tmp_path):
    folder = tmp_path / "replies/v1" / hash_json([f"{server.url}/chat/completions", "tiny"])[:16]
    folder.mkdir(parents=True)
    for statement, text in {"a": "false", "true": "", "c": "[THINK]True. No.[/THINK]false"}.items():
        (folder / f"{hash_json([statement, ['true', 'false']])[:32]}.json").write_text(json.dumps({"text": text}))
    assert score(model(), "a", "true", "c") == [(0, 1), (1, 1), (0, 1)]
    assert list(map(prompt_of, server.requests)) == ["true"]


def test_a_request_too_large_for_the_rate_limit_stops_at_once(server, model, waits):
    server.answer = lambda _: error(429, "Request too large for tiny on tokens per min: Limit 300, Requested 362.")
    with pytest.raises(InputError, match="Limit 300, Requested 362"):
        score(model(), "a", "b")
    assert (len(server.requests), waits) == (1, [])


def test_a_model_that_thinks_unseen_is_capped_under_the_newer_name(server, model):
    def answer(request):
        if "max_tokens" in request:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if request["max_completion_tokens"] < 99:
            return error(400, "Could not finish the message because max_tokens or model output limit was reached.")
        return completion("false")

    server.answer = answer
    assert score(model(), "a", "b") == [(0, 1)] * 2
    assert server.requests[-1]["max_completion_tokens"] == 16384
    assert "temperature" not in server.requests[-1]


@pytest.mark.parametrize("loop", [completion("True? Wait. " * 9, finish="length"), {"silent": True}])
def test_thinking_that_never_ends_costs_one_answer(server, model, loop):
    thought = ended("stop", message={"content": "false", "reasoning_content": "Hmm."})
    server.answer = lambda request: loop if prompt_of(request) == "hard" else thought
    assert choose(model(timeout=1), "a", "hard", "b") == ["false", None, "false"]
    assert len(server.requests) == 3


def test_a_cap_past_the_context_is_left_out(server, model):
    refusal = error(400, "This model's maximum context length is 2048 tokens. However, you requested 4100.")
    server.answer = lambda request: refusal if any("tokens" in name for name in request) else completion("true")
    assert choose(model(), "a", "b") == ["true"] * 2


@pytest.mark.parametrize(("words", "context"), [(2100, 2048), (3100, 700)])
def test_a_prompt_that_the_server_cuts_is_refused_and_not_cached(server, model, words, context):
    def reading(most):
        return lambda request: completion("true", usage={"prompt_tokens": min(most, len(prompt_of(request).split()))})

    server.answer = reading(context)
    with pytest.raises(InputError, match=f"it read only {context:,} tokens"):
        score(model(), "owl " * words)
    server.answer = reading(9999)
    assert score(model(), "owl " * words, "owl " * 2048, "extraordinarily " * 300) == [(1, 1)] * 3
    assert len(server.requests) == 2 + 5


def test_azure_gets_its_version_and_its_own_header(server, tmp_path):
    route = "/openai/deployments/tiny/chat/completions?api-version=2024-10-21"
    for url in (route, route.replace("/chat/completions", "")):
        assert choose(HostedModel(Endpoint(server.url + url, "tiny"), tmp_path, fresh=True), "true") == ["true"]
    assert {path for path, _ in server.addressed} == {f"/v1{route}"}
    assert server.headers[0]["api-key"] == KEY


def test_only_the_named_variable_is_sent_and_to_that_host_alone(server, model, monkeypatch):
    for name in ("OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Secret: {KEY}\nAuthorization: Bearer {KEY}")
    monkeypatch.setenv("OTHER_KEY", "another-key")
    with endpoint() as elsewhere:
        monkeypatch.setenv("OPENAI_BASE_URL", elsewhere.url)
        server.script = [error(307, location=f"{elsewhere.url}/chat/completions")]
        with pytest.raises(InputError, match="HTTP 307"):
            choose(model(key_variable="OTHER_KEY"), "true")
    assert elsewhere.requests == []
    assert server.headers[0]["authorization"] == "Bearer another-key"
    assert KEY not in str(server.headers)
