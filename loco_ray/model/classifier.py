"""A three-way head on the mean of a backbone's last states, as Contrastive Consistency Tuning has it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import TrainConfig
from loco_ray.errors import InputError
from loco_ray.model.adapters import HEAD
from loco_ray.model.devices import compute_dtype, default_device
from loco_ray.model.hub import model_source
from loco_ray.model.lengths import Encoded, encode_problems
from loco_ray.model.loading import load_for_tuning, load_pretrained, ready_for_reading, save_tuned, with_adapter
from loco_ray.model.pooling import BACKBONE, Pooled, Pooling, load_pooling
from loco_ray.model.pooling_recipe import Recipe
from loco_ray.records import LABELS


class Classifier(Pooled):
    def __init__(self, backbone: Any, tokenizer: Any, config: ModelConfig) -> None:
        super().__init__(backbone, tokenizer, config, Pooling(Recipe(), tokenizer))
        self.head = torch.nn.Linear(self.width, len(LABELS)).to(self.device)

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        return encode_problems(self.tokenizer, texts)

    def forward(self, rows: Sequence[Encoded]) -> tuple[Tensor, Tensor]:
        """The logits [rows, labels], and the pooled states [rows, width]."""
        states = self.states(rows)
        return self.head(states), states

    def probabilities(self, rows: Sequence[Encoded]) -> list[list[float]]:
        with torch.inference_mode():
            return self(rows)[0].softmax(-1).tolist() if rows else []

    def save(self, folder: Path) -> None:
        save_tuned(self.backbone, self.tokenizer, folder)
        save_file(self.head.state_dict(), folder / HEAD, metadata={"labels": ",".join(LABELS)})


def new_classifier(config: ModelConfig, train: TrainConfig, seed: int, device: torch.device) -> Classifier:
    return Classifier(*load_for_tuning(config, train, seed, device, BACKBONE), config)


def load_classifier(config: ModelConfig, adapter: Path | None) -> Classifier:
    """The head lies beside the adapter, or beside the weights of a fully tuned model."""
    head = (adapter or Path(model_source(config))) / HEAD
    if not head.exists():
        raise InputError(f"{head.parent} has no {HEAD}: it was not tuned with cct, vanilla or augmented.")
    device = default_device()
    backbone, tokenizer = load_pretrained(config, device, compute_dtype(config, device), BACKBONE)
    classifier = Classifier(with_adapter(backbone, config, adapter), tokenizer, config)
    classifier.head.load_state_dict(load_file(head))
    ready_for_reading(classifier.backbone, config)
    return classifier.eval()


def embed(config: ModelConfig, texts: Sequence[str]) -> Tensor:
    """[texts, width]: the states that a head would be given."""
    device = default_device()
    backbone, tokenizer = load_pretrained(config, device, compute_dtype(config, device), BACKBONE)
    pooling, context = load_pooling(config, tokenizer), tokenizer.model_max_length
    rows = [dict(tokenizer(pooling.recipe.as_read(text), verbose=False)) for text in texts]
    for text, row in zip(texts, rows, strict=True):
        if len(row["input_ids"]) > min(context, getattr(backbone.config, "max_position_embeddings", context)):
            raise InputError(f"the statement {text[:40]!r}... is longer than {config.name} reads.")
    with torch.inference_mode():
        return Pooled(backbone, tokenizer, config, pooling).eval().states(rows).cpu()
