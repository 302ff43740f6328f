"""Folds an adapter into its base model, and measures what that changed."""

from collections.abc import Sequence
from pathlib import Path

import torch

from loco_ray.config.sections import ModelConfig
from loco_ray.model.adapters import Reading, write_note
from loco_ray.model.generation import Decoding, generate, read_answer
from loco_ray.model.loading import beside_adapter, compute_dtype, default_device, load_pretrained, load_scorer
from loco_ray.model.scorer import Scorer


def save_merged(reading: Reading, folder: Path, dtype: str) -> None:
    """In float32 on the processor, and only then rounded. An adapter tuned on 4-bit weights goes into those weights."""
    model, tokenizer = load_pretrained(reading.model, torch.device("cpu"), torch.float32)
    if reading.model.quantization:
        model = model.dequantize()
    if reading.adapter:
        model = beside_adapter(model, reading.model, reading.local_adapter).merge_and_unload()
    model.to(compute_dtype(ModelConfig.model_validate({"dtype": dtype}), default_device())).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    write_note(folder, reading.model.model_copy(update={"quantization": None}), reading.prompt)


def unmerged_scores(reading: Reading, statements: Sequence[str]) -> list[float]:
    device = default_device()
    dtype = compute_dtype(reading.model, device)
    model, tokenizer = load_pretrained(reading.model, device, dtype)
    model = beside_adapter(model, reading.model, reading.local_adapter)
    return Scorer(model.eval(), tokenizer, reading.model, dtype).score(statements, reading.prompt).p


def scores_and_written_answers(reading: Reading, statements: Sequence[str]) -> tuple[list[float], list[bool | None]]:
    scorer = load_scorer(reading.model)
    questions = scorer.encoder.encode(statements, [reading.prompt] * len(statements))
    decoding = Decoding(new_tokens=max(len(label) for question in questions for label in question.labels))
    replies = generate(scorer.model, scorer.tokenizer, [question.prompt for question in questions], decoding)
    return scorer.score_questions(questions).p, [read_answer(reply, reading.prompt) for reply in replies]
