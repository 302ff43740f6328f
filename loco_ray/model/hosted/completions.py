"""A reply, read from the body of a chat completion, whether that came whole or as a stream."""

import json
import math
import re
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from loco_ray.model.replies import has_thinking, without_thinking

Document = dict[str, Any]

# Some servers give tokens as their vocabulary spells them.
_VOCABULARY_SPACES = str.maketrans({"\u0120": " ", "\u2581": " ", "\u010a": "\n"})
# Each provider has words of its own for why a reply ended.
_BLOCKED = re.compile(r"filter|safety|prohibited|blocklist|recitation|spii|sensitive|refusal|guardrail|moderat")
_FAILED = re.compile(r"error|fail|insufficient|abort|cancel|time_?out|overload")
_CUT = re.compile(r"length|max_tokens|context_window")
_THINKING_FIELDS = ("reasoning", "reasoning_content")


class Reply(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    text: str
    """Without any thinking."""
    is_cut: bool = False
    is_filtered: bool = False
    first_token: str = ""
    """The first of the text that is not white space or markup."""
    candidates: tuple[tuple[str, float], ...] = ()
    """The likeliest tokens in its place, and their probabilities."""
    has_thought: bool = Field(False, exclude=True)
    prompt_tokens: int = Field(0, exclude=True)
    """How many the endpoint says that it read."""

    @property
    def is_blank(self) -> bool:
        """Nothing was said, and for no stated reason, which is how many failures look."""
        return not (self.text or self.is_cut or self.is_filtered)


BLANK = Reply(text="")
FILTERED = Reply(text="", is_filtered=True)


class FailedReply(Exception):
    """The endpoint began a reply and says that it could not finish it."""


def documents_in(body: str) -> list[Document]:
    """The body's one JSON document, or each event of a stream."""
    # Not splitlines, which also splits at characters that JSON leaves unescaped.
    events = [line.removeprefix("data:").strip() for line in body.split("\n") if line.startswith("data:")]
    return [json.loads(event) for event in events or [body] if event != "[DONE]"]


def error_in(documents: list[Document]) -> object:
    """The error that a gateway or a stream met after it had sent a status of 200, if any."""
    errors = (each if each.get("object") == "error" else each.get("error") for each in documents)
    return next(filter(None, errors), None)


def read_reply(documents: list[Document]) -> Reply:
    """Blank where there are no choices. Raises ValueError for anything but a chat completion."""
    if not any("choices" in document for document in documents):
        raise ValueError("not a chat completion")
    choices = [document["choices"][0] for document in documents if document.get("choices")]
    ending = " ".join(str(choice.get("finish_reason") or "") for choice in choices).lower()
    messages = [choice.get("message") or choice.get("delta") or {} for choice in choices]
    if _BLOCKED.search(ending) or any(message.get("refusal") for message in messages):
        return FILTERED
    if (error := error_in(choices)) or _FAILED.search(ending):
        raise FailedReply(json.dumps(error or ending))
    if not any(messages) and any("text" in choice for choice in choices):
        raise ValueError("not a chat completion")
    parts = [part for message in messages for part in _parts(message)]
    written = "".join(part.get("text") or "" for part in parts if not _is_thinking(part))
    text = without_thinking(written).strip()
    tokens = [token for choice in choices for token in (choice.get("logprobs") or {}).get("content") or []]
    first = _first_token(tokens, text)
    usage = documents[-1].get("usage") or {}
    hidden_thinking = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    return Reply(
        text=text,
        is_cut=bool(_CUT.search(ending)),
        first_token=_spelling(first),
        candidates=_candidates(first),
        has_thought=bool(hidden_thinking) or has_thinking(written) or any(map(_is_thinking, parts)),
        prompt_tokens=usage.get("prompt_tokens") or 0,
    )


def _parts(message: Document) -> list[Document]:
    content = message.get("content") or ""
    parts = [{"text": content}] if isinstance(content, str) else content
    return parts + [{"type": "thinking"} for name in _THINKING_FIELDS if str(message.get(name) or "").strip()]


def _is_thinking(part: Document) -> bool:
    return part.get("type") in ("thinking", "reasoning")


def _spelling(token: Document) -> str:
    return (token.get("token") or "").translate(_VOCABULARY_SPACES)


def _first_token(tokens: list[Document], text: str) -> Document:
    """The tokens may include those of the thinking, even where the message has that in a field of its own."""
    spellings = list(map(_spelling, tokens))
    start = "".join(spellings).rfind(text)
    end = 0
    for token, spelling in zip(tokens, spellings, strict=True):
        end += len(spelling)
        if end > start and any(map(str.isalnum, spelling)):
            return token
    return {}


def _candidates(token: Document) -> tuple[tuple[str, float], ...]:
    listed = token.get("top_logprobs") or []
    if listed and _spelling(token) not in map(_spelling, listed):  # It was sampled from further down.
        listed = [*listed, token]
    known = [each for each in listed if each.get("logprob") is not None and not math.isnan(each["logprob"])]
    return tuple((_spelling(each), math.exp(min(each["logprob"], 0))) for each in known)
