"""Labels that are numbers: a taxonomy's ids, positions among the predicates, or a 0 or 1 for each predicate."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from loco_ray.config.data import columns_flag
from loco_ray.errors import located
from loco_ray.io.cells import is_missing, name_key, text_cell
from loco_ray.rules.rulebase import RuleBase

UNLABELLED = -1
_WHOLE = re.compile(r"(-?(?:0|[1-9]\d{0,17}))(?:\.0*)?")
_TRUTHS = {"true": 1, "false": 0}
_BY_POSITION = columns_flag("numbers=positions")


def whole_number(cell: Any) -> int | None:
    found = _WHOLE.fullmatch(text_cell(cell))
    return int(found[1]) if found else None


def listed_numbers(cell: Any) -> list[int] | None:
    """The whole numbers of a list, or of a cell that spells one. None for any other cell."""
    if isinstance(cell, str):
        text = cell.strip()
        cell = re.findall(r"[^\s,;|]+", text.removeprefix("[").removesuffix("]"))
        if len(cell) < 2 and not text.startswith("["):
            return None
    if not isinstance(cell, list | tuple):
        return None
    numbers = [_TRUTHS.get(text_cell(part).lower(), whole_number(part)) for part in cell]
    return None if None in numbers else [number for number in numbers if number is not None]


def numbers_in(cell: Any) -> list[int] | None:
    """As `listed_numbers`, where a lone number is a list of one."""
    number = whole_number(cell)
    return listed_numbers(cell) if number is None else [number]


def are_flags(cells: Iterable[Any], count: int) -> bool:
    """Whether each cell that is filled has a 0 or a 1 for each of `count` labels."""
    lists = [listed_numbers(cell) for cell in cells if not is_missing(cell)]
    return count > 1 and bool(lists) and all(each and len(each) == count and set(each) <= {0, 1} for each in lists)


def number_reader(
    source: object, column: str, cells: Sequence[tuple[int, Any]], rule_base: RuleBase, meaning: str | None
) -> Callable[[Any], Any] | None:
    """What puts names for a column's numbers. None if its cells can be read as they are, as names or ids.

    `cells` are those that are filled, with their lines. `meaning` is what the user said that numbers are.
    """
    lists = []
    for line, cell in cells:
        if (numbers := numbers_in(cell)) is None:
            return None
        lists.append((line, numbers))
    order = list(rule_base.predicates)
    if are_flags((cell for _, cell in cells), len(order)) and meaning != "ids":
        names = order if meaning else _order_of_flags(source, cells[0][0], column, rule_base)
        return lambda cell: [name for name, flag in zip(names, numbers_in(cell) or (), strict=True) if flag]
    for line, numbers in lists:
        if len(numbers) > len(set(numbers)) and set(numbers) <= {0, 1}:
            cause = f"{column!r} holds a list of {len(numbers)} 0s and 1s, and there are {len(order):,} predicates."
            raise located(source, line, f"{cause} Give each list one for each predicate, or write the labels' names.")
    lines = {number: line for line, numbers in reversed(lists) for number in numbers if number != UNLABELLED}
    if meaning != "positions":
        if not meaning:
            _require_ids(source, column, lines, rule_base)
        return None
    for number, line in lines.items():
        if not 0 <= number < len(order):
            raise located(source, line, f"{column!r} is {number}, and the positions are 0 to {len(order) - 1:,}.")
    return lambda cell: [number if number == UNLABELLED else order[number] for number in numbers_in(cell) or ()]


def _order_of_flags(source: object, line: int, column: str, rule_base: RuleBase) -> list[str]:
    """The predicate of each place: by ids if they leave no gap, or else in the rules' order if that is sorted."""
    order = list(rule_base.predicates)
    for first in (0, 1):
        by_id = [rule_base.resolve(str(number)) for number in range(first, first + len(order))]
        if set(by_id) == set(order):
            return list(filter(None, by_id))
    if order != sorted(order, key=name_key):
        cause = f"{column!r} holds lists of 0 and 1, and nothing says which label each place is for."
        raise located(source, line, f"{cause} If they are in the order {_opening(order)}, say so with {_BY_POSITION}.")
    return order


def _require_ids(source: object, column: str, lines: dict[int, int], rule_base: RuleBase) -> None:
    """Stops where the numbers could be positions, unless they are ids that mean the same or do not start at 0."""
    order = list(rule_base.predicates)
    if not all(0 <= number < len(order) for number in lines) or all(rule_base.find(str(number)) for number in lines):
        return
    advice = f"If the numbers count {_opening(order)} from 0, say so with {_BY_POSITION}."
    for number, line in sorted(lines.items()):
        by_id = rule_base.resolve(str(number))
        if not by_id:
            raise located(source, line, f"{column!r} is {number}, which is no id in {rule_base.source}. {advice}")
        if 0 in lines and by_id != order[number]:
            cause = f"{column!r} is {number}, which is the id of {by_id!r} and the position of {order[number]!r}."
            raise located(source, line, f"{cause} {advice} If they are ids, use --columns numbers=ids.")


def _opening(names: list[str]) -> str:
    return ", ".join(names[:4]) + (", ..." if names[4:] else "")
