"""Scoring and LoRA steps in bfloat16 and nf4, against padded transformers and PEFT: a line of JSON for each.

Both are timed on true-or-false statements and on questions with rotated options. A step is one of self-training: it
teaches the model its own answers, sharpened. One model is in memory at a time, and every round has other prompts, so
that no kernel meets a shape twice.
"""

import gc
import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from benchmarks.common import Result, machine, timed
from benchmarks.gpu.random_models import askings, save_random_model, sentences
from benchmarks.padded import PROMPT, padded_logits
from benchmarks.peak import peak_flops, useful_flops
from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import TrainConfig
from loco_ray.model.devices import default_device
from loco_ray.model.encoding import Question
from loco_ray.model.loading import load_for_tuning, load_pretrained, load_scorer, load_trainable
from loco_ray.model.scorer import LabelScorer

_SCORED = {"cpu": 64, "cuda": 1024}
_TRAINED = {"cpu": 16, "cuda": 64}
_PADDED_BATCH = 256
_ROUNDS = 4
_MEAN_GAP = 0.05
_TRAIN = TrainConfig(learning_rate=1e-5)

Rounds = list[list[Question]]
Read = Callable[[Sequence[Question]], Tensor]
"""Gives [questions, labels] of scores, whose softmax is the answer."""


class Side(NamedTuple):
    first: Tensor
    seconds: float
    peak_gb: float | None


def _run(model: Any, read: Read, trains: bool, rounds: Rounds) -> Side:
    """The first round only warms up."""
    work = _stepping(model, read) if trains else torch.inference_mode()(read)
    gc.collect()
    if on_gpu := torch.cuda.is_available():
        torch.cuda.reset_peak_memory_stats()
    first = work(rounds[0]).softmax(-1).cpu()
    seconds = median(timed(partial(work, questions)) for questions in rounds[1:])
    return Side(first, seconds, torch.cuda.max_memory_allocated() / 2**30 if on_gpu else None)


def _stepping(model: Any, read: Read) -> Read:
    trained = [parameter for parameter in model.train().parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, _TRAIN.learning_rate, fused=True)

    def step(questions: Sequence[Question]) -> Tensor:
        scores = read(questions)
        cross_entropy(scores, (2 * scores.detach()).softmax(-1)).backward()
        optimizer.step()
        optimizer.zero_grad()
        return scores.detach()

    return step


def _rounds(scorer: LabelScorer, trains: bool) -> dict[str, Rounds]:
    size = (_TRAINED if trains else _SCORED)[scorer.device.type]
    total = _ROUNDS * size
    kinds = {
        "statements": scorer.encoder.encode(sentences(total), [PROMPT] * total),
        "questions": scorer.encoder.encode_askings(askings(total)),
    }
    return {kind: [own[n * size : (n + 1) * size - n] for n in range(_ROUNDS)] for kind, own in kinds.items()}


def _ours(config: ModelConfig, trains: bool) -> dict[str, tuple[Rounds, Side, float]]:
    """For each kind of prompt: its rounds, our side's figures, and the useful FLOPs of a round."""
    scorer = load_trainable(config, _TRAIN, 0, default_device()) if trains else load_scorer(config)
    assert scorer.uses_tree
    flops = partial(useful_flops, scorer.model.config, lora_rank=_TRAIN.lora.rank * trains)
    return {
        kind: (rounds, _run(scorer.model, scorer.option_log_probs, trains, rounds), median(map(flops, rounds[1:])))
        for kind, rounds in _rounds(scorer, trains).items()
    }


def _padded(model: Any, tokenizer: Any, questions: Sequence[Question]) -> Tensor:
    scores = []
    for start in range(0, len(questions), _PADDED_BATCH):
        batch = questions[start : start + _PADDED_BATCH]
        labels = torch.tensor([[token for (token,) in each.labels] for each in batch], device=model.device)
        with torch.autocast(model.device.type, torch.bfloat16):
            scores.append(padded_logits(model, tokenizer, [list(each.prompt) for each in batch]).gather(1, labels))
    return torch.cat(scores).float()


def measure(config: ModelConfig, trains: bool) -> dict[str, Result]:
    """By the kind of prompt. Both shares of the peak count the same useful arithmetic."""
    plain, device = config.model_copy(update={"fast": False}), default_device()
    of_ours = _ours(config, trains)
    gc.collect()
    loaded = load_for_tuning(plain, _TRAIN, 0, device) if trains else load_pretrained(plain, device, torch.bfloat16)
    results: dict[str, Result] = {}
    for kind, (rounds, ours, flops) in of_ours.items():
        theirs = _run(loaded[0], partial(_padded, *loaded), trains, rounds)
        gap = (ours.first - theirs.first).abs().mean().item()
        assert gap < _MEAN_GAP, f"the two sides' probabilities of {kind} differ by {gap:.3f} on average"
        seconds_at_peak = flops / peak_flops(device, torch.bfloat16)
        results[kind] = {
            "ratio": theirs.seconds / ours.seconds,
            "share_of_peak": seconds_at_peak / ours.seconds,
            "baseline_share_of_peak": seconds_at_peak / theirs.seconds,
            "prompts_per_second": len(rounds[0]) / ours.seconds,
            "peak_gb": ours.peak_gb,
            "baseline_peak_gb": theirs.peak_gb,
            "mean_gap": gap,
        }
    return results


def main(size: str) -> None:
    device = default_device()
    with tempfile.TemporaryDirectory() as folder:
        save_random_model(size, Path(folder), _ROUNDS * _SCORED[device.type], device)
        for quantization in (None, "nf4"):
            config = ModelConfig.model_validate({"name": folder, "dtype": "bfloat16", "quantization": quantization})
            for work in ("scoring", "training"):
                about = {"machine": machine(), "model": size, "weights": quantization or "bfloat16", "work": work}
                for kind, result in measure(config, work == "training").items():
                    print(json.dumps(about | {"prompts": kind} | result))


if __name__ == "__main__":
    main(sys.argv[1])
