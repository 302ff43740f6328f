"""Spares DeBERTa the relative positions that a short input cannot reach, which are most of its work on one."""

from typing import Any

import torch


def skip_unreachable_positions(model: Any) -> None:
    """Leaves the outputs, and any other kind of model, as they are. The model must then run in one thread at a time."""
    if model.config.model_type == "deberta-v2" and model.config.relative_attention:
        for layer in model.base_model.encoder.layer:
            layer.attention.self.register_forward_pre_hook(_with_reachable_positions, with_kwargs=True)


def _with_reachable_positions(attention: Any, args: tuple[torch.Tensor, ...], kwargs: dict[str, Any]) -> Any:
    table, tokens = kwargs["rel_embeddings"], args[0].size(1)
    middle = len(table) // 2
    # Past half of the table, distances share buckets.
    span = attention.pos_ebd_size = tokens if tokens <= middle // 2 else middle
    return args, kwargs | {"rel_embeddings": table[middle - span : middle + span]}
