"""The mean of several sets of metrics, as over prompt formats."""

from collections.abc import Sequence
from statistics import fmean

from loco_ray.evaluation.metrics import CONSISTENCY_KEYS, F1_KEYS, Metrics
from loco_ray.evaluation.summary import value_of


def averaged(each: Sequence[Metrics]) -> dict[str, float | None]:
    """A metric's mean is over the sets in which it is defined."""
    means = {}
    for key in (*F1_KEYS, *CONSISTENCY_KEYS, "label_mass", "invalid_share"):
        values = [value for metrics in each if (value := value_of(metrics.get(key))) is not None]
        means[key] = fmean(values) if values else None
    return means
