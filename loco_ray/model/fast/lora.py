"""A LoRA layer as one autograd step, which adds the low-rank products in place and never scales a full-width tensor."""

from collections.abc import Callable
from typing import Any

import torch
from peft.tuners import lora
from torch import Tensor
from torch.nn.functional import linear

from loco_ray.model.fast.kernels import OneDnnLinear, onednn_product

_ADAPTER = "default"
_PRODUCTS: dict[type, Callable[..., Tensor]] = {torch.nn.Linear: linear, OneDnnLinear: onednn_product}


def fuse_lora_layers(model: torch.nn.Module) -> None:
    """For a model with one adapter, unless it is a variant such as DoRA.

    The layers keep PEFT's parameters, switches and saved form.
    """
    for module in model.modules():
        if type(module) is lora.Linear and _can_be_fused(module):
            module.__class__ = FusedLora


def _can_be_fused(layer: lora.Linear) -> bool:
    return type(layer.base_layer) in _PRODUCTS and not (layer.lora_variant or any(layer.lora_bias.values()))


class FusedLora(lora.Linear):
    def forward(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        base = self.base_layer
        if args or kwargs or not (self._is_simple() and _is_plain(x, base.weight)):
            return super().forward(x, *args, **kwargs)
        down, up, scale = self.lora_A[_ADAPTER].weight, self.lora_B[_ADAPTER].weight, self.scaling[_ADAPTER]
        product = _PRODUCTS[type(base)] if x.dtype == torch.float32 else linear
        return _Lora.apply(x, down.to(x.dtype), up.to(x.dtype), scale, base.weight, base.bias, product)

    def _is_simple(self) -> bool:
        active = not (self.disable_adapters or self.merged) and self.active_adapters == [_ADAPTER]
        drops = self.training and isinstance(self.lora_dropout[_ADAPTER], torch.nn.Dropout)
        return active and not drops and not self.base_layer.weight.requires_grad


def _is_plain(input: Tensor, weight: Tensor) -> bool:
    computed_in = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else weight.dtype
    return input.is_cpu and input.dtype == weight.dtype == computed_in and input.numel() > 0


class _Lora(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        input: Tensor,
        down: Tensor,
        up: Tensor,
        scale: float,
        weight: Tensor,
        bias: Tensor | None,
        product: Callable[..., Tensor],
    ) -> Tensor:
        narrow = linear(input.reshape(-1, input.shape[-1]), down).mul_(scale)
        output = product(input, weight, bias)
        output.view(len(narrow), -1).addmm_(narrow, up.T)
        context.save_for_backward(input, narrow, down, up, weight)
        context.scale, context.product = scale, product
        return output

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        input, narrow, down, up, weight = context.saved_tensors
        rows = slope.reshape(len(narrow), -1)
        to_narrow, to_input = (rows @ up).mul_(context.scale), None
        if context.needs_input_grad[0]:
            to_input = context.product(rows, weight.T).addmm_(to_narrow, down).view_as(input)
        return to_input, to_narrow.T @ input.reshape(len(narrow), -1), (narrow.T @ rows).T, None, None, None, None
