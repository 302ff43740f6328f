"""NF4 weights through bitsandbytes, and the habits of that library that must be held off."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
import transformers


@cache
def import_bitsandbytes_offline() -> None:
    """On some processors, a plain import asks the Hub for a kernel."""
    if not find_spec("bitsandbytes"):
        return
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    with _hidden("kernels"):
        import_module("bitsandbytes")


@contextmanager
def bitsandbytes_only_if_loaded() -> Iterator[None]:
    """For making an adapter. PEFT would import it for any model, which takes a second and may reach the Hub."""
    from peft.import_utils import is_bnb_4bit_available, is_bnb_available

    if "bitsandbytes" in sys.modules:  # As it is wherever a model is quantised.
        yield
        return
    try:
        with _hidden("bitsandbytes"):
            yield
    finally:
        is_bnb_available.cache_clear()
        is_bnb_4bit_available.cache_clear()


@contextmanager
def _hidden(package: str) -> Iterator[None]:
    """Meanwhile, it seems not to be installed."""
    loaded = sys.modules.get(package)
    sys.modules[package] = None  # type: ignore[assignment]
    try:
        yield
    finally:
        del sys.modules[package]
        if loaded:
            sys.modules[package] = loaded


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
