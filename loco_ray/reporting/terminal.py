"""Metrics as a table of plain text."""

from collections.abc import Mapping, Sequence
from typing import Any

from loco_ray.evaluation.metrics import SCORE_KEYS, Metrics, rule_rates
from loco_ray.evaluation.rates import value_of

_JUDGES_SHOWN = 10


def metrics_table(columns: Mapping[str, Metrics], keys: Sequence[str] = SCORE_KEYS) -> str:
    by_rule = {name: rule_rates(metrics, "rule: ") for name, metrics in columns.items()}
    keys = [*keys, *dict.fromkeys(key for rates in by_rule.values() for key in rates)]
    columns = {name: metrics | by_rule[name] for name, metrics in columns.items()}
    shown = [key for key in keys if any(value_of(metrics.get(key)) is not None for metrics in columns.values())]
    rows = [[key, *(_cell(metrics.get(key)) for metrics in columns.values())] for key in shown]
    return text_table([["", *(name.replace("_", " ") for name in columns)], *rows])


def busiest(judges: Mapping[str, Any], most: int) -> list[tuple[str, Any]]:
    """The figures of so many judges by name, after those of all together unless there is just one."""
    each = list(judges["by_source"].items())
    return each if len(each) == 1 else [("all verdicts", judges["all"]), *each[:most]]


def judges_table(judges: Mapping[str, Any]) -> str:
    shown = [key for key, figure in judges["all"].items() if figure["total"]]
    rows = [[name[:30], *(_percent(own[key]) for key in shown)] for name, own in busiest(judges, _JUDGES_SHOWN)]
    others = len(judges["by_source"]) - _JUDGES_SHOWN
    return text_table([["% (95% interval)", *shown], *rows]) + f"\n--json has {others:,} more judges." * (others > 0)


def _percent(figure: Mapping[str, Any]) -> str:
    return (
        "{:.0f} ({:.0f}-{:.0f})".format(*(100 * figure[key] for key in ("value", "low", "high")))
        if figure["total"]
        else "-"
    )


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
