"""Scoring and LoRA steps in bfloat16 and nf4, against padded transformers and PEFT: a line of JSON for each.

One model is in memory at a time, and every round has other sentences, so that no kernel meets a shape twice.
"""

import gc
import json
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import torch
from torch.nn.functional import softplus

from benchmarks.common import Result, machine, timed
from benchmarks.gpu.random_models import save_random_model, sentences
from benchmarks.padded import PROMPT, padded_log_odds, tokenize
from benchmarks.peak import peak_flops, useful_flops
from benchmarks.scoring import padded_scores
from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import TrainConfig
from loco_ray.model.devices import default_device
from loco_ray.model.loading import load_for_tuning, load_pretrained, load_scorer, load_trainable

_SCORED = {"cpu": 64, "cuda": 1024}
_TRAINED = {"cpu": 16, "cuda": 64}
_ROUNDS = 4
_MEAN_GAP = 0.05
_TRAIN = TrainConfig(learning_rate=1e-5)

Work = Callable[[list[str]], list[float]]
"""Gives the probabilities of the sentences."""


class Side(NamedTuple):
    first: list[float]
    seconds: float
    peak_gb: float | None


def _run(work: Work, rounds: list[list[str]]) -> Side:
    """The first round only warms up."""
    gc.collect()
    if on_gpu := torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    first = work(rounds[0])
    seconds = median(timed(partial(work, texts)) for texts in rounds[1:])
    return Side(first, seconds, torch.cuda.max_memory_allocated() / 2**30 if on_gpu else None)


def _stepping(model: Any, log_odds: Callable[[list[str]], torch.Tensor]) -> Work:
    optimizer = torch.optim.AdamW(
        [p for p in model.train().parameters() if p.requires_grad], _TRAIN.learning_rate, fused=True
    )

    def step(texts: list[str]) -> list[float]:
        scores = log_odds(texts).float()
        softplus(-scores).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        return scores.sigmoid().tolist()

    return step


def _ours(config: ModelConfig, trains: bool, rounds: list[list[str]]) -> tuple[Side, float]:
    """Our side's figures, and the useful FLOPs of a round."""
    scorer = load_trainable(config, _TRAIN, 0, default_device()) if trains else load_scorer(config)
    assert scorer.uses_tree
    work: Work = lambda texts: scorer.score(texts, PROMPT).p  # noqa: E731
    if trains:
        work = _stepping(scorer.model, lambda texts: scorer.log_odds(texts, [PROMPT] * len(texts)))
    side = _run(work, rounds)
    questions = [scorer.encoder.encode(texts, [PROMPT] * len(texts)) for texts in rounds[1:]]
    return side, median(useful_flops(scorer.model.config, each, _TRAIN.lora.rank * trains) for each in questions)


def _baseline(config: ModelConfig, trains: bool, rounds: list[list[str]]) -> Side:
    plain, device = config.model_copy(update={"fast": False}), default_device()
    if not trains:
        return _run(partial(padded_scores, *load_pretrained(plain, device, torch.bfloat16)), rounds)
    model, tokenizer = load_for_tuning(plain, _TRAIN, 0, device)

    def log_odds(texts: list[str]) -> torch.Tensor:
        with torch.autocast(device.type, torch.bfloat16):
            return padded_log_odds(model, tokenizer, tokenize(tokenizer, texts))

    return _run(_stepping(model, log_odds), rounds)


def measure(config: ModelConfig, trains: bool, texts: list[str]) -> Result:
    device = default_device()
    size = (_TRAINED if trains else _SCORED)[device.type]
    rounds = [texts[number * size : (number + 1) * size - number] for number in range(_ROUNDS)]
    ours, flops = _ours(config, trains, rounds)
    gc.collect()
    theirs = _baseline(config, trains, rounds)
    gap = (torch.tensor(ours.first) - torch.tensor(theirs.first)).abs().mean().item()
    assert gap < _MEAN_GAP, f"the two sides' probabilities differ by {gap:.3f} on average"
    return {
        "ratio": theirs.seconds / ours.seconds,
        "share_of_peak": flops / ours.seconds / peak_flops(device, torch.bfloat16),
        "sentences_per_second": size / ours.seconds,
        "peak_gb": ours.peak_gb,
        "baseline_peak_gb": theirs.peak_gb,
        "mean_gap": gap,
    }


def main(size: str) -> None:
    device = default_device()
    texts = sentences(_ROUNDS * _SCORED[device.type])
    with tempfile.TemporaryDirectory() as folder:
        save_random_model(size, Path(folder), texts, device)
        for quantization in (None, "nf4"):
            config = ModelConfig.model_validate({"name": folder, "dtype": "bfloat16", "quantization": quantization})
            for work in ("scoring", "training"):
                about = {"machine": machine(), "model": size, "weights": quantization or "bfloat16", "work": work}
                print(json.dumps(about | measure(config, work == "training", texts)))


if __name__ == "__main__":
    main(sys.argv[1])
