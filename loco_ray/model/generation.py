"""Answers read from the text that a model writes."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor

from loco_ray.config.model import PromptFormat
from loco_ray.model.encoding import Tokens, user_turn
from loco_ray.model.layout import by_length, pad_right
from loco_ray.model.replies import THINKING_MARKS, read_choice, without_thinking

_BATCH_TOKENS = 4096


class Decoding(NamedTuple):
    new_tokens: int = 4
    temperature: float | None = None
    """None is greedy."""
    seed: int = 0


def generate(model: Any, tokenizer: Any, prompts: Sequence[Tokens], decoding: Decoding) -> list[str]:
    replies, pad = [""] * len(prompts), tokenizer.pad_token_id or 0
    unwritten = _unwritten_tokens(tokenizer)
    for group in by_length([len(prompt) + decoding.new_tokens for prompt in prompts], _BATCH_TOKENS):
        rows = [prompts[index] for index in group]
        width = max(map(len, rows))
        inputs: dict[str, Any] = {
            "input_ids": [[pad] * (width - len(row)) + list(row) for row in rows],
            "attention_mask": [[0] * (width - len(row)) + [1] * len(row) for row in rows],
        }
        if model.config.is_encoder_decoder:  # An encoder may count positions from the left edge.
            inputs = pad_right(rows, pad)
        written = model.generate(
            **{name: torch.as_tensor(values, device=model.device) for name, values in inputs.items()},
            max_new_tokens=decoding.new_tokens,
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            pad_token_id=pad,
            logits_processor=transformers.LogitsProcessorList(
                [_Sampler(rows, decoding, model.device)] if decoding.temperature else []
            ),
        )
        new = written if model.config.is_encoder_decoder else written[:, width:]
        for index, ids in zip(group, new.tolist(), strict=True):
            replies[index] = tokenizer.decode([token for token in ids if token not in unwritten])
    return replies


def _unwritten_tokens(tokenizer: Any) -> set[int]:
    """The special tokens, but for the marks without which thinking would pass for the answer."""
    special = {number: str(token) for number, token in tokenizer.added_tokens_decoder.items() if token.special}
    marks = {*THINKING_MARKS, *THINKING_MARKS.values()}
    return {number for number in (*special, *tokenizer.all_special_ids) if special.get(number) not in marks}


def replies_to(model: Any, tokenizer: Any, messages: Sequence[str], new_tokens: int) -> list[str]:
    """Each message opens a chat of its own."""
    turns = [user_turn(tokenizer, message) for message in messages]
    prompts = [tuple(ids) for ids in tokenizer(turns, add_special_tokens=False)["input_ids"]]
    return generate(model, tokenizer, prompts, Decoding(new_tokens))


def read_answer(reply: str, prompt: PromptFormat) -> bool | None:
    """The label that opens the answer, or else the one that the reply asserts. None for an invalid reply."""
    labels = [prompt.positive.strip(), prompt.negative.strip()]
    reply = without_thinking(reply)
    # A model that was shown examples goes on to invent the next one, with an answer of its own.
    own = reply.partition(f"\n{prompt.template.split()[0]}")[0]
    # Reasoning may open with a label, as in "no calf can fly".
    reasons = prompt.template.rstrip().endswith("Reasoning:")
    opening = own.partition("Answer:")[2] if reasons else reply
    for label in sorted(labels, key=len, reverse=True):
        if re.match(rf"[\s\"'*]*{re.escape(label)}(?!\w)", opening, re.IGNORECASE):
            return label == labels[0]
    choice = read_choice(opening if reasons else own, labels)
    return None if choice is None else choice == labels[0]


class _Sampler:
    """With Gumbel noise the likeliest token is a sample. Each prompt has its own, whichever share its batch."""

    def __init__(self, prompts: Sequence[Tokens], decoding: Decoding, device: torch.device) -> None:
        self._temperature = decoding.temperature or 1
        digests = (hashlib.sha256(f"{decoding.seed} {prompt}".encode()).digest() for prompt in prompts)
        self._generators = [torch.Generator(device).manual_seed(int.from_bytes(digest[:7])) for digest in digests]

    def __call__(self, _: Tensor, scores: Tensor) -> Tensor:
        waits = torch.empty(scores.shape, device=scores.device)
        for row, generator in zip(waits, self._generators, strict=True):
            row.exponential_(generator=generator)
        return scores / self._temperature - waits.log()
