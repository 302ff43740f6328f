"""One request over HTTP, sent until it is answered, refused or given up."""

import json
import re
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

import httpx
import tenacity

from loco_ray.errors import InputError
from loco_ray.model.hosted.completions import FILTERED, Document, Reply, documents_in, read_reply
from loco_ray.model.hosted.endpoint import Endpoint
from loco_ray.progress import say

_RATE_LIMIT_SECONDS = 600
_LONGEST_WAIT = 120
_BACKOFF = tenacity.wait_exponential(0.5, max=60) + tenacity.wait_random(0, 0.5)
_QUOTED = 300
# Providers agree on little but the status, so an error's words count too.
_FILTER = re.compile(
    r"content[ _-]?(filter|policy|management|exists risk)|moderation|data_?inspection|prohibited_content"
    r"|(prompt|input|content) was flagged|safety (system|filter|setting|reason)",
    re.IGNORECASE,
)
_NO_CREDIT = re.compile(r"insufficient[ _](quota|balance|credits)|billing_hard_limit|credit balance", re.IGNORECASE)


class Refusal(InputError):
    """Of the request as it stands. One with other parameters may pass."""

    complaint = ""
    """In the endpoint's own words."""


class Stopped(Exception):
    """The call is over, through another request's failure or an interrupt."""


@dataclass
class _Setback(Exception):
    """A failure that may pass."""

    cause: str
    asked_wait: float = 0


class _RateLimit(_Setback):
    pass


class _NoChoices(_Setback):
    pass


class Transport:
    def __init__(self, endpoint: Endpoint, client: httpx.Client, on_request: Callable[[], None]) -> None:
        self._endpoint = endpoint
        self._client = client
        self._on_request = on_request
        self._met_rate_limit = False
        self.over = threading.Event()
        """Once it is set, nothing more is sent, or paid for."""

    def send(self, request: Document) -> Reply | None:
        """None where the endpoint keeps replying with no choices."""
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Setback),
            stop=_patience(self._endpoint.retries),
            wait=_wait,
            sleep=self._pause,
            reraise=True,
        )
        try:
            return retrying(self._send_once, request)
        except _NoChoices:
            return None
        except _RateLimit as limit:
            cause = f"the rate limit lasts more than {_RATE_LIMIT_SECONDS // 60} minutes: {limit.cause}"
        except _Setback as setback:
            cause = f"gave up after attempt {self._endpoint.retries + 1}: {setback.cause}"
        raise InputError(self._located(cause))

    def _pause(self, seconds: float) -> None:
        self.over.wait(seconds)

    def _send_once(self, request: Document) -> Reply:
        if self.over.is_set():
            raise Stopped
        self._on_request()
        try:
            response = self._client.post(self._endpoint.url, json=request)
        except httpx.TimeoutException:
            raise _Setback(f"no answer in {self._endpoint.timeout:g} s") from None
        except httpx.RequestError as error:
            raise _Setback(self._quoted(str(error) or type(error).__name__)) from None
        body = self._endpoint.without_key(response.text)
        if not response.is_success:
            return self._read_error(response.status_code, body, response.headers)
        try:
            documents = documents_in(body)
            errors = [document["error"] for document in documents if document.get("error")]
            reply = None if errors else read_reply(documents)
        except (ValueError, LookupError, TypeError, AttributeError):
            cause = f"HTTP {response.status_code}: {self._quoted(body)}"
            raise InputError(self._located(f"{cause} That is not a chat completion. Check the base URL.")) from None
        if errors:
            return self._read_error(_status_within(errors[0]), json.dumps(errors[0]), response.headers)
        if reply is None:
            raise _NoChoices("no choices")
        return reply

    def _read_error(self, status: int, body: str, headers: httpx.Headers) -> Reply:
        """The reply that a content filter's error stands for. Any other error is raised."""
        cause = f"HTTP {status}: {self._quoted(body)}"
        if status == 402 or _NO_CREDIT.search(body):
            raise InputError(self._located(f"the quota is used up: {cause}"))
        if status == 429:
            if not self._met_rate_limit:
                self._met_rate_limit = True
                say(f"{self._endpoint.name} is at its rate limit, so requests will wait.")
            raise _RateLimit(cause, _asked_wait(headers))
        if status == 408 or status >= 500:
            raise _Setback(cause, min(_asked_wait(headers), _LONGEST_WAIT))
        if status in (400, 403, 422, 451) and _FILTER.search(_without_echo(body)):
            return FILTERED
        message = self._located(f"{cause} {self._advice(status)}".rstrip())
        # OpenAI refuses log-probabilities with a 403.
        if status in (400, 422) or (status == 403 and "logprobs" in body):
            refusal = Refusal(message)
            refusal.complaint = body
            raise refusal
        raise InputError(message)

    def _advice(self, status: int) -> str:
        if status in (400, 422):
            return ""
        if status not in (401, 403):
            return "Check the base URL, which usually ends in /v1, and the model's name."
        action = "Check" if self._endpoint.key else "Put"
        return f"{action} the key in {self._endpoint.key_variable}."

    def _quoted(self, text: str) -> str:
        # Hidden first: a cut could leave half a key.
        return " ".join(self._endpoint.without_key(text).split())[:_QUOTED]

    def _located(self, cause: str) -> str:
        return self._endpoint.without_key(f"{self._endpoint.name} at {self._endpoint.url}: {cause}")


def _without_echo(body: str) -> str:
    """A server may quote the request back, and the user's sentences can hold any word."""
    return re.sub(r"""\\?["']content\\?["']: ?(\\?["']).*?\1(?=\s*[,}])""", "", body)


def _patience(retries: int) -> Callable[[tenacity.RetryCallState], bool]:
    """Whether to give up a request. A rate limit uses up time, and none of the retries."""
    seen = Counter[type]()
    # A reply with no choices may be billed, and is often a filter's, which no retry changes.
    allowed = {_Setback: retries, _NoChoices: min(retries, 1)}

    def gives_up(state: tenacity.RetryCallState) -> bool:
        kind = type(_setback(state))
        if kind is _RateLimit:
            return state.idle_for + state.upcoming_sleep > _RATE_LIMIT_SECONDS
        seen[kind] += 1
        return seen[kind] > allowed[kind]

    return gives_up


def _wait(state: tenacity.RetryCallState) -> float:
    """An endpoint that keeps naming a tiny wait is not hammered: the backoff still grows."""
    return max(_setback(state).asked_wait, _BACKOFF(state))


def _setback(state: tenacity.RetryCallState) -> _Setback:
    error = state.outcome and state.outcome.exception()
    assert isinstance(error, _Setback)
    return error


def _asked_wait(headers: httpx.Headers) -> float:
    """In seconds, and 0 where the endpoint names none."""
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0.0


def _status_within(error: object) -> int:
    """A gateway or a stream has sent 200 before it meets the error, whose code then stands for the status."""
    code = error.get("code") if isinstance(error, dict) else None
    return code if isinstance(code, int) and 400 <= code < 600 else 500
