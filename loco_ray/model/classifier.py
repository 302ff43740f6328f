"""A three-way head on the mean of a backbone's last states, as Contrastive Consistency Tuning has it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from loco_ray.config.sections import ModelConfig, TrainConfig
from loco_ray.errors import InputError
from loco_ray.model.adapters import HEAD
from loco_ray.model.devices import compute_dtype, default_device
from loco_ray.model.hub import model_source
from loco_ray.model.layout import by_length, pad_right
from loco_ray.model.lengths import Encoded, encode_problems
from loco_ray.model.loading import load_for_tuning, load_pretrained, save_tuned, with_adapter
from loco_ray.records import LABELS

_BACKBONE = "AutoModel"
_BATCH_TOKENS = {"cpu": 1024, "cuda": 16384}


class Classifier(torch.nn.Module):
    def __init__(self, backbone: Any, tokenizer: Any, config: ModelConfig) -> None:
        super().__init__()
        self.backbone, self._tokenizer, self._device = backbone, tokenizer, backbone.device
        self.head = torch.nn.Linear(backbone.config.get_text_config().hidden_size, len(LABELS)).to(self._device)
        self._dtype = compute_dtype(config, self._device)
        self._batch_tokens = config.batch_tokens or _BATCH_TOKENS[self._device.type]

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        return encode_problems(self._tokenizer, texts)

    def forward(self, rows: Sequence[Encoded]) -> tuple[Tensor, Tensor]:
        """The logits [rows, labels], and the pooled states [rows, width]."""
        groups = list(by_length([len(row["input_ids"]) for row in rows], self._batch_tokens))
        pooled = torch.cat([self._pool([rows[index] for index in group]) for group in groups])
        states = pooled[torch.tensor([index for group in groups for index in group]).argsort()]
        return self.head(states), states

    def probabilities(self, rows: Sequence[Encoded]) -> list[list[float]]:
        with torch.inference_mode():
            return self(rows)[0].softmax(-1).tolist() if rows else []

    def save(self, folder: Path) -> None:
        save_tuned(self.backbone, self._tokenizer, folder)
        save_file(self.head.state_dict(), folder / HEAD, metadata={"labels": ",".join(LABELS)})

    def _pool(self, rows: Sequence[Encoded]) -> Tensor:
        inputs = pad_right([row["input_ids"] for row in rows], self._tokenizer.pad_token_id or 0)
        if "token_type_ids" in rows[0]:
            inputs["token_type_ids"] = pad_right([row["token_type_ids"] for row in rows], 0)["input_ids"]
        inputs = {name: tensor.to(self._device) for name, tensor in inputs.items()}
        reader = self.backbone.get_encoder() if self.backbone.config.is_encoder_decoder else self.backbone
        with torch.autocast(self._device.type, self._dtype, enabled=self._dtype != torch.float32):
            states = reader(**inputs, use_cache=False).last_hidden_state.float()
        real = inputs["attention_mask"][..., None]
        return (states * real).sum(1) / real.sum(1)


def new_classifier(config: ModelConfig, train: TrainConfig, seed: int, device: torch.device) -> Classifier:
    return Classifier(*load_for_tuning(config, train, seed, device, _BACKBONE), config)


def load_classifier(config: ModelConfig, adapter: Path | None) -> Classifier:
    """The head lies beside the adapter, or beside the weights of a fully tuned model."""
    head = (adapter or Path(model_source(config))) / HEAD
    if not head.exists():
        raise InputError(f"{head.parent} has no {HEAD}: it was not tuned with cct, vanilla or augmented.")
    device = default_device()
    backbone, tokenizer = load_pretrained(config, device, compute_dtype(config, device), _BACKBONE)
    classifier = Classifier(with_adapter(backbone, config, adapter), tokenizer, config)
    classifier.head.load_state_dict(load_file(head))
    return classifier.eval()


def embed(config: ModelConfig, texts: Sequence[str]) -> Tensor:
    """[texts, width]: the states that a head would be given."""
    device = default_device()
    backbone, tokenizer = load_pretrained(config, device, compute_dtype(config, device), _BACKBONE)
    rows, context = [dict(tokenizer(text, verbose=False)) for text in texts], tokenizer.model_max_length
    for text, row in zip(texts, rows, strict=True):
        if len(row["input_ids"]) > min(context, getattr(backbone.config, "max_position_embeddings", context)):
            raise InputError(f"the statement {text[:40]!r}... is longer than {config.name} reads.")
    with torch.inference_mode():
        return Classifier(backbone, tokenizer, config).eval()(rows)[1].cpu()
