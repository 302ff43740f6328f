"""The `head` readout: every predicate's log-odds from one pass over a text.

A predicate has a vector, and its log-odds rise with that vector's cosine to the text's state. The vector starts as the
state of the predicate's own wording, so that the head answers before it has seen a label.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import normalize

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import TrainConfig
from loco_ray.errors import InputError
from loco_ray.io.storage import on_disk
from loco_ray.model.adapters import PREDICATE_HEAD, ScorerSpec
from loco_ray.model.devices import compute_dtype, default_device
from loco_ray.model.lengths import Encoded, context_length
from loco_ray.model.loading import (
    beside_adapter,
    load_for_tuning,
    load_pretrained,
    ready_for_reading,
    save_tuned,
    with_adapter,
)
from loco_ray.model.pooling import BACKBONE, STORED_AS, Pooled, Pooling, load_pooling
from loco_ray.model.pooling_recipe import RECIPE_KEY, stored_head

_SCALE = 20.0
_FIRST_BIAS = -9.0
_UNRELATED = ("The train leaves at noon.", "green soup", "Why do volcanoes erupt?", "tax law", "I lost my old guitar")
_CROWDED = 0.3
_FEWEST_TOKENS = 128


class PredicateHead(Pooled):
    def __init__(
        self, backbone: Any, tokenizer: Any, config: ModelConfig, pooling: Pooling, wordings: Mapping[str, str]
    ) -> None:
        """`wordings` has a few words for each predicate, by name."""
        super().__init__(backbone, tokenizer, config, pooling)
        self.columns = {name: number for number, name in enumerate(wordings)}
        self._context = context_length(backbone.config, tokenizer)
        self._wordings = list(wordings.values())
        self.vectors = torch.nn.Parameter(torch.zeros(len(wordings), self.width, device=self.device))
        self.bias = torch.nn.Parameter(torch.full((len(wordings),), _FIRST_BIAS, device=self.device))
        self.centre = torch.nn.Parameter(torch.zeros(self.width, device=self.device))

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        if not texts:
            return []
        read = list(map(self.pooling.recipe.as_read, texts))
        rows = self.tokenizer(read, return_attention_mask=False, return_token_type_ids=False, verbose=False)
        for text, ids in zip(texts, rows["input_ids"], strict=True):
            if not 0 < len(ids) <= self._context:
                raise InputError(f"the text {text[:40]!r}... takes {len(ids)} tokens; the model reads {self._context}.")
        return [{"input_ids": ids} for ids in rows["input_ids"]]

    def log_odds(self, rows: Sequence[Encoded]) -> np.ndarray:
        with torch.inference_mode():
            return self(rows).double().cpu().numpy() if rows else np.zeros((0, len(self.columns)))

    def unit_states(self, rows: Sequence[Encoded]) -> np.ndarray:
        with torch.inference_mode():
            return normalize(self.states(rows)).cpu().numpy() if rows else np.zeros((0, self.width))

    def as_arrays(self) -> list[np.ndarray]:
        """The weights, the bias and the centre, with which the log-odds follow from `unit_states`."""
        return [each.detach().cpu().numpy() for each in (_SCALE * normalize(self.vectors), self.bias, self.centre)]

    def forward(self, rows: Sequence[Encoded]) -> Tensor:
        """The log-odds [rows, predicates]."""
        return _SCALE * self._directions(rows) @ normalize(self.vectors).T + self.bias

    @torch.no_grad()
    def start_from_wordings(self) -> "PredicateHead":
        """A model that was not made for comparing texts puts them all near one direction, which is taken away."""
        self.eval()
        probes = self._directions(self.encode(_UNRELATED))
        if torch.pdist(probes).square().mean() / 2 < 1 - _CROWDED:
            self.centre.copy_(self._directions(self.encode([*_UNRELATED, *self._wordings])).mean(0))
        self.vectors.copy_(self._directions(self.encode(self._wordings)))
        return self

    @torch.no_grad()
    def restore(self, path: Path) -> "PredicateHead":
        """A predicate that the stored head lacks starts from its wording."""
        self.eval()
        with safe_open(path, "pt", str(self.device)) as stored:
            rows = {name: number for number, name in enumerate(json.loads(stored.metadata()["predicates"]))}
            self.centre.copy_(stored.get_tensor("centre"))
            vectors, bias = stored.get_tensor("vectors"), stored.get_tensor("bias")
        for name, column in self.columns.items():
            if name in rows:
                self.vectors[column], self.bias[column] = vectors[rows[name]], bias[rows[name]]
            else:
                self.vectors[column] = self._directions(self.encode([self._wordings[column]]))[0]
        return self

    def save(self, folder: Path) -> None:
        save_tuned(self.backbone, self.tokenizer, folder)
        own = {name: value.detach() for name, value in self.named_parameters(recurse=False)}
        metadata = {"predicates": json.dumps(list(self.columns)), RECIPE_KEY: self.pooling.recipe.model_dump_json()}
        save_file(own | self.pooling.state_dict(prefix=STORED_AS), folder / PREDICATE_HEAD, metadata=metadata)

    def pass_tokens(self, total: int) -> int:
        """On a processor, one pass over a step's texts would be half padding. Three of like lengths have little."""
        most = super().pass_tokens(total)
        return min(most, max(_FEWEST_TOKENS, total // 2)) if self.device.type == "cpu" else most

    def _directions(self, rows: Sequence[Encoded]) -> Tensor:
        return normalize(normalize(self.states(rows)) - self.centre)


def new_head(
    config: ModelConfig, wordings: Mapping[str, str], train: TrainConfig, seed: int, device: torch.device
) -> PredicateHead:
    backbone, tokenizer = load_for_tuning(config, train, seed, device, BACKBONE)
    backbone.get_input_embeddings().requires_grad_(False)  # Most of a small encoder, and few texts see few words.
    return PredicateHead(backbone, tokenizer, config, load_pooling(config, tokenizer), wordings).start_from_wordings()


def load_head(spec: ScorerSpec, wordings: Mapping[str, str], merges: bool = True) -> PredicateHead:
    """The stored head, or for an untuned model one that starts from the wordings."""
    device, adapter = default_device(), spec.local_adapter
    backbone, tokenizer = load_pretrained(spec.model, device, compute_dtype(spec.model, device), BACKBONE)
    backbone = (with_adapter if merges else beside_adapter)(backbone, spec.model, adapter)
    head = PredicateHead(backbone, tokenizer, spec.model, load_pooling(spec.model, tokenizer, adapter), wordings)
    if stored := stored_head(spec.model, adapter):
        with on_disk(stored) as local:
            head.restore(local)
    else:
        head.start_from_wordings()
    if merges:
        ready_for_reading(backbone, spec.model)
    return head
