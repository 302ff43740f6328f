"""A backbone that gives one state for each text, pooled from its last layer."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import normalize

from loco_ray.config.model import ModelConfig
from loco_ray.errors import InputError
from loco_ray.io.storage import Location, on_disk
from loco_ray.model.devices import compute_dtype
from loco_ray.model.fast.lanes import LANES, has_lanes, in_lanes
from loco_ray.model.hub import explaining
from loco_ray.model.layout import by_length, pad_right
from loco_ray.model.lengths import Encoded
from loco_ray.model.pooling_recipe import Dense, Recipe, find_recipe, module_file, stored_head

BACKBONE = "AutoModel"
STORED_AS = "pooling."
"""The start of the names of a pooling's weights in a stored head."""
_BATCH_TOKENS = {"cpu": 1024, "cuda": 16384}


def _mean(states: Tensor, weights: Tensor) -> Tensor:
    return (states * weights).sum(1) / weights.sum(1)


def _ranks(mask: Tensor) -> Tensor:
    """Each token's place, from 1, and 0 where it is masked."""
    return mask * torch.ones_like(mask).cumsum(1)


def _at(states: Tensor, places: Tensor) -> Tensor:
    return states.gather(1, places[..., None].expand(-1, 1, states.shape[-1]))[:, 0]


# From the states [rows, tokens, width] and a mask [rows, tokens, 1].
_MODES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "cls": lambda states, mask: _at(states, mask.argmax(1)),
    "max": lambda states, mask: states.masked_fill(mask == 0, -torch.inf).amax(1),
    "mean": _mean,
    "mean_sqrt_len_tokens": lambda states, mask: (states * mask).sum(1) / mask.sum(1).sqrt(),
    "weightedmean": lambda states, mask: _mean(states, _ranks(mask)),
    "lasttoken": lambda states, mask: _at(states, _ranks(mask).argmax(1)),
}


class _DenseLayer(torch.nn.Module):
    def __init__(self, dense: Dense) -> None:
        super().__init__()
        activation = dense.activation_function
        kind = getattr(torch.nn, activation.rpartition(".")[2], None) if activation.startswith("torch.") else None
        if not (isinstance(kind, type) and issubclass(kind, torch.nn.Module)):
            raise InputError(f"the encoder's {dense.folder} uses {activation}, which is not one of torch's layers.")
        self.activation = kind()
        self.linear = torch.nn.Linear(dense.in_features, dense.out_features, dense.bias)
        self.residual: torch.nn.Module | None = None
        if dense.use_residual:
            sizes = dense.in_features, dense.out_features
            self.residual = torch.nn.Identity() if sizes[0] == sizes[1] else torch.nn.Linear(*sizes, bias=False)

    def forward(self, states: Tensor) -> Tensor:
        result = self.activation(self.linear(states))
        return result if self.residual is None else result + self.residual(states)


class _Normalize(torch.nn.Module):
    def forward(self, states: Tensor) -> Tensor:
        return normalize(states)


class Pooling(torch.nn.Module):
    """Carries out a recipe. Its layers are never tuned."""

    def __init__(self, recipe: Recipe, tokenizer: Any) -> None:
        super().__init__()
        self.recipe = recipe
        layers = (_DenseLayer(layer) if isinstance(layer, Dense) else _Normalize() for layer in recipe.layers)
        self.layers = torch.nn.Sequential(*layers).requires_grad_(False)
        self._skipped = 0
        if recipe.prompt and not recipe.include_prompt:
            ids = tokenizer(recipe.as_read(""))["input_ids"]
            self._skipped = len(ids) - (ids[-1] in tokenizer.all_special_ids)

    def width(self, of_a_token: int) -> int:
        widths = [layer.out_features for layer in self.recipe.layers if isinstance(layer, Dense)]
        return widths[-1] if widths else of_a_token * len(self.recipe.modes)

    def forward(self, states: Tensor, attention_mask: Tensor) -> Tensor:
        mask = attention_mask[..., None]
        if self._skipped:  # A text may add no token to its prompt, and then the last one stands for it.
            mask = mask * (_ranks(mask) > (mask.sum(1, keepdim=True) - 1).clamp(max=self._skipped))
        return self.layers(torch.cat([_MODES[mode](states, mask) for mode in self.recipe.modes], -1))


def load_pooling(config: ModelConfig, tokenizer: Any, adapter: Location | None = None) -> Pooling:
    """That of a stored head, or else the model's own."""
    pooling = Pooling(find_recipe(config, adapter), tokenizer)
    with explaining(f"cannot load the layers that follow the pooling of {config.name}"):
        if head := stored_head(config, adapter):
            own = {name: value for name, value in _weights(head).items() if name.startswith(STORED_AS)}
            pooling.load_state_dict({name.removeprefix(STORED_AS): value for name, value in own.items()})
            return pooling
        for dense, layer in zip(pooling.recipe.layers, pooling.layers, strict=True):
            if isinstance(dense, Dense):
                path = module_file(config, dense.folder, "model.safetensors", "pytorch_model.bin")
                layer.load_state_dict(_weights(path))
    return pooling


def _weights(path: Location) -> dict[str, Tensor]:
    with on_disk(path) as local:
        return torch.load(local, "cpu", weights_only=True) if path.name.endswith(".bin") else load_file(local)


class Pooled(torch.nn.Module):
    def __init__(self, backbone: Any, tokenizer: Any, config: ModelConfig, pooling: Pooling) -> None:
        super().__init__()
        self.backbone, self.tokenizer, self.device = backbone, tokenizer, backbone.device
        self.pooling = pooling.to(self.device)
        self.width = pooling.width(backbone.config.get_text_config().hidden_size)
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
        return self.pooled(**{name: tensor.to(self.device) for name, tensor in inputs.items()})

    def pooled(self, **inputs: Tensor) -> Tensor:
        """[rows, width], for one padded batch."""
        reader = self.backbone.get_encoder() if self.backbone.config.is_encoder_decoder else self.backbone
        with torch.autocast(self.device.type, self._dtype, enabled=self._dtype != torch.float32):
            states = reader(**inputs, use_cache=False).last_hidden_state.float()
        return self.pooling(states, inputs["attention_mask"])
