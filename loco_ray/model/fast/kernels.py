"""What makes a model faster on a CPU without changing its arithmetic."""

import ctypes
import gc
import platform
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

# Below this width a product is too small to repay oneDNN's set-up.
MIN_FEATURES = 128
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3


@cache
def keep_freed_memory() -> None:
    """glibc hands large blocks back to the system, so that every step would fault its activations in afresh."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
        libc.mallopt(_M_TOP_PAD, 64 * 2**20)  # Threads but the first have heaps of this size, freed whole.


def give_memory_back() -> None:
    """For a process that has dropped its model, and lives on."""
    gc.collect()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def speed_up_linear_layers(model: torch.nn.Module) -> None:
    """On AMD processors torch's default BLAS leaves AVX-512 unused, and oneDNN is twice as fast in float32."""
    if _onednn_is_faster():
        for module in model.modules():
            if type(module) is torch.nn.Linear and min(module.weight.shape) >= MIN_FEATURES:
                module.__class__ = OneDnnLinear


@cache
def _onednn_is_faster() -> bool:
    """Decided by the processor and not by timing, so that a run repeats to the last bit."""
    info = Path("/proc/cpuinfo")
    is_amd = info.exists() and "AuthenticAMD" in info.read_text()
    has_operator = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")
    return is_amd and has_operator and torch.backends.cpu.get_cpu_capability() == "AVX512"


class OneDnnLinear(torch.nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        if not is_plain_float32(input, self.weight):
            return super().forward(input)
        if torch.is_grad_enabled():
            return _Linear.apply(input, self.weight, self.bias)
        return onednn_product(input, self.weight, self.bias)


def is_plain_float32(input: Tensor, weight: Tensor) -> bool:
    on_cpu = input.is_cpu and not torch.is_autocast_enabled("cpu")
    return on_cpu and input.dtype == weight.dtype == torch.float32 and input.numel() > 0


def onednn_product(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(input, weight, bias, "none", [], "")


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(input if weight.requires_grad else None, weight)
        return onednn_product(input, weight, bias)

    @staticmethod
    def backward(context: Any, slope: Tensor) -> tuple[Tensor | None, ...]:
        input, weight = context.saved_tensors
        wants_input, wants_weight, wants_bias = context.needs_input_grad
        rows = slope.reshape(-1, slope.shape[-1])
        return (
            onednn_product(slope, weight.T) if wants_input else None,
            onednn_product(rows.T, input.reshape(-1, input.shape[-1]).T) if wants_weight else None,
            rows.sum(0) if wants_bias else None,
        )
