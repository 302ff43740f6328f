"""Metrics as a table of plain text."""

from collections.abc import Mapping, Sequence
from typing import Any

from loco_ray.evaluation.metrics import SCORE_KEYS, Metrics, rule_rates
from loco_ray.evaluation.rates import value_of


def metrics_table(columns: Mapping[str, Metrics], keys: Sequence[str] = SCORE_KEYS) -> str:
    by_rule = {name: rule_rates(metrics, "rule: ") for name, metrics in columns.items()}
    keys = [*keys, *dict.fromkeys(key for rates in by_rule.values() for key in rates)]
    columns = {name: metrics | by_rule[name] for name, metrics in columns.items()}
    shown = [key for key in keys if any(value_of(metrics.get(key)) is not None for metrics in columns.values())]
    rows = [[key, *(_cell(metrics.get(key)) for metrics in columns.values())] for key in shown]
    return text_table([["", *(name.replace("_", " ") for name in columns)], *rows])


def forms_table(stages: Mapping[str, Metrics]) -> str:
    """For the last stage that was asked in held-out forms, under a heading. Empty if none was."""
    for stage, metrics in reversed(list(stages.items())):
        if by_form := metrics.get("by_form"):
            size = next(iter(by_form.values()))["statements"]
            table = metrics_table(by_form, ("f1", "f1_t1", "neg", "rules", "yes_share", "agreement"))
            return f"The {stage} model on {size:,} statements, in its own form and in held-out ones\n{table}"
    return ""


def text_table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows
    )


def _cell(entry: Any) -> str:
    value = value_of(entry)
    return "-" if value is None else f"{value:.4f}"
