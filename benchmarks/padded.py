"""The baselines' model: plain transformers on padded batches, projecting the last position only."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForCausalLM, AutoTokenizer

from loco_ray.config.model import ModelConfig
from loco_ray.model.devices import default_device
from loco_ray.model.hub import model_source
from loco_ray.model.prompts import BUILT_IN, render

MODEL = ModelConfig(dtype="float32")
PROMPT = BUILT_IN["true-false"]


def load_plain() -> tuple[Any, Any]:
    source = model_source(MODEL)
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32, device_map={"": default_device()})
    return model, AutoTokenizer.from_pretrained(source)


def tokenize(tokenizer: Any, statements: Sequence[str]) -> list[list[int]]:
    return tokenizer([render(PROMPT, statement) for statement in statements])["input_ids"]


def padded_logits(model: Any, tokenizer: Any, rows: list[list[int]]) -> Tensor:
    """The next token's logits from one forward pass, padded on the left to its longest row and with no cache."""
    batch = tokenizer.pad({"input_ids": rows}, return_tensors="pt", padding_side="left").to(model.device)
    positions = (batch["attention_mask"].cumsum(-1) - 1).clamp(min=0)
    return model(**batch, position_ids=positions, logits_to_keep=1, use_cache=False).logits[:, -1]


def padded_log_odds(model: Any, tokenizer: Any, rows: list[list[int]]) -> Tensor:
    yes, no = (tokenizer.encode(label, add_special_tokens=False)[0] for label in (PROMPT.positive, PROMPT.negative))
    logits = padded_logits(model, tokenizer, rows)
    return logits[:, yes] - logits[:, no]
