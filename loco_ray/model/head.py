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
from safetensors.torch import save_file
from torch import Tensor
from torch.nn.functional import normalize

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import TrainConfig
from loco_ray.io.storage import Location, location
from loco_ray.model.adapters import PREDICATE_HEAD, ScorerSpec
from loco_ray.model.devices import compute_dtype, default_device
from loco_ray.model.head_weights import SCALE, HeadWeights, head_weights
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

_FEWEST_TOKENS = 128


class PredicateHead(Pooled):
    def __init__(
        self, backbone: Any, tokenizer: Any, config: ModelConfig, pooling: Pooling, wordings: Mapping[str, str]
    ) -> None:
        """`wordings` has a few words for each predicate, by name."""
        super().__init__(backbone, tokenizer, config, pooling)
        self.columns = {name: number for number, name in enumerate(wordings)}
        self.context = context_length(backbone.config, tokenizer)
        self._wordings = wordings
        self.vectors = torch.nn.Parameter(torch.zeros(len(wordings), self.width, device=self.device))
        self.bias = torch.nn.Parameter(torch.zeros(len(wordings), device=self.device))
        self.centre = torch.nn.Parameter(torch.zeros(self.width, device=self.device))

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        return self.pooling.recipe.encode(self.tokenizer, texts, self.context)

    def log_odds(self, rows: Sequence[Encoded]) -> np.ndarray:
        with torch.inference_mode():
            return self(rows).double().cpu().numpy() if rows else np.zeros((0, len(self.columns)))

    def unit_states(self, rows: Sequence[Encoded]) -> np.ndarray:
        with torch.inference_mode():
            return normalize(self.states(rows)).cpu().numpy() if rows else np.zeros((0, self.width))

    def as_arrays(self) -> list[np.ndarray]:
        return HeadWeights(
            *(each.detach().cpu().numpy() for each in (self.vectors, self.bias, self.centre))
        ).as_arrays()

    def forward(self, rows: Sequence[Encoded]) -> Tensor:
        """The log-odds [rows, predicates]."""
        return self.log_odds_of(normalize(self.states(rows)))

    def log_odds_of(self, unit_states: Tensor) -> Tensor:
        return SCALE * normalize(unit_states - self.centre) @ normalize(self.vectors).T + self.bias

    @torch.no_grad()
    def start_from(self, stored: Location | None) -> "PredicateHead":
        """Takes the stored weights. A predicate that has none starts from its wording."""

        def read(texts: Sequence[str]) -> np.ndarray:
            return normalize(self.states(self.encode(texts))).cpu().numpy() if texts else np.zeros((0, self.width))

        self.eval()
        for name, values in head_weights(read, self._wordings, stored)._asdict().items():
            getattr(self, name).copy_(torch.from_numpy(values))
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


def new_head(
    config: ModelConfig, wordings: Mapping[str, str], train: TrainConfig, seed: int, device: torch.device
) -> PredicateHead:
    backbone, tokenizer = load_for_tuning(config, train, seed, device, BACKBONE)
    backbone.get_input_embeddings().requires_grad_(False)  # Most of a small encoder, and few texts see few words.
    start = location(train.start_from) if train.start_from else None
    head = PredicateHead(backbone, tokenizer, config, load_pooling(config, tokenizer, start), wordings)
    return head.start_from(stored_head(config, start) if start else None)


def load_head(spec: ScorerSpec, wordings: Mapping[str, str], merges: bool = True) -> PredicateHead:
    """The stored head, or for an untuned model one that starts from the wordings."""
    device, adapter = default_device(), spec.local_adapter
    backbone, tokenizer = load_pretrained(spec.model, device, compute_dtype(spec.model, device), BACKBONE)
    backbone = (with_adapter if merges else beside_adapter)(backbone, spec.model, adapter)
    head = PredicateHead(backbone, tokenizer, spec.model, load_pooling(spec.model, tokenizer, adapter), wordings)
    head.start_from(stored_head(spec.model, adapter))
    if merges:
        ready_for_reading(backbone, spec.model)
    return head
