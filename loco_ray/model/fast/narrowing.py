"""Cuts the end of a forward pass down to the positions and tokens that are read, for the length of one call."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from threading import Lock, get_ident
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear

Forward = Callable[[Callable, Tensor], Tensor]
"""Takes the module's whole `forward`, and its input."""
_switching = Lock()


def last_layer(model: torch.nn.Module) -> torch.nn.Module | None:
    """A guess, to be checked by comparing results: the last module with a feed-forward part."""
    layers = [module for module in model.modules() if "mlp" in dict(module.named_children())]
    return layers[-1] if layers else None


def feeding_forward_only(layer: Any, positions: Tensor) -> AbstractContextManager[None]:
    """No token attends to the last layer's output, so its feed-forward part matters only where something is read."""
    # A checkpointed layer runs again in the backward pass, after this has been undone.
    if layer is None or (layer.training and getattr(layer, "gradient_checkpointing", False)):
        return nullcontext()

    def narrowed(whole: Callable, hidden: Tensor) -> Tensor:
        read = whole(hidden.index_select(-2, positions))
        return read.new_zeros(hidden.shape).index_copy(-2, positions, read)

    return _forwarding(layer.mlp, narrowed)


def projecting_only(
    head: torch.nn.Module, positions: Tensor, rows: Tensor, rows_only: bool
) -> AbstractContextManager[None]:
    """Narrow the output layer to what is read. The model still applies its own bias, scale or cap afterwards."""

    def narrowed(whole: Callable, hidden: Tensor) -> Tensor:
        picked = hidden.flatten(0, -2)[positions][None]
        if not isinstance(head, torch.nn.Linear) or not head.weight.is_floating_point():
            return whole(picked)
        # In bfloat16 a large logit moves in steps of 1/8, which would tie the two labels.
        with torch.autocast(hidden.device.type, enabled=False):
            bias = None if head.bias is None else head.bias[rows].float()
            read = linear(picked.float(), head.weight[rows].float(), bias)
        rest = read.new_zeros(1, len(positions), head.out_features) if rows_only else whole(picked).float()
        return rest.index_copy(-1, rows, read)

    return _forwarding(head, narrowed)


class _Switch:
    """Stands in for a module's `forward` while any thread has it narrowed."""

    def __init__(self, module: torch.nn.Module) -> None:
        self.own, self.whole = vars(module).get("forward"), module.forward
        self.by_thread: dict[int, Forward] = {}

    def __call__(self, hidden: Tensor) -> Tensor:
        narrowed = self.by_thread.get(get_ident())
        return narrowed(self.whole, hidden) if narrowed else self.whole(hidden)


@contextmanager
def _forwarding(module: torch.nn.Module, narrowed: Forward) -> Iterator[None]:
    with _switching:
        switch = module.forward if isinstance(module.forward, _Switch) else _Switch(module)
        switch.by_thread[get_ident()], module.forward = narrowed, switch
    try:
        yield
    finally:
        with _switching:
            del switch.by_thread[get_ident()]
            if not switch.by_thread:
                del module.forward
                if switch.own:
                    module.forward = switch.own
