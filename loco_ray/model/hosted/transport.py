"""One request, through the `openai` library, which sends it again after a failure that may pass."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any

import httpx2
import openai

from loco_ray.errors import InputError
from loco_ray.model.hosted import failures
from loco_ray.model.hosted.completions import (
    BLANK,
    FILTERED,
    Document,
    FailedReply,
    Reply,
    documents_in,
    error_in,
    read_reply,
)
from loco_ray.model.hosted.endpoint import ROUTE, Endpoint
from loco_ray.progress import say

_RATE_LIMIT_SECONDS = 600
_FIRST_WAIT, _LONGEST_WAIT = 0.5, 60
# Such replies may be billed, and often come of the question itself, so they get fewer tries than an outage.
_RETRIES_OF_BLANK, _RETRIES_OF_FAILED = 1, 2
_QUOTED = 300
_HEADERS_KEPT = {"host", "accept", "accept-encoding", "content-length", "content-type", "user-agent"}
_MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


class _RateLimit(Exception):
    def __init__(self, response: httpx2.Response) -> None:
        self.response = response


class _EndlessThought(Exception):
    pass


class _Http(httpx2.Client):
    """Passes each of the library's attempts through `around`. It follows no redirect."""

    around: Callable[[httpx2.Request, Callable[[], httpx2.Response]], httpx2.Response]

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        options["stream"] = False  # The body says whether the attempt failed.
        return self.around(request, partial(super().send, request, **options))


@contextmanager
def connect(endpoint: Endpoint, on_request: Callable[[], None]) -> Iterator["Transport"]:
    with endpoint.key_hidden_from_logs(), _Http(limits=httpx2.Limits(max_connections=endpoint.concurrency)) as http:
        yield Transport(endpoint, http, on_request)


