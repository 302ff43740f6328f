"""Find where a language model contradicts a set of rules or itself, and fix it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from loco_ray.errors import InputError

if TYPE_CHECKING:
    from loco_ray.api.auditing import audit
    from loco_ray.api.jobs import export, tune
    from loco_ray.api.models import load
    from loco_ray.api.review import suggest
    from loco_ray.api.tables import check, correct, metrics
    from loco_ray.logic.semantic_loss import SemanticLoss

__all__ = ["InputError", "SemanticLoss", "audit", "check", "correct", "export", "load", "metrics", "suggest", "tune"]

_HOMES = {
    "SemanticLoss": "logic.semantic_loss",
    "audit": "api.auditing",
    "check": "api.tables",
    "correct": "api.tables",
    "export": "api.jobs",
    "load": "api.models",
    "metrics": "api.tables",
    "suggest": "api.review",
    "tune": "api.jobs",
}


def __getattr__(name: str) -> Any:
    # Lazy, so that what needs no model never imports torch.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
