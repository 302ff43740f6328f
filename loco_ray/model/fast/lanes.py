"""Runs two passes of one model side by side on a CPU, each with half of torch's threads.

Threads that share a pass wait for each other after every operation, and all wait for Python between operations.
"""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from threading import Barrier
from typing import Any, TypeVar

import torch

from loco_ray.model.quantization import is_quantized

Item = TypeVar("Item")
Result = TypeVar("Result")

LANES = 2


def has_lanes(model: Any) -> bool:
    """Quantised layers, and rotary embeddings that adapt to the length, change their own state as they run."""
    adapts = re.search("dynamic|longrope", str(getattr(model.config.get_text_config(), "rope_parameters", "")))
    is_stateless = not (adapts or is_quantized(model))
    return is_stateless and model.device.type == "cpu" and torch.get_num_threads() % LANES == 0


def has_dropout(model: Any) -> bool:
    """Lanes would draw from one generator in no fixed order."""
    settings = model.config.get_text_config().to_dict()
    rates = [value for key, value in settings.items() if re.search("drop|jitter", key) and isinstance(value, float)]
    return any([*rates, *(module.p for module in model.modules() if isinstance(module, torch.nn.Dropout))])


def in_lanes(work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """One result for each item, in order, under the caller's gradient mode."""
    infers, differentiates = torch.is_inference_mode_enabled(), torch.is_grad_enabled()

    def run(item: Item) -> Result:
        with torch.inference_mode(infers), torch.set_grad_enabled(differentiates):
            return work(item)

    futures = [_pool(torch.get_num_threads(), os.getpid()).submit(run, item) for item in items]
    wait(futures)  # Even after an error, no lane may go on using the model.
    return [future.result() for future in futures]


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    pool, everyone = ThreadPoolExecutor(LANES), Barrier(LANES)

    def become_lane(_: int) -> None:
        torch.get_num_threads()  # A thread's first call of torch resets its count.
        torch.set_num_threads(threads // LANES)
        everyone.wait()

    list(pool.map(become_lane, range(LANES)))
    torch.set_num_threads(threads)  # New threads take the count that was set last.
    return pool
