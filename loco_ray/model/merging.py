"""Folds an adapter into its base model, and gives the answers by which that is checked."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from scipy.special import expit

from loco_ray.config.sections import ModelConfig
from loco_ray.model.adapters import PREDICATE_HEAD, ScorerSpec, write_note
from loco_ray.model.devices import compute_dtype, default_device
from loco_ray.model.generation import Decoding, generate, read_answer
from loco_ray.model.head import load_head
from loco_ray.model.hub import model_source
from loco_ray.model.loading import beside_adapter, load_pretrained
from loco_ray.model.pooling import BACKBONE
from loco_ray.model.prompts import after_context, document_context
from loco_ray.model.scorer import LabelScorer


class Probe(NamedTuple):
    """One thing to ask, in the terms of either readout."""

    subject: str
    text: str
    predicate: str
    statement: str


class Replies(NamedTuple):
    p: list[float]
    written: list[bool | None] | None = None


def save_merged(spec: ScorerSpec, folder: Path, dtype: str) -> None:
    """In float32 on the processor, and only then rounded. An adapter tuned on 4-bit weights goes into those weights."""
    has_head = spec.model.readout == "head"
    model, tokenizer = load_pretrained(spec.model, torch.device("cpu"), torch.float32, BACKBONE if has_head else "")
    if spec.model.quantization:
        model = model.dequantize()
    if spec.adapter:
        model = beside_adapter(model, spec.model, spec.local_adapter).merge_and_unload()
    model.to(compute_dtype(ModelConfig.model_validate({"dtype": dtype}), default_device())).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    if has_head:
        shutil.copy((spec.local_adapter or Path(model_source(spec.model))) / PREDICATE_HEAD, folder)
    write_note(folder, spec._replace(model=spec.model.model_copy(update={"quantization": None})))


def unmerged_replies(
    spec: ScorerSpec, probes: Sequence[Probe], topics: Mapping[str, str], writes: bool = False
) -> Replies:
    """Any adapter stays beside its model. If it `writes`, a language model also generates each answer."""
    if spec.model.readout == "head":
        head = load_head(spec, topics, merges=False)
        log_odds = head.log_odds(head.encode([probe.text or probe.subject for probe in probes]))
        return Replies([float(expit(row[head.columns[p.predicate]])) for row, p in zip(log_odds, probes, strict=True)])
    device = default_device()
    dtype = compute_dtype(spec.model, device)
    model, tokenizer = load_pretrained(spec.model, device, dtype)
    scorer = LabelScorer(beside_adapter(model, spec.model, spec.local_adapter).eval(), tokenizer, spec.model, dtype)
    asks = [after_context(document_context(probe.text), probe.statement, spec.prompt) for probe in probes]
    questions = scorer.encoder.encode([text for text, _ in asks], [prompt for _, prompt in asks])
    p = scorer.score_questions(questions).p
    if not writes:
        return Replies(p)
    decoding = Decoding(new_tokens=max(len(label) for question in questions for label in question.labels))
    texts = generate(scorer.model, tokenizer, [question.prompt for question in questions], decoding)
    return Replies(p, [read_answer(text, spec.prompt) for text in texts])
