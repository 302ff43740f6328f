"""Our scorer against padded transformers that projects the last position only."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.common import Result, race, ratio, silver_statements
from loco_ray.config import ModelConfig
from loco_ray.model.hub import model_source
from loco_ray.model.loading import load_scorer
from loco_ray.model.prompts import BUILT_IN, render

_PROMPT = BUILT_IN["true-false"]
_BATCH = 32


def padded_scores(model: Any, tokenizer: Any, statements: Sequence[str]) -> list[float]:
    """What a competent user would write: sorted by length, padded on the left, no cache, one row of logits."""
    labels = [tokenizer.encode(label, add_special_tokens=False)[0] for label in (_PROMPT.positive, _PROMPT.negative)]
    rows = tokenizer([render(_PROMPT, statement) for statement in statements])["input_ids"]
    order, p = sorted(range(len(rows)), key=lambda index: len(rows[index])), torch.zeros(len(rows))
    for start in range(0, len(order), _BATCH):
        chosen = order[start : start + _BATCH]
        batch = tokenizer.pad({"input_ids": [rows[i] for i in chosen]}, return_tensors="pt", padding_side="left").to(
            model.device
        )
        positions = (batch["attention_mask"].cumsum(-1) - 1).clamp(min=0)
        with torch.no_grad():
            logits = model(**batch, position_ids=positions, logits_to_keep=1, use_cache=False).logits
        p[chosen] = logits[:, -1, labels].float().softmax(-1)[:, 0].cpu()
    return p.tolist()


def measure(data: Path, rounds: int) -> Result:
    statements, config = silver_statements(data, 320), ModelConfig(dtype="float32")
    scorer, source = load_scorer(config), model_source(config)
    plain = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32, device_map={"": scorer.device})
    tokenizer = AutoTokenizer.from_pretrained(source)
    sides = {
        "ours": lambda: scorer.score(statements, _PROMPT).p,
        "padded": lambda: padded_scores(plain, tokenizer, statements),
        # Our model has faster products on some processors. This side has them too, and so shows the tree's part.
        "same_kernels": lambda: padded_scores(scorer.model, tokenizer, statements),
    }
    torch.testing.assert_close(sides["ours"](), sides["padded"](), atol=1e-4, rtol=0)
    seconds = race(sides, rounds)
    return {
        "ratio": ratio(seconds["padded"], seconds["ours"]),
        "ratio_with_same_kernels": ratio(seconds["same_kernels"], seconds["ours"]),
        "statements_per_second": len(statements) / median(seconds["ours"]),
        "baseline_per_second": len(statements) / median(seconds["padded"]),
    }
