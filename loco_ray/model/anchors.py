"""How far tuning has moved a causal model from the base model, on running text and in chat."""

import copy
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import kl_div

from loco_ray.config.sections import AnchorConfig
from loco_ray.errors import InputError
from loco_ray.model.chats import Exchange
from loco_ray.model.encoding import user_turn


class Drift:
    """KL(base || tuned) of the next token."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._frozen: Any = None

    def remember_base(self) -> None:
        """Call it before any tuning. Only a model with no adapter to turn off needs a copy."""
        if self._frozen is None and not hasattr(self._model, "peft_config"):
            self._frozen = copy.deepcopy(self._model).requires_grad_(False).eval()

    def __call__(self, tokens: Sequence[int], first: int = 0) -> Tensor:
        """The mean over the positions from `first` on."""
        passage = torch.tensor([tokens], device=self._model.device)
        with torch.no_grad(), self._base() as base:
            target = _log_probabilities(base, passage, first)
        return kl_div(_log_probabilities(self._model, passage, first), target, reduction="batchmean", log_target=True)

    @contextmanager
    def _base(self) -> Iterator[Any]:
        if self._frozen is not None:
            yield self._frozen
            return
        was_training = self._model.training
        with self._model.disable_adapter():
            yield self._model.eval()
        self._model.train(was_training)


class TextAnchor:
    """The drift on a passage of a text."""

    def __init__(self, drift: Drift, tokenizer: Any, text: str, config: AnchorConfig) -> None:
        self._tokens = tokenizer(text, verbose=False)["input_ids"]
        self._length = min(config.tokens, len(self._tokens))
        if not self._length:
            raise InputError(f"{config.text}: holds no text.")
        self._drift = drift
        drift.remember_base()

    def __call__(self, draw: random.Random) -> Tensor:
        start = draw.randint(0, len(self._tokens) - self._length)
        return self._drift(self._tokens[start : start + self._length])


class ChatAnchor:
    """The drift along the reply of one chat. The reply only leads the way: the base model says what is right."""

    def __init__(self, drift: Drift, tokenizer: Any, chats: Sequence[Exchange]) -> None:
        self._tokenizer, self._chats, self._drift = tokenizer, chats, drift
        drift.remember_base()

    def __call__(self, draw: random.Random) -> Tensor:
        message, reply = draw.choice(self._chats)
        texts = [user_turn(self._tokenizer, message), reply]
        asked, answered = self._tokenizer(texts, add_special_tokens=False)["input_ids"]
        return self._drift(asked + answered, first=len(asked) - 1)


def _log_probabilities(model: Any, passage: Tensor, first: int) -> Tensor:
    kept = passage.shape[1] - first
    logits = model(input_ids=passage, use_cache=False, logits_to_keep=kept).logits
    return logits[0, -kept:].float().log_softmax(-1)
