"""A comparison as tables of plain text."""

from collections.abc import Iterator
from typing import Any

from loco_ray.reporting.terminal import text_table

_MOST_PREDICATES = 5


def comparison_tables(comparison: dict[str, Any]) -> Iterator[str]:
    """For each run after the first, a table for the rule base and one for each set of problems."""
    reference, *others = (f"{run['run']}:{run['stage']}" for run in comparison["runs"])
    rules = comparison["rules"]
    sections = [(f"{rules['subjects']:,} {rules.get('unit', 'subject')}s", rules)] if rules else []
    for name, part in comparison["problems"].items():
        sections.append((f"{part['stories']:,} {name if 'unit' in part else f'stories of {name}'}", part))
    header = ["", "reference", "this run", "difference", f"{comparison['bootstrap']['confidence']:.0%} interval", ""]
    for number, label in enumerate(others, 1):
        for extent, section in sections:
            rows = [
                _row(key, metric["values"][0], metric["values"][number], metric["differences"][number])
                for key, metric in section["metrics"].items()
                if (metric["values"][0], metric["values"][number]) != (None, None)
            ]
            yield f"{label} against {reference}, on {extent}\n{text_table([header, *rows])}"
            if rows := _predicate_rows(section.get("per_predicate", {}), number):
                title = f"The largest clear changes among {len(section['per_predicate']):,} predicates"
                yield f"{title} (of many, some look clear by chance)\n{text_table([header, *rows])}"


def _predicate_rows(per_predicate: dict[str, Any], number: int) -> list[list[str]]:
    """A few that got worse, then a few that got better. The JSON has them all."""
    rows = []
    for verdict in ("worse", "better"):
        found = []
        for name, scores in per_predicate.items():
            difference = scores["f1"]["differences"][number]
            if difference["verdict"] == verdict:
                found.append((-abs(difference["value"]), name))
        for _, name in sorted(found)[:_MOST_PREDICATES]:
            f1 = per_predicate[name]["f1"]
            rows.append(_row(f"f1:{name}", f1["values"][0], f1["values"][number], f1["differences"][number]))
    return rows


def _row(key: str, reference: float | None, value: float | None, difference: dict[str, Any]) -> list[str]:
    def shown(number: float | None, sign: str = "") -> str:
        return "-" if number is None else f"{number:{sign}.4f}"

    low, high = difference["low"], difference["high"]
    interval = "-" if low is None else f"{low:+.4f} to {high:+.4f}"
    return [key, shown(reference), shown(value), shown(difference["value"], "+"), interval, difference["verdict"] or ""]
