"""A backbone that gives one state for each text: the mean of its last layer."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from loco_ray.config.model import ModelConfig
from loco_ray.model.devices import compute_dtype
from loco_ray.model.fast.lanes import LANES, has_lanes, in_lanes
from loco_ray.model.layout import by_length, pad_right
from loco_ray.model.lengths import Encoded

BACKBONE = "AutoModel"
_BATCH_TOKENS = {"cpu": 1024, "cuda": 16384}


class Pooled(torch.nn.Module):
    def __init__(self, backbone: Any, tokenizer: Any, config: ModelConfig) -> None:
        super().__init__()
        self.backbone, self.tokenizer, self.device = backbone, tokenizer, backbone.device
        self.width: int = backbone.config.get_text_config().hidden_size
        self._dtype, self._is_fast = compute_dtype(config, self.device), config.fast
        self._batch_tokens = config.batch_tokens or _BATCH_TOKENS[self.device.type]

    def states(self, rows: Sequence[Encoded]) -> Tensor:
        """[rows, width]."""
        lengths = [len(row["input_ids"]) for row in rows]
        groups = list(by_length(lengths, self.pass_tokens(sum(lengths))))
        batches = [[rows[index] for index in group] for group in groups]
        may_split = self._is_fast and torch.is_inference_mode_enabled() and has_lanes(self.backbone)
        is_split = may_split and len(batches) >= LANES
        pooled = torch.cat(in_lanes(self._pool, batches) if is_split else list(map(self._pool, batches)))
        return pooled[torch.tensor([index for group in groups for index in group]).argsort()]

    def pass_tokens(self, total: int) -> int:
        """The most tokens in one pass, with padding, where there are so many in all."""
        return self._batch_tokens

    def _pool(self, rows: Sequence[Encoded]) -> Tensor:
        inputs = pad_right([row["input_ids"] for row in rows], self.tokenizer.pad_token_id or 0)
        if "token_type_ids" in rows[0]:
            inputs["token_type_ids"] = pad_right([row["token_type_ids"] for row in rows], 0)["input_ids"]
        inputs = {name: tensor.to(self.device) for name, tensor in inputs.items()}
        reader = self.backbone.get_encoder() if self.backbone.config.is_encoder_decoder else self.backbone
        with torch.autocast(self.device.type, self._dtype, enabled=self._dtype != torch.float32):
            states = reader(**inputs, use_cache=False).last_hidden_state.float()
        real = inputs["attention_mask"][..., None]
        return (states * real).sum(1) / real.sum(1)
