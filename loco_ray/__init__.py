"""Find where a language model contradicts a set of rules or itself, and fix it."""

from typing import TYPE_CHECKING, Any

from loco_ray.errors import InputError

if TYPE_CHECKING:
    from loco_ray.logic.semantic_loss import SemanticLoss

__all__ = ["InputError", "SemanticLoss"]


def __getattr__(name: str) -> Any:
    # Lazy, so that commands which need no model never import torch.
    if name == "SemanticLoss":
        from loco_ray.logic.semantic_loss import SemanticLoss

        return SemanticLoss
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
