"""A causal model on running text: its perplexity, and how far tuning has moved it from the base model."""

import copy
import random
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, kl_div

from loco_ray.config.sections import AnchorConfig, PerplexityConfig
from loco_ray.errors import InputError


def windows(length: int, config: PerplexityConfig) -> list[tuple[int, int, int]]:
    """Each window's start, first predicted token and end. Every token but the first is predicted once."""
    found, start, first = [], 0, 1
    while first < length:
        end = min(start + config.window, length)
        found.append((start, first, end))
        start, first = start + (config.stride or config.window // 2), end
    return found


def nll(model: Any, tokenizer: Any, text: str, config: PerplexityConfig, part: slice) -> tuple[float, int]:
    """The summed negative log-likelihood of the tokens that this part of the windows predicts, and their number."""
    tokens, total, count = _tokens(tokenizer, text)[: config.max_tokens].to(model.device), 0.0, 0
    for start, first, end in windows(len(tokens), config)[part]:
        with torch.inference_mode():
            logits = model(input_ids=tokens[None, start:end], use_cache=False).logits[0, first - start - 1 : -1]
        total += cross_entropy(logits.float(), tokens[first:end], reduction="sum").item()
        count += end - first
    return total, count


class Anchor:
    """KL(base || tuned) of the next token, on a passage of a text."""

    def __init__(self, model: Any, tokenizer: Any, text: str, config: AnchorConfig) -> None:
        self._model, self._tokens = model, _tokens(tokenizer, text).to(model.device)
        self._length = min(config.tokens, len(self._tokens))
        if not self._length:
            raise InputError(f"{config.text}: holds no text.")
        self._frozen = None if hasattr(model, "peft_config") else copy.deepcopy(model).requires_grad_(False).eval()

    def __call__(self, draw: random.Random) -> Tensor:
        start = draw.randint(0, len(self._tokens) - self._length)
        passage = self._tokens[None, start : start + self._length]
        with torch.no_grad(), self._base() as base:
            target = _log_probabilities(base, passage)
        return kl_div(_log_probabilities(self._model, passage), target, reduction="batchmean", log_target=True)

    @contextmanager
    def _base(self) -> Iterator[Any]:
        if self._frozen:
            yield self._frozen
            return
        was_training = self._model.training
        with self._model.disable_adapter():
            yield self._model.eval()
        self._model.train(was_training)


def _log_probabilities(model: Any, passage: Tensor) -> Tensor:
    return model(input_ids=passage, use_cache=False).logits[0].float().log_softmax(-1)


@lru_cache(1)
def _tokens(tokenizer: Any, text: str) -> Tensor:
    return torch.tensor(tokenizer(text, verbose=False)["input_ids"], dtype=torch.long)
