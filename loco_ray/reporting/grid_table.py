"""A grid's results as one table: a line for each row and stage, with the mean and spread over seeds."""

from collections.abc import Mapping, Sequence
from statistics import fmean, stdev
from typing import Any

from loco_ray.config.sections import GridConfig
from loco_ray.evaluation.metrics import Metrics, metric_value, named_predicate
from loco_ray.evaluation.rates import value_of


def grid_lines(grid: GridConfig, results: Mapping[str, Sequence[dict[str, Any]]]) -> list[dict[str, Any]]:
    """`results` has each row's, seed by seed. The baselines are the first row's."""
    lines = []
    for name, runs in results.items():
        stages = grid.rows[name].stages or ["tuned" if "tuned" in runs[0]["stages"] else next(iter(runs[0]["stages"]))]
        lines += [_line(name, stage, [run["stages"].get(stage, {}) for run in runs], grid.columns) for stage in stages]
    first = next(iter(results.values()), [{}])
    baselines = first[0].get("baselines", {})
    for name in baselines:  # A baseline is the same in every prompt format.
        seeds = [run["baselines"][name] for run in first]
        formats = next(iter(first[0]["stages"].values())).get("by_prompt", ())
        everywhere = [each | {"prompt_average": each, "by_prompt": dict.fromkeys(formats, each)} for each in seeds]
        lines.append(_line(name, "", everywhere, grid.columns))
    return lines


def as_markdown(lines: Sequence[dict[str, Any]], columns: Sequence[str]) -> str:
    def cell(line: dict[str, Any], column: str) -> str:
        mean, spread = line[column], line[f"{column} sd"]
        form = ",.0f" if {"replies", "statements"} & set(column.split(".")) else ".3f"  # These are counts.
        return "-" if mean is None else f"{mean:{form}}" + ("" if spread is None else f" ± {spread:{form}}")

    rows = [["row", "stage", "seeds", *columns], ["---"] * (3 + len(columns))]
    rows += [[line["row"], line["stage"], str(line["seeds"]), *(cell(line, c) for c in columns)] for line in lines]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _line(row: str, stage: str, seeds: Sequence[Metrics], columns: Sequence[str]) -> dict[str, Any]:
    line: dict[str, Any] = {"row": row, "stage": stage, "seeds": len(seeds)}
    for column in columns:
        values = [value for metrics in seeds if isinstance(value := _look_up(metrics, column), int | float)]
        line |= {column: fmean(values) if values else None, f"{column} sd": stdev(values) if values[1:] else None}
    return line


def _look_up(metrics: Any, column: str) -> Any:
    if named_predicate(column):
        return metric_value(metrics, column)
    for key in column.split("."):
        names = (key, f"{key}-few-shot", f"{key}-cot")  # A prompt format's column serves its variants too.
        metrics = (
            next((metrics[name] for name in names if name in metrics), None) if isinstance(metrics, dict) else None
        )
    return value_of(metrics) if not isinstance(metrics, dict) or "value" in metrics else None
