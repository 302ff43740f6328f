"""Our scorer against padded transformers that projects the last position only."""

from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

import torch

from benchmarks.common import Result, race, ratio, silver_statements
from benchmarks.padded import MODEL, PROMPT, load_plain, padded_log_odds, tokenize
from benchmarks.peak import peak_flops, useful_flops
from loco_ray.model.loading import load_scorer

_STATEMENTS = {"cpu": 320, "cuda": 8192}
_BATCH = {"cpu": 32, "cuda": 256}


def padded_scores(model: Any, tokenizer: Any, statements: Sequence[str]) -> list[float]:
    """Sorted by length, so that there is next to no padding."""
    rows, size = tokenize(tokenizer, statements), _BATCH[model.device.type]
    order, p = sorted(range(len(rows)), key=lambda index: len(rows[index])), torch.zeros(len(rows))
    with torch.inference_mode():
        for chosen in (order[start : start + size] for start in range(0, len(order), size)):
            p[chosen] = padded_log_odds(model, tokenizer, [rows[index] for index in chosen]).float().sigmoid().cpu()
    return p.tolist()


def measure(data: Path, rounds: int) -> Result:
    scorer, (plain, tokenizer) = load_scorer(MODEL), load_plain()
    statements = silver_statements(data, _STATEMENTS[scorer.device.type])
    sides = {
        "ours": lambda: scorer.score(statements, PROMPT).p,
        "padded": lambda: padded_scores(plain, tokenizer, statements),
        # Our model has faster products on some processors. This side has them too, and so shows the scorer's part.
        "same_kernels": lambda: padded_scores(scorer.model, tokenizer, statements),
    }
    torch.testing.assert_close(sides["ours"](), sides["padded"](), atol=1e-4, rtol=0)
    seconds = race(sides, rounds)
    flops = useful_flops(plain.config, scorer.encoder.encode(statements, [PROMPT] * len(statements)))
    return {
        "ratio": ratio(seconds["padded"], seconds["ours"]),
        "ratio_with_same_kernels": ratio(seconds["same_kernels"], seconds["ours"]),
        "share_of_peak": flops / median(seconds["ours"]) / peak_flops(scorer.device),
        "peak_gflops": peak_flops(scorer.device) / 1e9,
        "statements_per_second": len(statements) / median(seconds["ours"]),
        "baseline_per_second": len(statements) / median(seconds["padded"]),
    }
