"""Our scorer against lm-evaluation-harness's `loglikelihood`, at the best of several batch sizes."""

import logging
from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from statistics import median
from typing import Any

import torch

from benchmarks.common import Result, race, ratio, silver_statements, timed
from benchmarks.padded import MODEL, PROMPT, load_plain
from loco_ray.model.loading import load_scorer
from loco_ray.model.prompts import render

_STATEMENTS = {"cpu": 160, "cuda": 4096}
_BATCH_SIZES = {"cpu": (8, 16, 32, 64), "cuda": (64, 128, 256, 512)}


def harness_scores(harness: Any, statements: Sequence[str]) -> list[float]:
    """The harness answers a statement's two requests from one forward pass."""
    from lm_eval.api.instance import Instance

    pairs = [(render(PROMPT, text), label) for text in statements for label in (PROMPT.positive, PROMPT.negative)]
    requests = [Instance("loglikelihood", {}, pair, index) for index, pair in enumerate(pairs)]
    replies = harness.loglikelihood(requests, disable_tqdm=True)
    return torch.tensor([value for value, _ in replies]).view(-1, 2).softmax(-1)[:, 0].tolist()


def measure(data: Path, rounds: int) -> Result:
    if not find_spec("lm_eval"):
        return {"ratio": None, "skipped": "lm-evaluation-harness is not installed: pip install '.[benchmarks]'"}
    from lm_eval.models.huggingface import HFLM

    logging.getLogger("lm_eval").setLevel(logging.ERROR)  # It warns of a loaded model, with which it fetches nothing.
    scorer, (plain, tokenizer) = load_scorer(MODEL), load_plain()
    statements, sizes = silver_statements(data, _STATEMENTS[scorer.device.type]), _BATCH_SIZES[scorer.device.type]
    theirs = {size: partial(harness_scores, HFLM(plain, tokenizer=tokenizer, batch_size=size)) for size in sizes}
    torch.testing.assert_close(scorer.score(statements, PROMPT).p, theirs[max(sizes)](statements), atol=1e-4, rtol=0)
    best = min(sizes, key=lambda size: timed(partial(theirs[size], statements[: max(sizes)])))
    same_kernels = HFLM(scorer.model, tokenizer=tokenizer, batch_size=best)
    sides = {
        "ours": lambda: scorer.score(statements, PROMPT),
        "harness": lambda: theirs[best](statements),
        "same_kernels": lambda: harness_scores(same_kernels, statements),
    }
    seconds = race(sides, rounds)
    return {
        "ratio": ratio(seconds["harness"], seconds["ours"]),
        "ratio_with_same_kernels": ratio(seconds["same_kernels"], seconds["ours"]),
        "statements_per_second": len(statements) / median(seconds["ours"]),
        "baseline_per_second": len(statements) / median(seconds["harness"]),
        "baseline_batch_size": best,
    }