class Transport:
    def __init__(self, endpoint: Endpoint, http: _Http, on_request: Callable[[], None]) -> None:
        self._endpoint, self._on_request = endpoint, on_request
        self._key_headers = endpoint.key_headers()
        http.around = self._attempt
        self._client = openai.OpenAI(
            api_key="set on each attempt",
            base_url=endpoint.root,
            default_query=endpoint.query,
            timeout=endpoint.timeout,
            max_retries=endpoint.retries,
            http_client=http,
        )
        self._met_rate_limit = False
        self.model_thinks = False
        """Then a silence is taken for thinking that never ends, and costs that one reply."""
        self.over = threading.Event()
        """Once it is set, nothing more is sent, or paid for."""

    def send(self, request: Document) -> Reply:
        """The reply, which is blank where the endpoint keeps giving none."""
        retries = 0
        while True:
            try:
                reply, allowed = self._past_rate_limit(request), _RETRIES_OF_BLANK
            except FailedReply as failure:
                reply, allowed = FILTERED if failures.is_filter(str(failure)) else BLANK, _RETRIES_OF_FAILED
            except _EndlessThought:
                return BLANK
            if not reply.is_blank or retries >= min(allowed, self._endpoint.retries):
                return reply
            retries += 1
            self._pause(_FIRST_WAIT * retries)

    def _past_rate_limit(self, request: Document) -> Reply:
        """The library would spend its few retries on a rate limit, in waits that no interrupt ends."""
        waited, backoff = 0.0, _FIRST_WAIT
        while True:
            try:
                return self._exchange(request)
            except _RateLimit as limit:
                wait = max(_asked_wait(limit.response.headers), backoff)
                cause = f"HTTP 429: {self._quoted(limit.response.text)}"
            waited, backoff = waited + wait, min(2 * backoff, _LONGEST_WAIT)
            if waited > _RATE_LIMIT_SECONDS:
                raise self.error(f"the rate limit lasts more than {_RATE_LIMIT_SECONDS // 60} minutes: {cause}")
            if not self._met_rate_limit:
                self._met_rate_limit = True
                say(f"{self._endpoint.name} is at its rate limit, so requests will wait.")
            self._pause(wait)

    def _pause(self, seconds: float) -> None:
        self.over.wait(seconds)

    def _exchange(self, request: Document) -> Reply:
        try:
            response = self._client.post(ROUTE, body=request, cast_to=httpx2.Response)
        except openai.APIStatusError as error:
            response = error.response
        except openai.APITimeoutError:
            raise self._given_up(f"no answer in {self._endpoint.timeout:g} s") from None
        except openai.APIConnectionError as error:
            raise self._given_up(self._quoted(str(error.__cause__ or "") or error.message)) from None
        body = self._endpoint.without_key(response.text)
        if not response.is_success:
            return self._read_error(response.status_code, body)
        try:
            return read_reply(documents_in(body))
        except _MALFORMED:
            cause = f"HTTP {response.status_code}: {self._quoted(body)}"
            raise self.error(f"{cause} That is not a chat completion. Check the base URL.") from None

    def _attempt(self, request: httpx2.Request, send: Callable[[], httpx2.Response]) -> httpx2.Response:
        """The response, marked so that the library retries what may pass and nothing else."""
        if self.over.is_set():
            raise failures.Stopped
        self._on_request()
        # The library adds headers from OPENAI_ variables, which are not meant for every host.
        for name in request.headers.keys() - _HEADERS_KEPT:
            del request.headers[name]
        request.headers.update(self._key_headers)
        try:
            response = send()
        except httpx2.ReadTimeout:
            if self.model_thinks:
                raise _EndlessThought from None
            raise
        with suppress(*_MALFORMED):
            if response.is_success and (error := error_in(documents_in(response.text))):
                waits = {name: value for name, value in response.headers.items() if "retry" in name}
                response = httpx2.Response(failures.status_of(error), headers=waits, json=error, request=request)
        if failures.is_out_of_credit(response.text) or failures.is_too_large(response.text):
            response.headers["x-should-retry"] = "false"
        if response.status_code == 429 and response.headers.get("x-should-retry") != "false":
            raise _RateLimit(response)
        return response

    def _read_error(self, status: int, body: str) -> Reply:
        """The reply that the error stands for, where it is a filter's or a thinking model's. Any other is raised."""
        cause = f"HTTP {status}: {self._quoted(body)}"
        if status == 402 or failures.is_out_of_credit(body):
            raise self.error(f"the quota is used up: {cause}")
        if (status == 408 or status >= 500) and not failures.is_too_large(body):
            raise self._given_up(cause)
        if status in (400, 403, 422, 451) and failures.is_filter(body):
            return FILTERED
        if failures.is_out_of_room(body):
            return Reply(text="", is_cut=True, has_thought=True)
        error = self.error(f"{cause} {self._advice(status)}".rstrip())
        # OpenAI refuses log-probabilities with a 403.
        if status in (400, 422) or (status == 403 and "logprobs" in body) or failures.is_too_large(body):
            error = failures.Refusal(str(error))
            error.complaint = body
        raise error

    def _advice(self, status: int) -> str:
        if status in (401, 403):
            return f"{'Check' if self._key_headers else 'Put'} the key in {self._endpoint.key_variable}."
        if status in (400, 413, 422, 429) or status >= 500:
            return ""
        return "Check the base URL, which usually ends in /v1, and the model's name."

    def _quoted(self, text: str) -> str:
        # Hidden first: a cut could leave half a key.
        return " ".join(self._endpoint.without_key(text).split())[:_QUOTED]

    def _given_up(self, cause: str) -> InputError:
        return self.error(f"gave up after attempt {self._endpoint.retries + 1}: {cause}")

    def error(self, cause: str) -> InputError:
        return InputError(self._endpoint.without_key(f"{self._endpoint.name} at {self._endpoint.url}: {cause}"))


def _asked_wait(headers: httpx2.Headers) -> float:
    """In seconds, and 0 where the endpoint names none."""
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return 0.0
