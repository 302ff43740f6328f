"""The replies to many questions: from the cache where it has them, and otherwise from the endpoint, within a cap."""

import re
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import NamedTuple

from loco_ray.errors import InputError
from loco_ray.io.storage import Location
from loco_ray.model.hosted.cache import ReplyCache
from loco_ray.model.hosted.completions import Document, Reply
from loco_ray.model.hosted.endpoint import Endpoint
from loco_ray.model.hosted.transport import Refusal, Stopped, Transport
from loco_ray.model.replies import opening_choice, read_choice
from loco_ray.progress import Bar, say, warn

_FOR_EVERY_QUESTION = {"temperature": 0}
_FOR_A_LABEL = {"logprobs": True, "top_logprobs": 20, "max_tokens": 16}
_FEW_CANDIDATES = 5
_PARAMETER = re.compile(r"temperature|logprobs|max_tokens")


class Question(NamedTuple):
    text: str
    labels: tuple[str, ...] = ()
    """With these, the reply is kept short, and its log-probabilities are asked for."""


class HostedModel:
    def __init__(
        self, endpoint: Endpoint, cache_dir: Location, max_requests: int | None = None, fresh: bool = False
    ) -> None:
        """`max_requests` counts every request over its lifetime. If `fresh`, cached replies are replaced."""
        if max_requests is not None and max_requests < 0:
            raise InputError("the cap on requests must be 0 or more.")
        self.name = endpoint.name
        self._endpoint = endpoint
        self._cache = ReplyCache(cache_dir, endpoint)
        self._max_requests = max_requests
        self._fresh = fresh
        self._lock = threading.Lock()
        self._sent = 0
        self._has_replied = False
        self._parameters: Document = _FOR_EVERY_QUESTION | _FOR_A_LABEL
        """Those that the endpoint has not refused."""

    def choose(self, prompts: Sequence[str], choices: Sequence[Sequence[str]], title: str = "") -> list[str | None]:
        """For each prompt, which of its choices the reply makes, if one."""
        replies = self.replies(list(map(Question, prompts)), title, "problems")
        return [read_choice(reply.text, allowed) for reply, allowed in zip(replies, choices, strict=True)]

    def replies(self, questions: Sequence[Question], title: str, unit: str) -> list[Reply]:
        """In order. A question that got no reply has an empty one, and is asked again next time."""
        found = {question: None if self._fresh else self._cache.find(question) for question in questions}
        missing = [question for question, reply in found.items() if reply is None]
        say(f"{self.name}: {len(missing):,} requests to make, and {len(found) - len(missing):,} replies in the cache.")
        self._require_room(len(missing))
        if missing:
            with Bar(title, len(missing), unit) as bar:
                found |= self._ask_all(missing, bar.advance)
        if filtered := sum(reply.is_filtered for reply in found.values() if reply):
            warn(f"{self.name}'s content filter blocked {filtered:,} of {len(found):,} questions.")
        if empty := sum(reply is None for reply in found.values()):
            warn(f"{self.name} sent no reply to {empty:,} of {len(found):,} questions.")
        return [found[question] or Reply(text="") for question in questions]

    def _require_room(self, more: int) -> None:
        if self._max_requests is not None and self._sent + more > self._max_requests:
            kept = " The replies so far are cached." if self._sent else " Nothing was sent."
            raise InputError(
                f"asking {self.name} takes at least {self._sent + more:,} requests, and the cap is "
                f"{self._max_requests:,}.{kept} Raise --max-requests, or give fewer items."
            )

    def _count_request(self) -> None:
        with self._lock:
            self._require_room(1)
            self._sent += 1

    def _ask_all(self, questions: list[Question], on_done: Callable[[], None]) -> dict[Question, Reply | None]:
        self._cache.require_writable()
        replies = {}
        with self._endpoint.connect() as client:
            transport = Transport(self._endpoint, client, self._count_request)
            workers = ThreadPoolExecutor(self._endpoint.concurrency)
            try:
                # The first goes alone, so that a wrong key or a refused parameter costs one request.
                for batch in (questions[:1], questions[1:]):
                    started = {workers.submit(self._ask, transport, question): question for question in batch}
                    for future in as_completed(started):
                        replies[started[future]] = future.result()
                        on_done()
            finally:
                transport.over.set()
                workers.shutdown(cancel_futures=True)
        return replies

    def _ask(self, transport: Transport, question: Question) -> Reply | None:
        """The reply is cached here, in the worker, so that a failure elsewhere loses none that was on its way."""
        try:
            reply = self._negotiate(transport, question)
            if reply:
                self._cache.keep(question, reply)
        except Stopped:
            return None
        except Exception:
            transport.over.set()
            raise
        return reply

    def _negotiate(self, transport: Transport, question: Question) -> Reply | None:
        """Asks with fewer parameters each time, until the endpoint takes them and the answer has room."""
        while True:
            with self._lock:
                sent = dict(self._parameters)
            if not question.labels:
                sent = {name: value for name, value in sent.items() if name in _FOR_EVERY_QUESTION}
            messages = [{"role": "user", "content": question.text}]
            try:
                reply = transport.send({"model": self.name, "messages": messages, "stream": False, **sent})
            except Refusal as refusal:
                self._give_up(self._refused_parameter(refusal, sent), sent)
                continue
            if reply is None or reply.is_filtered:
                return reply
            self._has_replied = True
            if "max_tokens" not in sent or not reply.is_cut or opening_choice(reply.text, question.labels):
                return reply
            self._give_up("max_tokens", sent)  # The model thinks or explains before it answers.

    def _refused_parameter(self, refusal: Refusal, sent: Document) -> str:
        """The first of ours that is named: what follows may be advice, or an echo of the whole request."""
        for name in _PARAMETER.findall(refusal.complaint.lower()):
            if name in sent:
                return name
        # Some endpoints do not say what they refuse, and this is what most of them lack.
        if "logprobs" in sent and not self._has_replied:
            return "logprobs"
        raise refusal

    def _give_up(self, name: str, sent: Document) -> None:
        with self._lock:
            if name not in self._parameters:  # Another request met the same refusal first.
                return
            if name == "logprobs" and sent["top_logprobs"] > _FEW_CANDIDATES:
                self._parameters["top_logprobs"] = _FEW_CANDIDATES
                return
            del self._parameters[name]
            if name == "logprobs":
                del self._parameters["top_logprobs"]
            if name == "temperature":
                say(f"{self.name} refuses a temperature of 0, so its answers may vary.")
