"""Statements as token ids: a prompt, and the two labels that may follow it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from loco_ray.config.sections import PromptFormat
from loco_ray.errors import InputError
from loco_ray.model.prompts import render

Tokens = tuple[int, ...]


class Question(NamedTuple):
    prompt: Tokens
    labels: tuple[Tokens, Tokens]
    """Positive, then negative."""


class QuestionEncoder:
    def __init__(self, tokenizer: Any, *, encoder_decoder: bool, chat_template: bool, max_tokens: int | None) -> None:
        if chat_template and not tokenizer.chat_template:
            raise InputError(f"model.chat_template is on, but {tokenizer.name_or_path} has no chat template.")
        self._tokenizer, self._max_tokens = tokenizer, max_tokens
        self._encoder_decoder, self._chat = encoder_decoder, chat_template
        # A chat template writes its own BOS. Some tokenizers also append EOS, which would end a causal prompt.
        adds_bos = tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id
        self._start: Tokens = (tokenizer.bos_token_id,) if adds_bos and not (chat_template or encoder_decoder) else ()
        self._labels: dict[tuple, tuple[Tokens, Tokens]] = {}

    def encode(self, statements: Sequence[str], prompts: Sequence[PromptFormat]) -> list[Question]:
        parts = [self._texts(statement, prompt) for statement, prompt in zip(statements, prompts, strict=True)]
        contexts = self._tokens([context for context, _ in parts], special=self._encoder_decoder)
        questions = [self._question(tokens, *part) for tokens, part in zip(contexts, parts, strict=True)]
        for statement, question in zip(statements, questions, strict=True):
            length = len(question.prompt) + (0 if self._encoder_decoder else max(map(len, question.labels)) - 1)
            if self._max_tokens and length > self._max_tokens:
                cause = f"takes {length} tokens with its prompt, and the model reads {self._max_tokens}"
                raise InputError(f"the statement {statement[:40]!r}... {cause}.")
        return questions

    def _texts(self, statement: str, prompt: PromptFormat) -> tuple[str, tuple[str, str]]:
        context, yes, no = render(prompt, statement), prompt.positive.strip(), prompt.negative.strip()
        if self._chat:
            turn = [{"role": "user", "content": context}]
            return self._tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True), (yes, no)
        if self._encoder_decoder:
            return context, (yes, no)
        # A space belongs to the token after it, whether the template or the label supplied it.
        gap = " " if context.endswith(" ") or prompt.positive.startswith(" ") or not context[-1].isspace() else ""
        return context.rstrip(" "), (gap + yes, gap + no)

    def _tokens(self, texts: list[str], special: bool = False) -> list[Tokens]:
        encoded = self._tokenizer(texts, add_special_tokens=special, return_attention_mask=False) if texts else None
        return [self._start + tuple(ids) for ids in encoded["input_ids"]] if encoded else []

    def _question(self, tokens: Tokens, context: str, labels: tuple[str, str]) -> Question:
        # A label's tokens depend on what comes just before it, and not on the rest of the prompt.
        key = (labels, () if self._encoder_decoder else tokens[-2:])
        if key in self._labels:
            return Question(tokens, self._labels[key])
        if self._encoder_decoder:
            (yes, no), kept = self._tokens(list(labels)), len(tokens)
        else:
            yes, no = self._tokens([context + label for label in labels])
            kept = next(
                (i for i, ids in enumerate(zip(tokens, yes, no, strict=False)) if len(set(ids)) > 1), len(tokens)
            )
            yes, no = yes[kept:], no[kept:]
        if yes == no or not (yes and no and kept):
            raise InputError(f"this model's tokenizer cannot tell the labels {labels[0]!r} and {labels[1]!r} apart.")
        if kept == len(tokens) and len(self._labels) < 10_000:
            self._labels[key] = (yes, no)
        return Question(tokens[:kept], (yes, no))
