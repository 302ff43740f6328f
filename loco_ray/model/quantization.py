"""NF4 weights through bitsandbytes, and the two habits of that library that must be held off."""

import logging
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
import transformers


@cache
def import_bitsandbytes_offline() -> None:
    """PEFT imports it wherever it is installed, and on some processors that import asks the Hub for a kernel."""
    if not find_spec("bitsandbytes"):
        return
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    fetcher = sys.modules.pop("kernels", None)
    sys.modules["kernels"] = None  # type: ignore[assignment]
    try:
        import_module("bitsandbytes")
    finally:
        del sys.modules["kernels"]
        if fetcher:
            sys.modules["kernels"] = fetcher


def nf4(dtype: torch.dtype) -> Any:
    return transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=True, bnb_4bit_compute_dtype=dtype
    )


def is_quantized(model: Any) -> bool:
    """By our settings, or because its checkpoint was."""
    return bool(getattr(model, "is_quantized", False))


def keep_weights_trainable(model: torch.nn.Module) -> None:
    """On some processors, one pass in eval mode repacks 4-bit weights for good, into a form with no backward pass."""
    for module in model.modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):
            module.support_avx512bf16_for_cpu = False  # type: ignore[assignment]
