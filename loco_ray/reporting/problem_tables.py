"""Results on reasoning problems as tables of plain text."""

from collections.abc import Iterator, Mapping
from typing import Any

from loco_ray.reporting.terminal import metrics_table

_HEADLINE = (
    *("accuracy", "majority_baseline", "question_only_baseline", "accuracy_rewrites", "control_change_rate"),
    *("chance_contradiction_rate", "contradiction_rate"),
)


def problem_tables(stages: Mapping[str, dict[str, Any]]) -> Iterator[str]:
    """One table for each set of problems, with a column for each stage."""
    measured = {stage: metrics["problems"] for stage, metrics in stages.items() if "problems" in metrics}
    for name in next(iter(measured.values()), {}):
        columns = {stage: _rows(sets[name]) for stage, sets in measured.items()}
        keys = list(dict.fromkeys(key for rows in columns.values() for key in rows))
        yield f"Problems in {name}\n{metrics_table(columns, keys)}"


def _rows(metrics: dict[str, Any]) -> dict[str, Any]:
    return {
        **{key: metrics[key] for key in _HEADLINE if key in metrics},
        **{f"  {rule}": rate for rule, rate in metrics["by_rule"].items()},
        **{f"labelled {label}": share for label, share in metrics["label_shares"].items()},
        **{f"predicted {label}": share for label, share in metrics["predicted_shares"].items()},
    }
