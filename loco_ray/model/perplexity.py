"""A causal model's perplexity on running text."""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from loco_ray.config.sections import PerplexityConfig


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


@lru_cache(1)
def _tokens(tokenizer: Any, text: str) -> Tensor:
    return torch.tensor(tokenizer(text, verbose=False)["input_ids"], dtype=torch.long)
