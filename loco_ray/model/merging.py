"""Folds an adapter into its base model, and gives the answers by which that is checked."""

import shutil
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch
from scipy.special import expit

from loco_ray.config.model import ModelConfig, PromptFormat
from loco_ray.model.adapters import HEAD, PREDICATE_HEAD, ScorerSpec, write_note
from loco_ray.model.askings import Asking
from loco_ray.model.devices import compute_dtype, default_device
from loco_ray.model.encoding import Question
from loco_ray.model.generation import Decoding, generate, read_answer
from loco_ray.model.head import load_head
from loco_ray.model.head_loading import open_head
from loco_ray.model.hub import model_source
from loco_ray.model.loading import beside_adapter, load_pretrained
from loco_ray.model.onnx.files import is_onnx_export
from loco_ray.model.pooling import BACKBONE
from loco_ray.model.prompts import after_context, document_context
from loco_ray.model.quantization import is_quantized
from loco_ray.model.scorer import LabelScorer


class Probe(NamedTuple):
    """One thing to ask, in the terms of either readout."""

    subject: str
    text: str
    predicate: str
    statement: str


def export_dtype(name: str) -> torch.dtype:
    return compute_dtype(ModelConfig.model_validate({"dtype": name}), default_device())


def rounds(dtype: str) -> bool:
    return export_dtype(dtype) != torch.float32


def save_merged(spec: ScorerSpec, folder: Path, dtype: str) -> None:
    """On the processor, in the export's type and in place, so it takes little more memory than the export has bytes.

    An adapter tuned on 4-bit weights goes into those weights.
    """
    tuned = spec.local_adapter or Path(model_source(spec.model))
    heads = [tuned / name for name in (PREDICATE_HEAD, HEAD) if (tuned / name).exists()]
    kind = BACKBONE if heads else ""
    model, tokenizer = load_pretrained(spec.model, torch.device("cpu"), export_dtype(dtype), kind)
    if is_quantized(model):
        model = model.dequantize(export_dtype(dtype))
    if spec.adapter:
        model = beside_adapter(model, spec.model, spec.local_adapter).merge_and_unload()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    for head in heads:
        shutil.copy(head, folder)
    write_note(folder, spec._replace(model=spec.model.model_copy(update={"quantization": None})))


class Examinee:
    """A model to be checked. Any adapter stays beside it, unmerged."""

    def __init__(self, spec: ScorerSpec, topics: Mapping[str, str], dtype: str = "auto") -> None:
        """It is checked in the export's type, or else rounding in the check would pass for a gap."""
        self._spec, self._topics = spec.in_dtype(dtype), topics

    @property
    def can_chat(self) -> bool:
        return self._spec.model.readout == "ask" and self._scorer.can_chat

    def probabilities(self, probes: Sequence[Probe]) -> list[float]:
        if self._spec.model.readout == "ask":
            return self._scorer.score_questions(self._questions(probes, self._spec.prompt)).p
        is_graph = is_onnx_export(self._spec.model)
        head = open_head(self._spec, self._topics) if is_graph else load_head(self._spec, self._topics, merges=False)
        log_odds = head.log_odds(head.encode([probe.text or probe.subject for probe in probes]))
        return [float(expit(row[head.columns[p.predicate]])) for row, p in zip(log_odds, probes, strict=True)]

    def choices(self, askings: Sequence[Asking]) -> list[list[float]]:
        """The probability of each option. A lone one has its own, and not a share."""
        found = []
        with torch.inference_mode():
            for question in self._scorer.encoder.encode_askings(askings, self._spec.prompt.system):
                (log_probs,) = self._scorer.option_log_probs([question])
                found.append((log_probs.softmax(0) if question.labels[1:] else log_probs.exp()).tolist())
        return found

    def written(self, probes: Sequence[Probe], prompt: PromptFormat) -> list[bool | None]:
        """The answers that a language model generates. None where it writes neither label."""
        questions = self._questions(probes, prompt)
        decoding = Decoding(new_tokens=max(len(label) for question in questions for label in question.labels))
        texts = generate(self._scorer.model, self._scorer.tokenizer, [each.prompt for each in questions], decoding)
        return [read_answer(text, prompt) for text in texts]

    def _questions(self, probes: Sequence[Probe], prompt: PromptFormat) -> list[Question]:
        asks = [after_context(document_context(probe.text), probe.statement, prompt) for probe in probes]
        return self._scorer.encoder.encode([text for text, _ in asks], [each for _, each in asks])

    @cached_property
    def _scorer(self) -> LabelScorer:
        settings, device = self._spec.model, default_device()
        dtype = compute_dtype(settings, device)
        model, tokenizer = load_pretrained(settings, device, dtype)
        return LabelScorer(beside_adapter(model, settings, self._spec.local_adapter).eval(), tokenizer, settings, dtype)
