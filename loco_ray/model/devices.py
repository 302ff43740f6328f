"""Where a model computes, and in how many bits."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import ResourcesConfig
from loco_ray.errors import InputError

_may_use_gpu = ContextVar("may_use_gpu", default=True)


def default_device() -> torch.device:
    if _may_use_gpu.get() and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def compute_dtype(config: ModelConfig, device: torch.device) -> torch.dtype:
    """With int8, all but the products of a model that is only read stays in float32."""
    if config.dtype == "int8":
        if device.type != "cpu":
            raise InputError("int8 is for processors. On a GPU, leave model.dtype unset.")
        return torch.float32
    if config.dtype != "auto":
        return getattr(torch, config.dtype)
    return torch.bfloat16 if device.type == "cuda" and torch.cuda.is_bf16_supported(False) else torch.float32


def is_emulated(dtype: str, device: torch.device) -> bool:
    """Whether this is an x86 processor with no instructions for the type, which is then slower than float32."""
    if device.type != "cpu" or platform.machine() not in ("x86_64", "AMD64"):
        return False
    if dtype == "bfloat16":
        return not torch.cpu._is_avx512_bf16_supported()
    return dtype == "int8" and not torch.cpu._is_vnni_supported()


def avoid_cudnn_attention() -> None:
    """For the whole process, and so for backward passes too. It plans anew for each shape, and ours rarely repeat."""
    torch.backends.cuda.enable_cudnn_sdp(False)


@contextmanager
def limited_to(resources: ResourcesConfig) -> Iterator[None]:
    """For work in a process that is someone else's, whose settings and random numbers are left as they were."""
    threads, used_cudnn = torch.get_num_threads(), torch.backends.cuda.cudnn_sdp_enabled()
    avoid_cudnn_attention()
    token = _may_use_gpu.set(resources.gpu is not False)
    torch.set_num_threads(resources.cpus or threads)
    try:
        with torch.random.fork_rng(devices=[]), within_memory():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.backends.cuda.enable_cudnn_sdp(used_cudnn)
        _may_use_gpu.reset(token)


@contextmanager
def within_memory() -> Iterator[None]:
    """Another attempt would run out in the same way, so this is the settings' fault."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise InputError(
            "the GPU ran out of memory. Lower model.batch_tokens or train.packs_per_batch, or set "
            "train.gradient_checkpointing=true or model.quantization=nf4."
        ) from None
