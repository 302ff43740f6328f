"""Puts one question to an endpoint, and learns from its replies which parameters it takes and its model needs."""

import re
import threading
from typing import TYPE_CHECKING, NamedTuple

from loco_ray.model.hosted.completions import Document, Reply
from loco_ray.model.hosted.failures import Refusal, is_too_large
from loco_ray.model.replies import opening_choice
from loco_ray.progress import say

if TYPE_CHECKING:
    from loco_ray.model.hosted.transport import Transport

# Caps on a reply's tokens. Providers count the cap against a rate limit, so it is no higher than the model needs.
_FOR_A_LABEL, _FOR_EXPLAINING, _FOR_THINKING = 16, 4096, 16384
_CAP_NAMES = ("max_tokens", "max_completion_tokens")
_CANDIDATE_COUNTS = (20, 5)
_PARAMETER = re.compile("|".join(("temperature", "logprobs", *_CAP_NAMES)))

_SHORTEST_CUT_PROMPT = 1000  # In characters. Any context holds this much.
_MOST_CHARACTERS_IN_A_TOKEN = 5.5
_ROUND_CONTEXTS, _NEAR_A_CONTEXT = (512, 1000), 5
_PADDING_WORDS = 32


class Question(NamedTuple):
    text: str
    labels: tuple[str, ...] = ()
    """With these, the reply is kept short, and its log-probabilities are asked for."""


class Asker:
    """Several threads share one, so that what one request learns spares the others."""

    def __init__(self, model: str, system: str = "") -> None:
        self._model = model
        self._opening = [{"role": "system", "content": system}] if system else []
        self._lock = threading.Lock()
        self._has_replied = False
        self._is_greedy = True
        self._cap = _FOR_A_LABEL
        # What is still to be tried, in order.
        self._cap_names, self._candidate_counts = list(_CAP_NAMES), list(_CANDIDATE_COUNTS)

    def ask(self, transport: "Transport", question: Question) -> Reply:
        """The reply, once the endpoint takes the parameters and the answer has room."""
        while True:
            sent = self._parameters(question)
            transport.model_thinks = self._cap == _FOR_THINKING
            try:
                reply = transport.send(self._request(question.text, sent))
            except Refusal as refusal:
                self._give_up(self._refused_parameter(refusal, sent), sent)
                continue
            if reply.is_blank or reply.is_filtered:
                return reply
            self._has_replied = True
            lacks_room = reply.is_cut and not opening_choice(reply.text, question.labels)
            if reply.has_thought or (lacks_room and _cap_in(sent) != _FOR_A_LABEL):
                self._let_it_think()
            elif lacks_room:
                with self._lock:
                    self._cap = max(self._cap, _FOR_EXPLAINING)
            if not lacks_room or self._parameters(question) == sent:
                self._require_whole_prompt(transport, question.text, sent, reply.prompt_tokens)
                return reply

    def _request(self, text: str, parameters: Document) -> Document:
        messages = [*self._opening, {"role": "user", "content": text}]
        return {"model": self._model, "messages": messages, "stream": False, **parameters}

    def _parameters(self, question: Question) -> Document:
        with self._lock:
            parameters: Document = {"temperature": 0} if self._is_greedy else {}
            if self._cap_names:
                parameters[self._cap_names[0]] = self._cap if question.labels else max(self._cap, _FOR_EXPLAINING)
            if question.labels and self._candidate_counts:
                parameters |= {"logprobs": True, "top_logprobs": self._candidate_counts[0]}
            return parameters

    def _let_it_think(self) -> None:
        """At a temperature of 0, thinking tends to go round in circles."""
        with self._lock:
            if self._is_greedy:
                say(f"{self._model} thinks before it answers, so it keeps its own temperature. Its answers may vary.")
            self._cap, self._is_greedy = _FOR_THINKING, False

    def _refused_parameter(self, refusal: Refusal, sent: Document) -> str:
        """The first of ours that is named: what follows may be advice, or an echo of the whole request."""
        complaint = refusal.complaint.lower()
        cap_name = next((name for name in _CAP_NAMES if name in sent), "")
        if is_too_large(complaint):
            if _cap_in(sent) == _FOR_THINKING:
                return cap_name
            raise refusal
        for name in _PARAMETER.findall(complaint):
            if name in sent:
                return name
            if name in _CAP_NAMES and cap_name:
                return cap_name
        # Some endpoints do not say what they refuse. A high cap may pass the context, and many lack log-probabilities.
        if _cap_in(sent) > _FOR_A_LABEL and re.search("token|context", complaint):
            return cap_name
        if "logprobs" in sent and not self._has_replied:
            return "logprobs"
        raise refusal

    def _give_up(self, name: str, sent: Document) -> None:
        """Another request may have met the same refusal first."""
        with self._lock:
            if name == "logprobs":
                self._candidate_counts = [count for count in self._candidate_counts if count < sent["top_logprobs"]]
            elif name in _CAP_NAMES:
                self._cap_names = [other for other in self._cap_names if other != name]
            elif self._is_greedy:
                self._is_greedy = False
                say(f"{self._model} refuses a temperature of 0, so its answers may vary.")

    def _require_whole_prompt(self, transport: "Transport", text: str, sent: Document, tokens_read: int) -> None:
        """Some servers cut a prompt to their context in silence. A longer one then counts no more tokens."""
        if not _may_be_cut(text, tokens_read):
            return
        briefly = sent | {name: _FOR_A_LABEL for name in _CAP_NAMES if name in sent}
        longer = transport.send(self._request("so " * _PADDING_WORDS + text, briefly))
        if abs(longer.prompt_tokens - tokens_read) < _PADDING_WORDS / 2:
            raise transport.error(
                f"it read only {tokens_read:,} tokens of the prompt {text[:40]!r}..., which has {len(text):,} "
                "characters. Give the server a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH), or shorten the text."
            )


def _cap_in(parameters: Document) -> int:
    """0 where there is none."""
    return next((parameters[name] for name in _CAP_NAMES if name in parameters), 0)


def _may_be_cut(text: str, tokens_read: int) -> bool:
    """Whether the count is too low for the text, or is a round number, as the size of a context is."""
    if not tokens_read or len(text) < _SHORTEST_CUT_PROMPT:
        return False
    is_round = any((tokens_read + _NEAR_A_CONTEXT) % size <= 2 * _NEAR_A_CONTEXT for size in _ROUND_CONTEXTS)
    return is_round or tokens_read < max(len(text) / _MOST_CHARACTERS_IN_A_TOKEN, len(text.split()))
