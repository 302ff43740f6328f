import json
import logging
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from loco_ray.errors import InputError
from loco_ray.model import hosted
from loco_ray.model.hosted import HostedModel
from loco_ray.model.replies import read_choice

KEY = "made-up/key-0123456789"
LABELS = ("true", "false", "unknown")


class Handler(BaseHTTPRequestHandler):
    """Plays the server's script, and then repeats each prompt as its reply."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers["Authorization"], request))
        step = self.server.script.pop(0) if self.server.script else {}
        if step.get("silent"):
            self.rfile.read(1)  # Until the client gives up.
            return
        completion = {"choices": [{"message": {"content": request["messages"][0]["content"]}}]}
        body = step.get("body", json.dumps(completion)).encode()
        self.send_response(step.get("status", 200), step.get("reason"))
        for name, value in {"Content-Length": len(body), **step.get("headers", {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(hosted, "_FIRST_WAIT", 0.01)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script, server.url = [], [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("**True**.", "true"),
        ("The statement is FALSE, not true.", "false"),
        ("Unknown\n\nIt could be true or false.", "unknown"),
        ("The first premise is true.\nAnswer: false", "false"),
        ("<think>true?</think>It does not follow, so it is unknown.", "unknown"),
        ("That is untrue.", None),
        ("It is not true.", None),
        ("It isn't necessarily false.", None),
        ("I cannot tell whether it is true.", None),
        ("The answer is true or false.", None),
        ("True. No, the answer is false.", None),
        ("", None),
    ],
)
def test_reading_a_label(reply, expected):
    assert read_choice(reply, LABELS) == expected


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("a", "A"),
        ("(B)", "B"),
        ("A is right.", "A"),
        ("I pick option A here.", "A"),
        ("A careful reading gives C.", "C"),
        ("The answer is a hard one, but D fits.", "D"),
        ("B is wrong. E is right.", "E"),
        ("A schedule like that cannot exist.", None),
        ("A or B", None),
        ("Bad question.", None),
    ],
)
def test_reading_an_option(reply, expected):
    assert read_choice(reply, list("ABCDE")) == expected


def test_answers_come_back_in_order(server):
    done = []
    prompts, choices = ["True.", "B", "Pass.", "false"] * 5, [LABELS, ("A", "B"), LABELS, LABELS] * 5
    answers = HostedModel(server.url + "/", "tiny").choose(prompts, choices, lambda: done.append(1))
    assert answers == ["true", "B", None, "false"] * 5
    assert len(done) == 20
    sent = {(path, key, request["model"], request["temperature"]) for path, key, request in server.requests}
    assert sent == {("/v1/chat/completions", f"Bearer {KEY}", "tiny", 0)}


def test_passing_faults_are_retried_no_sooner_than_asked(server):
    server.script = [{"status": 503}, {"silent": True}, {"status": 429, "headers": {"Retry-After": "1"}}]
    start = time.monotonic()
    assert HostedModel(server.url, "tiny", timeout=0.5).choose(["true"], [LABELS]) == ["true"]
    assert time.monotonic() - start >= 1.5
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("step", "requests", "message"),
    [
        ({"status": 500, "body": "broken"}, 3, "gave up after attempt 3: HTTP 500: broken"),
        ({"status": 401}, 1, "Check the key in OPENAI_API_KEY"),
        ({"status": 404, "body": "no such model"}, 1, "HTTP 404: no such model"),
        ({"body": "<html>"}, 1, "not a chat completion"),
    ],
)
def test_a_lasting_fault_stops_the_whole_call(server, step, requests, message):
    server.script = [step] * 50
    with pytest.raises(InputError, match=message):
        HostedModel(server.url, "tiny", concurrency=1, retries=2).choose(["true"] * 9, [LABELS] * 9)
    assert len(server.requests) == requests


@pytest.mark.parametrize("body", [f"bad key {KEY}", "x" * 288 + KEY, KEY.replace("/", r"\/")])
def test_an_echoed_key_appears_nowhere(server, caplog, body):
    server.script = [{"status": 401, "body": body, "reason": KEY, "headers": {"X-Echo": KEY}}]
    model = HostedModel(server.url, "tiny")
    with caplog.at_level(logging.DEBUG), pytest.raises(InputError) as failure:
        model.choose(["true"], [LABELS])
    assert "[key]" in caplog.text
    assert "[key]" in str(failure.value)
    assert KEY[:7] not in caplog.text + repr(model) + "".join(traceback.format_exception(failure.value))


def test_a_server_may_need_no_key(server, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    assert HostedModel(server.url, "tiny").choose(["true"], [LABELS]) == ["true"]
    assert server.requests[0][1] is None


def test_a_misplaced_key_is_refused_and_not_repeated(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\n{KEY}")
    for settings in ({}, {"key_variable": KEY}, {"base_url": KEY}, {"base_url": f"{server.url}?key={KEY}"}):
        with pytest.raises(InputError) as failure:
            HostedModel(**{"base_url": server.url, "name": "tiny", **settings}).choose(["true"], [LABELS])
        assert KEY not in str(failure.value)
    assert server.requests == []
