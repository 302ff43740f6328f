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
from benchmarks.peak import peak_flops, useful_flops
from loco_ray.model.loading import load_scorer
from loco_ray.model.prompts import render
from loco_ray.model.quantization import import_bitsandbytes_offline

SKIPPED: Result = {"ratio": None, "skipped": "lm-evaluation-harness is not installed: pip install '.[benchmarks]'"}
STATEMENTS = {"cpu": 160, "cuda": 4096}
_BATCH_SIZES = {"cpu": (8, 16, 32, 64), "cuda": (64, 128, 256, 512)}


def harness_scores(harness: Any, statements: Sequence[str]) -> list[float]:
    """The harness answers a statement's two requests from one forward pass."""
    from lm_eval.api.instance import Instance

    pairs = [(render(PROMPT, text), label) for text in statements for label in (PROMPT.positive, PROMPT.negative)]
    requests = [Instance("loglikelihood", {}, pair, index) for index, pair in enumerate(pairs)]
    replies = harness.loglikelihood(requests, disable_tqdm=True)
    return torch.tensor([value for value, _ in replies]).view(-1, 2).softmax(-1)[:, 0].tolist()


def fastest_harness(model: Any, tokenizer: Any, statements: Sequence[str]) -> Any:
    import_bitsandbytes_offline()  # The harness would import it without our guard.
    from lm_eval.models.huggingface import HFLM

    logging.getLogger("lm_eval").setLevel(logging.ERROR)  # It warns of a loaded model, with which it fetches nothing.
    sizes = _BATCH_SIZES[model.device.type]
    harnesses = [HFLM(model, tokenizer=tokenizer, batch_size=size) for size in sizes]
    harness_scores(harnesses[0], statements[: min(sizes)])
    return min(harnesses, key=lambda harness: timed(partial(harness_scores, harness, statements[: max(sizes)])))


def measure(data: Path, rounds: int) -> Result:
    if not find_spec("lm_eval"):
        return SKIPPED
    scorer, (plain, tokenizer) = load_scorer(MODEL), load_plain()
    statements = silver_statements(data, STATEMENTS[scorer.device.type])
    theirs = fastest_harness(plain, tokenizer, statements)
    torch.testing.assert_close(
        scorer.score(statements, PROMPT).p, harness_scores(theirs, statements), atol=1e-4, rtol=0
    )
    same_kernels = type(theirs)(scorer.model, tokenizer=tokenizer, batch_size=theirs.batch_size)
    flops = useful_flops(plain.config, scorer.encoder.encode(statements, [PROMPT] * len(statements)))
    sides = {
        "ours": lambda: scorer.score(statements, PROMPT),
        "harness": lambda: harness_scores(theirs, statements),
        "same_kernels": lambda: harness_scores(same_kernels, statements),
    }
    seconds = race(sides, rounds)
    return {
        "ratio": ratio(seconds["harness"], seconds["ours"]),
        "ratio_with_same_kernels": ratio(seconds["same_kernels"], seconds["ours"]),
        "share_of_peak": flops / median(seconds["ours"]) / peak_flops(scorer.device),
        "statements_per_second": len(statements) / median(seconds["ours"]),
        "baseline_per_second": len(statements) / median(seconds["harness"]),
        "baseline_batch_size": theirs.batch_size,
    }
