"""Zero-shot answers from a model behind an OpenAI-compatible endpoint."""

import json
import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import quote

import httpx
import tenacity

from loco_ray.errors import InputError
from loco_ray.model.replies import read_choice

_FIRST_WAIT, _LONGEST_WAIT = 0.5, 120.0
_QUOTED = 300
# These log status lines and headers, where a server could echo the key.
_LOGGERS = ("httpx", "httpcore.http11", "httpcore.http2", "httpcore.proxy")


@dataclass(frozen=True)
class HostedModel:
    """The key is read from the environment for each call, and never kept. A server that needs none gets none."""

    base_url: str
    name: str
    key_variable: str = "OPENAI_API_KEY"
    concurrency: int = 4
    retries: int = 5
    timeout: float = 60

    def __post_init__(self) -> None:
        try:
            url = httpx.URL(self.base_url)
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise InputError("the hosted model's base URL must be like https://HOST/v1.")
        if url.userinfo or url.query:
            raise InputError("the hosted model's base URL must hold no password or query. Put the key in a variable.")
        if not re.fullmatch(r"[A-Za-z_]\w*", self.key_variable):
            raise InputError("key_variable must be the name of an environment variable, not the key itself.")
        if self.concurrency < 1 or self.retries < 0 or self.timeout <= 0:
            raise InputError("a hosted model needs a concurrency and a timeout above 0, and 0 or more retries.")

    def choose(
        self, prompts: Sequence[str], choices: Sequence[Sequence[str]], on_done: Callable[[], None] | None = None
    ) -> list[str | None]:
        """For each prompt, which of its choices the reply makes, if one. `on_done` runs in the caller's thread."""
        if len(prompts) != len(choices):
            raise ValueError(f"{len(prompts)} prompts, but choices for {len(choices)}")
        key = os.environ.get(self.key_variable, "").strip()
        if not re.fullmatch(r"[!-~]*", key):
            raise InputError(f"the key in {self.key_variable} has a space or a character that no header can carry.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        limits = httpx.Limits(max_connections=self.concurrency)
        with (
            _kept_from_logs(key),
            httpx.Client(headers=headers, timeout=self.timeout, limits=limits) as client,
            ThreadPoolExecutor(self.concurrency) as pool,
        ):
            conversation = _Conversation(self, client, key)
            try:
                replies = [pool.submit(conversation.ask, prompt) for prompt in prompts]
                for reply in as_completed(replies):
                    reply.result()
                    if on_done:
                        on_done()
            finally:
                conversation.over.set()
        return [read_choice(reply.result(), allowed) for reply, allowed in zip(replies, choices, strict=True)]


@dataclass
class _PassingFault(Exception):
    cause: str
    retry_after: float | None = None


class _Conversation:
    def __init__(self, model: HostedModel, client: httpx.Client, key: str) -> None:
        self._model, self._client, self._key = model, client, key
        self._url = model.base_url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self.over = threading.Event()  # After a failure or an interrupt, nothing more is sent, or paid for.

    def ask(self, prompt: str) -> str:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_PassingFault),
            stop=tenacity.stop_after_attempt(self._model.retries + 1),
            wait=_wait,
            sleep=tenacity.sleep_using_event(self.over),
            reraise=True,
        )
        try:
            return retrying(self._ask_once, prompt)
        except _PassingFault as fault:
            raise self._failure(f"gave up after attempt {self._model.retries + 1}: {fault.cause}") from None

    def _ask_once(self, prompt: str) -> str:
        if self.over.is_set():
            return ""
        request = {"model": self._model.name, "messages": [{"role": "user", "content": prompt}], "temperature": 0}
        try:
            response = self._client.post(self._url, json=request)
        except httpx.TimeoutException:
            raise _PassingFault(f"no answer in {self._model.timeout:g} s") from None
        except httpx.RequestError as error:
            raise _PassingFault(self._quoted(str(error) or type(error).__name__)) from None
        if response.is_success and (text := _content(response)) is not None:
            return text
        cause = f"HTTP {response.status_code}: {self._quoted(response.text)}"
        if response.status_code in (408, 429) or response.is_server_error:
            raise _PassingFault(cause, _retry_after(response))
        raise self._failure(f"{cause} {self._advice(response)}")

    def _advice(self, response: httpx.Response) -> str:
        if response.status_code in (401, 403):
            return f"{'Check the key in' if self._key else 'Put the key in'} {self._model.key_variable}."
        if response.is_success:
            return "That is not a chat completion. Check the base URL."
        return "Check the base URL, which usually ends in /v1, and the model's name."

    def _quoted(self, text: str) -> str:
        return " ".join(_hidden(self._key, text).split())[:_QUOTED]  # Hidden first: a cut could leave half a key.

    def _failure(self, cause: str) -> InputError:
        self.over.set()
        return InputError(_hidden(self._key, f"{self._model.name} at {self._url}: {cause}".strip()))


def _content(response: httpx.Response) -> str | None:
    """Empty for a refusal, which has no text; None for anything but a chat completion."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        content = response.json()["choices"][0]["message"].get("content") or ""
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    return None


def _wait(state: Any) -> float:
    backoff = tenacity.wait_exponential(_FIRST_WAIT) + tenacity.wait_random(0, _FIRST_WAIT)
    asked = state.outcome.exception().retry_after
    return min(backoff(state) if asked is None else asked, _LONGEST_WAIT)


def _retry_after(response: httpx.Response) -> float | None:
    value = response.headers.get("Retry-After", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None


def _hidden(key: str, text: str) -> str:
    escaped = json.dumps(key)[1:-1]
    for form in (escaped.replace("/", r"\/"), escaped, quote(key, safe=""), key) if key else ():
        text = text.replace(form, "[key]")
    return text


@contextmanager
def _kept_from_logs(key: str) -> Iterator[None]:
    def hide(record: logging.LogRecord) -> bool:
        record.msg, record.args = _hidden(key, record.getMessage()), ()
        return True

    for name in _LOGGERS:
        logging.getLogger(name).addFilter(hide)
    try:
        yield
    finally:
        for name in _LOGGERS:
            logging.getLogger(name).removeFilter(hide)
