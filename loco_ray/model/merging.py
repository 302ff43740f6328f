"""Folds an adapter into its base model, and measures what that changed."""

from collections.abc import Sequence
from pathlib import Path

import torch

from loco_ray.config.sections import ModelConfig
from loco_ray.model.adapters import ScorerSpec, write_note
from loco_ray.model.devices import compute_dtype, default_device
from loco_ray.model.generation import Decoding, generate, read_answer
from loco_ray.model.loading import beside_adapter, load_pretrained, load_scorer
from loco_ray.model.scorer import LabelScorer


def save_merged(spec: ScorerSpec, folder: Path, dtype: str) -> None:
    """In float32 on the processor, and only then rounded. An adapter tuned on 4-bit weights goes into those weights."""
    model, tokenizer = load_pretrained(spec.model, torch.device("cpu"), torch.float32)
    if spec.model.quantization:
        model = model.dequantize()
    if spec.adapter:
        model = beside_adapter(model, spec.model, spec.local_adapter).merge_and_unload()
    model.to(compute_dtype(ModelConfig.model_validate({"dtype": dtype}), default_device())).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    write_note(folder, spec.model.model_copy(update={"quantization": None}), spec.prompt)


def unmerged_scores(spec: ScorerSpec, statements: Sequence[str]) -> list[float]:
    device = default_device()
    dtype = compute_dtype(spec.model, device)
    model, tokenizer = load_pretrained(spec.model, device, dtype)
    model = beside_adapter(model, spec.model, spec.local_adapter)
    return LabelScorer(model.eval(), tokenizer, spec.model, dtype).score(statements, spec.prompt).p


def scores_and_written_answers(spec: ScorerSpec, statements: Sequence[str]) -> tuple[list[float], list[bool | None]]:
    scorer = load_scorer(spec.model)
    questions = scorer.encoder.encode(statements, [spec.prompt] * len(statements))
    decoding = Decoding(new_tokens=max(len(label) for question in questions for label in question.labels))
    replies = generate(scorer.model, scorer.tokenizer, [question.prompt for question in questions], decoding)
    return scorer.score_questions(questions).p, [read_answer(reply, spec.prompt) for reply in replies]
