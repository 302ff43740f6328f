"""The mean of several sets of metrics, as over prompt formats."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from loco_ray.evaluation.metrics import RELATION_KEYS, SCORE_KEYS, Metrics
from loco_ray.evaluation.rates import value_of


def averaged(each: Sequence[Metrics]) -> dict[str, Any]:
    """A metric's mean is over the sets in which it is defined."""
    keys = [key for key in SCORE_KEYS if key not in RELATION_KEYS or any(key in metrics for metrics in each)]
    means = _means(each, (*keys, "balanced_accuracy", "yes_share", "label_mass", "invalid_share"))
    depths = [metrics["by_depth"] for metrics in each if "by_depth" in metrics]
    return means | ({"by_depth": _means(depths, depths[0])} if depths else {})


def _means(each: Sequence[Metrics], keys: Iterable[str]) -> dict[str, Any]:
    defined = {key: [value for metrics in each if (value := value_of(metrics.get(key))) is not None] for key in keys}
    return {key: fmean(values) if values else None for key, values in defined.items()}
