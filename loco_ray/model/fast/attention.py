"""A prefix tree's attention mask, under which attention skips what no token of a block can see."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

_MIN_BLOCK = 32


def tree_mask(paths: np.ndarray, dtype: torch.dtype, device: torch.device) -> Tensor:
    """[1, 1, tokens, tokens], from each token's ancestors and itself. A short row of `paths` repeats an entry.

    Only indices are worked out on the host. The masks themselves are filled in on the device.
    """
    tokens, depth = paths.shape
    mask = _additive(paths, tokens, dtype, device)[None, None]
    # A block sees little more than itself and one path. Blocks as long as a path copy each key about twice.
    size = max(_MIN_BLOCK, depth // 16 * 16)
    by_block = np.pad(paths, ((0, -tokens % size), (0, 0)), "edge").reshape(-1, size * depth)
    seen = np.zeros((len(by_block), tokens), bool)
    np.put_along_axis(seen, by_block, True, 1)
    width = -(-int(seen.sum(1).max()) // 16) * 16
    if 2 * width > tokens:
        return mask
    keys = np.argsort(~seen, axis=1, kind="stable")[:, :width]
    places_among_keys = np.take_along_axis(seen.cumsum(1) - 1, by_block, 1).reshape(-1, size, depth)
    blocked = mask.as_subclass(BlockedMask)
    blocked.keys = torch.from_numpy(keys.ravel()).to(device)
    blocked.blocks = _additive(places_among_keys, width, dtype, device)[:, None]
    return blocked


def _additive(visible: np.ndarray, width: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Eager attention takes a boolean mask without complaint and gets it wrong."""
    hidden = torch.full((*visible.shape[:-1], width), torch.finfo(dtype).min, dtype=dtype, device=device)
    return hidden.scatter_(-1, torch.from_numpy(visible).to(device), 0)


class BlockedMask(Tensor):
    """An ordinary dense mask to everything but torch's fused attention. What a model derives from it is plain."""

    keys: Tensor
    """[blocks * width]: the tokens that each block of queries may see."""
    blocks: Tensor
    """[blocks, 1, size, width]: the mask over those."""

    @classmethod
    def __torch_function__(cls, func: Callable, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            return (_attend if func is scaled_dot_product_attention else func)(*args, **kwargs or {})


def _attend(query: Tensor, key: Tensor, value: Tensor, attn_mask: BlockedMask, *args: Any, **kwargs: Any) -> Tensor:
    tokens = attn_mask.shape[-1]
    if any((part.dim(), len(part), part.shape[-2]) != (4, 1, tokens) for part in (query, key, value)):
        return scaled_dot_product_attention(query, key, value, attn_mask, *args, **kwargs)
    count, _, size, width = attn_mask.blocks.shape
    query = pad(query.squeeze(0).transpose(0, 1), (0, 0, 0, 0, 0, count * size - tokens))
    key, value = (
        part.squeeze(0).index_select(1, attn_mask.keys).unflatten(1, (count, width)).transpose(0, 1)
        for part in (key, value)
    )
    query = query.unflatten(0, (count, size)).transpose(1, 2)
    parts, dtype = (query, key, value, attn_mask.blocks), value.dtype
    if query.is_cpu and dtype != torch.float32 and torch.is_grad_enabled():
        with torch.autocast("cpu", enabled=False):  # In bfloat16, a CPU's backward pass takes three times as long.
            parts = query.float(), key.float(), value.float(), attn_mask.blocks.float()
            output = scaled_dot_product_attention(*parts, *args, **kwargs).to(dtype)
    else:
        output = scaled_dot_product_attention(*parts, *args, **kwargs)
    return output.transpose(1, 2).flatten(0, 1)[:tokens].transpose(0, 1).unsqueeze(0)
