"""Statements as token ids: a prompt, and the two labels that may follow it."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from loco_ray.config.model import PromptFormat
from loco_ray.errors import InputError
from loco_ray.model.prompts import render

Tokens = tuple[int, ...]

_CHAT_DATE = datetime(2024, 7, 26)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(?P<layout>.*?)\1\s*\)""")


class Question(NamedTuple):
    prompt: Tokens
    labels: tuple[Tokens, Tokens]
    """Positive, then negative."""


class _Text(NamedTuple):
    context: str
    labels: tuple[str, str]
    start: Tokens


def user_turn(tokenizer: Any, message: str) -> str:
    """A chat up to where the model's reply begins. It is the same on any day, and asks for no thinking."""
    # A template can be handed no function, so its calls for the date are replaced in its text.
    template = _TODAY.sub(lambda call: repr(_CHAT_DATE.strftime(call["layout"])), tokenizer.get_chat_template())
    return tokenizer.apply_chat_template(
        [{"role": "user", "content": message}],
        tokenize=False,
        add_generation_prompt=True,
        chat_template=template,
        enable_thinking=False,
        thinking=False,
    )


class QuestionEncoder:
    def __init__(self, tokenizer: Any, *, encoder_decoder: bool, max_tokens: int | None) -> None:
        self._tokenizer, self._max_tokens = tokenizer, max_tokens
        self._encoder_decoder = encoder_decoder
        adds_bos = tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id
        self._start: Tokens = (tokenizer.bos_token_id,) if adds_bos and not encoder_decoder else ()
        self._labels: dict[tuple, tuple[Tokens, Tokens]] = {}

    def encode(self, statements: Sequence[str], prompts: Sequence[PromptFormat]) -> list[Question]:
        texts = [self._text(statement, prompt) for statement, prompt in zip(statements, prompts, strict=True)]
        contexts = self._tokens([text.context for text in texts], special=self._encoder_decoder)
        questions = [self._question(tokens, text) for tokens, text in zip(contexts, texts, strict=True)]
        for statement, question in zip(statements, questions, strict=True):
            length = len(question.prompt) + (0 if self._encoder_decoder else max(map(len, question.labels)) - 1)
            if self._max_tokens and length > self._max_tokens:
                cause = f"takes {length} tokens with its prompt, and the model reads {self._max_tokens}"
                raise InputError(f"the statement {statement[:40]!r}... {cause}.")
        return questions

    def _text(self, statement: str, prompt: PromptFormat) -> _Text:
        context, yes, no = render(prompt, statement), prompt.positive.strip(), prompt.negative.strip()
        if prompt.chat and self._tokenizer.chat_template:
            return _Text(user_turn(self._tokenizer, context), (yes, no), ())  # A template writes its own BOS.
        if self._encoder_decoder:
            return _Text(context, (yes, no), ())
        if prompt.chat:
            context = f"User: {context}\nAssistant:"
        # A space belongs to the token after it, whether the template or the label supplied it.
        gap = " " if context.endswith(" ") or prompt.positive.startswith(" ") or not context[-1].isspace() else ""
        return _Text(context.rstrip(" "), (gap + yes, gap + no), self._start)

    def _tokens(self, texts: list[str], special: bool = False) -> list[Tokens]:
        """Special tokens are for encoders alone: some tokenizers append EOS, which would end a causal prompt."""
        encoded = self._tokenizer(texts, add_special_tokens=special, return_attention_mask=False) if texts else None
        return [tuple(ids) for ids in encoded["input_ids"]] if encoded else []

    def _question(self, tokens: Tokens, text: _Text) -> Question:
        context, labels, start = text
        tokens = start + tokens
        # A label's tokens depend on what comes just before it, and not on the rest of the prompt.
        key = (labels, () if self._encoder_decoder else tokens[-2:])
        if key in self._labels:
            return Question(tokens, self._labels[key])
        if self._encoder_decoder:
            (yes, no), kept = self._tokens(list(labels)), len(tokens)
        else:
            yes, no = (start + whole for whole in self._tokens([context + label for label in labels]))
            kept = next(
                (i for i, ids in enumerate(zip(tokens, yes, no, strict=False)) if len(set(ids)) > 1), len(tokens)
            )
            yes, no = yes[kept:], no[kept:]
        if yes == no or not (yes and no and kept):
            raise InputError(f"this model's tokenizer cannot tell the labels {labels[0]!r} and {labels[1]!r} apart.")
        if kept == len(tokens) and len(self._labels) < 10_000:
            self._labels[key] = (yes, no)
        return Question(tokens[:kept], (yes, no))
