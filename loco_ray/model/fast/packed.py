"""Linear layers for a model that is only read. Their weights are laid out once, as a CPU multiplies them."""

from typing import Any

import torch
from torch import Tensor

from loco_ray.model.fast.kernels import MIN_FEATURES, OneDnnLinear, is_plain_float32, onednn_product

_MOST_PARAMETERS = 400_000_000  # The packed weights are a second copy.
_USUAL_ROWS = 512
_LARGEST_INT8 = 127


def pack_linear_layers(model: Any) -> None:
    """oneDNN otherwise rearranges a layer's weights in every product."""
    if model.device.type != "cpu" or model.num_parameters() > _MOST_PARAMETERS:
        return
    for layer in model.modules():
        if type(layer) is OneDnnLinear and layer.weight.dtype == torch.float32:
            layer.__class__ = PackedLinear
            layer.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _USUAL_ROWS)


def round_to_int8(model: Any) -> None:
    """The output layer stays whole, since the answers are read from it."""
    output = model.get_output_embeddings()
    for layer in model.modules():
        is_plain = type(layer) in (torch.nn.Linear, OneDnnLinear) and layer is not output
        if is_plain and min(layer.weight.shape) >= MIN_FEATURES:
            layer.__class__ = Int8Linear
            layer.whole, scales = _as_int8(layer.weight.detach())
            layer.scales = scales.T


class PackedLinear(OneDnnLinear):
    packed: Tensor

    def forward(self, input: Tensor) -> Tensor:
        if torch.is_grad_enabled() or not is_plain_float32(input, self.weight):
            return super().forward(input)
        return onednn_product(input, self.packed, self.bias)


class Int8Linear(torch.nn.Linear):
    """Each token has a scale of its own, so that its result does not depend on its batch."""

    whole: Tensor
    scales: Tensor

    def forward(self, input: Tensor) -> Tensor:
        whole, scales = _as_int8(input.reshape(-1, self.in_features))
        output = torch._int_mm(whole, self.whole.T).float().mul_(scales).mul_(self.scales)
        if self.bias is not None:
            output += self.bias
        return output.view(*input.shape[:-1], self.out_features)


def _as_int8(rows: Tensor) -> tuple[Tensor, Tensor]:
    scales = rows.abs().amax(-1, keepdim=True).clamp_(min=1e-12) / _LARGEST_INT8
    return (rows / scales).round_().to(torch.int8), scales
