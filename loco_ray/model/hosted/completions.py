"""A reply, read from the body of a chat completion, whether that came whole or as a stream."""

import json
import math
from typing import Any

from pydantic import BaseModel, ConfigDict

from loco_ray.model.replies import without_thinking

Document = dict[str, Any]

# Some servers give tokens as their vocabulary spells them.
_VOCABULARY_SPACES = str.maketrans({"\u0120": " ", "\u2581": " ", "\u010a": "\n"})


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


FILTERED = Reply(text="", is_filtered=True)


def documents_in(body: str) -> list[Document]:
    """The body's one JSON document, or each event of a stream."""
    # Not splitlines, which also splits at characters that JSON leaves unescaped.
    events = [line.removeprefix("data:").strip() for line in body.split("\n") if line.startswith("data:")]
    return [json.loads(event) for event in events or [body] if event != "[DONE]"]


def read_reply(documents: list[Document]) -> Reply | None:
    """None where there are no choices. Raises ValueError for anything but a chat completion."""
    if not any("choices" in document for document in documents):
        raise ValueError("not a chat completion")
    choices = [document["choices"][0] for document in documents if document.get("choices")]
    if not choices:
        return None
    endings = [choice.get("finish_reason") for choice in choices]
    messages = [choice.get("message") or choice.get("delta") or {} for choice in choices]
    if "content_filter" in endings or any(message.get("refusal") for message in messages):
        return FILTERED
    if not any("message" in choice or "delta" in choice for choice in choices):
        raise ValueError("not a chat completion")
    text = without_thinking("".join(map(_text, messages))).strip()
    tokens: list[Document] = []
    for choice in choices:
        tokens += (choice.get("logprobs") or {}).get("content") or []
    first = _first_token(tokens, text)
    return Reply(text=text, is_cut="length" in endings, first_token=_spelling(first), candidates=_candidates(first))


def _text(message: Document) -> str:
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "".join(part.get("text", "") for part in content)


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
