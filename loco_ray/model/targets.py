"""The parts of a model that never get an adapter."""

from typing import Any

import torch


def unadaptable_layers(model: Any) -> list[str]:
    """Those of a vision or audio tower, which no text reaches, and routers that only pose as linear layers."""
    has_towers = model.config.get_text_config() is not model.config and not model.config.is_encoder_decoder
    reached_by_text = set((model.get_decoder() if has_towers else model).modules())
    return [
        name
        for name, layer in model.named_modules()
        if isinstance(layer, torch.nn.Linear) and (layer not in reached_by_text or "Router" in type(layer).__name__)
    ]
