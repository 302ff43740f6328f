"""Statements and questions as token ids: a prompt, and the labels that may follow it."""

import re
from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

from jinja2 import TemplateError

from loco_ray.config.model import PromptFormat
from loco_ray.errors import InputError
from loco_ray.model.askings import Asking
from loco_ray.model.prompts import render

Tokens = tuple[int, ...]

_CHAT_DATE = datetime(2024, 7, 26)
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(?P<layout>.*?)\1\s*\)""")


class Question(NamedTuple):
    prompt: Tokens
    labels: tuple[Tokens, ...]
    """Positive, then negative; or one for each option."""


class _Text(NamedTuple):
    context: str
    labels: tuple[str, ...]
    start: Tokens


def user_turn(tokenizer: Any, message: str, system: str = "") -> str:
    """A chat up to where the model's reply begins. It is the same on any day, and asks for no thinking."""
    # A template can be handed no function, so its calls for the date are replaced in its text.
    template = _TODAY.sub(lambda call: repr(_CHAT_DATE.strftime(call["layout"])), tokenizer.get_chat_template())
    turns = [{"role": "system", "content": system}] if system else []
    try:
        return tokenizer.apply_chat_template(
            [*turns, {"role": "user", "content": message}],
            tokenize=False,
            add_generation_prompt=True,
            chat_template=template,
            enable_thinking=False,
            thinking=False,
        )
    except TemplateError:
        if not system:
            raise
        return user_turn(tokenizer, f"{system}\n\n{message}")  # Some templates refuse a system turn.


class QuestionEncoder:
    def __init__(self, tokenizer: Any, *, encoder_decoder: bool, max_tokens: int | None) -> None:
        self._tokenizer, self._max_tokens = tokenizer, max_tokens
        self._encoder_decoder = encoder_decoder
        adds_bos = tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id
        self._start: Tokens = (tokenizer.bos_token_id,) if adds_bos and not encoder_decoder else ()
        self._labels: dict[tuple, tuple[Tokens, ...]] = {}

    def encode(self, statements: Sequence[str], prompts: Sequence[PromptFormat]) -> list[Question]:
        texts = [self._text(statement, prompt) for statement, prompt in zip(statements, prompts, strict=True)]
        return self._encoded(statements, texts, "statement")

    def encode_askings(self, askings: Sequence[Asking], system: str = "") -> list[Question]:
        texts = [self._asking_text(asking, system) for asking in askings]
        return self._encoded([asking.text for asking in askings], texts, "question")

    def _encoded(self, statements: Sequence[str], texts: Sequence[_Text], kind: str) -> list[Question]:
        contexts = self._tokens([text.context for text in texts], special=self._encoder_decoder)
        questions = [self._question(tokens, text) for tokens, text in zip(contexts, texts, strict=True)]
        for statement, question in zip(statements, questions, strict=True):
            longest = 1 if self._encoder_decoder else max(map(len, question.labels), default=1)
            length = len(question.prompt) + longest - 1
            if self._max_tokens and length > self._max_tokens:
                cause = f"takes {length} tokens with its prompt, and the model reads {self._max_tokens}"
                raise InputError(f"the {kind} {statement[:40]!r}... {cause}.")
        return questions

    def _text(self, statement: str, prompt: PromptFormat) -> _Text:
        context, yes, no = render(prompt, statement), prompt.positive.strip(), prompt.negative.strip()
        if (prompt.chat or prompt.system) and self._tokenizer.chat_template:
            return _Text(user_turn(self._tokenizer, context, prompt.system), (yes, no), ())  # It has its own BOS.
        if prompt.chat and not self._encoder_decoder:
            context = f"User: {context}\nAssistant:"
        context = _joined(prompt.system, context)
        if self._encoder_decoder:
            return _Text(context, (yes, no), ())
        # A space belongs to the token after it, whether the template or the label supplied it.
        gap = " " if context.endswith(" ") or prompt.positive.startswith(" ") or not context[-1].isspace() else ""
        return _Text(context.rstrip(" "), (gap + yes, gap + no), self._start)

    def _asking_text(self, asking: Asking, system: str) -> _Text:
        tokenizer, chats = self._tokenizer, self._tokenizer.chat_template and not self._encoder_decoder
        if asking.in_blank and not self._encoder_decoder:
            before, after = asking.around_the_blank()
            start: Tokens
            if system and chats:  # The sentence is then the model's reply.
                before, start = user_turn(tokenizer, asking.message, system) + before, ()
            else:
                before, start = _joined(system, asking.context, before), self._start
            opening = before.rstrip(" ")
            if not (opening or start):  # The first word needs something to follow.
                start = (tokenizer.eos_token_id,)
            return _Text(opening, tuple(before[len(opening) :] + option + after for option in asking.options), start)
        labels = asking.options if asking.in_blank else asking.letters
        if len(asking.options) == 1:
            labels = (asking.options[0] + (tokenizer.eos_token or ""),)
        if chats:
            return _Text(user_turn(tokenizer, asking.message, system), labels, ())
        gap = "" if self._encoder_decoder else " "
        return _Text(_joined(system, asking.message), tuple(gap + label for label in labels), self._start)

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
            own, kept = tuple(self._tokens(list(labels))), len(tokens)
        else:
            wholes = [start + whole for whole in self._tokens([context + label for label in labels])]
            kept = next(
                (i for i, ids in enumerate(zip(tokens, *wholes, strict=False)) if len(set(ids)) > 1), len(tokens)
            )
            own = tuple(whole[kept:] for whole in wholes)
        if (own[1:] and len(set(own)) == 1) or not (all(own) and kept):
            raise InputError(f"this model's tokenizer cannot tell the labels {labels[0]!r} and {labels[-1]!r} apart.")
        if kept == len(tokens) and len(self._labels) < 10_000:
            self._labels[key] = own
        return Question(tokens[:kept], own)


def _joined(*paragraphs: str) -> str:
    """The last one may be empty, and is then where the model goes on."""
    return "\n\n".join([*filter(None, paragraphs[:-1]), paragraphs[-1]])
