"""Tables with a column for each predicate."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from loco_ray.config.data import columns_flag
from loco_ray.data.items.column_names import is_of_labels, is_of_predictions
from loco_ray.errors import InputError, located, suggest
from loco_ray.io.cells import name_key, truth_of
from loco_ray.io.tables import Table
from loco_ray.rules.rulebase import RuleBase

Filled = Mapping[str, Sequence[Any]]
"""Some of each column's cells that are not empty, by key."""

_JOINT = re.compile(r"[\s_.:=/-]+")
_NEAR, _VERY_NEAR = 0.65, 0.8


def probability_columns(
    table: Table, names: Mapping[str, str], hold_numbers: Callable[[str], bool], rule_base: RuleBase
) -> dict[str, str]:
    """The predicate of each column that is named after one, by key. It stops at a column that seems meant for one."""
    predicates = {key: _resolved(table, rule_base, name) for key, name in names.items() if rule_base.candidates(name)}
    lacking = rule_base.predicates.keys() - set(predicates.values())
    for key, name in names.items():
        if key not in predicates and lacking and hold_numbers(key):
            parts = (rule_base.resolve(part) for both in _parts(name) for part in both if not part.isdecimal())
            if meant := next((part for part in parts if part in lacking), None) or _nearest(name, lacking, _VERY_NEAR):
                raise unread(table, name, f"is no predicate, and {meant!r} has no column", f"rename it {meant!r}")
    return predicates


def truth_columns(
    table: Table, names: Mapping[str, str], filled: Filled, rule_base: RuleBase, beside_labels: bool
) -> dict[str, str]:
    """The predicate of each column that is named after one, as `bug` and `label_bug` are, by key."""
    found = {}
    for key, name in names.items():
        if rule_base.candidates(name):
            # Beside labels, `account` may as well hold the numbers of accounts.
            if not beside_labels or holds_truths(filled[key]):
                found[key] = _resolved(table, rule_base, name)
        elif holds_truths(filled[key]) and (rest := after_label_prefix(name, rule_base)):
            found[key] = _resolved(table, rule_base, rest)
    return found


def require_no_stray_truths(
    table: Table,
    spare: Mapping[str, str],
    filled: Filled,
    rule_base: RuleBase,
    read: Mapping[str, str],
    beside_labels: bool,
) -> None:
    """Stops at a `spare` column of truths that is likely a predicate's. `read` is what `truth_columns` found."""
    strays = {key: name for key, name in spare.items() if holds_truths(filled[key])}
    lacking = rule_base.predicates.keys() - set(read.values())
    patterns = {key: _pattern_around_predicate(name, rule_base) for key, name in strays.items()}
    uses = Counter(patterns.values())
    prefixes = {start for key in read for start, _ in _parts(table.columns.get(key, key)) if is_of_labels(start)}
    places = [place for place, key in enumerate(table.columns) if key in read]
    among_predicates = list(table.columns)[places[0] : places[-1]] if places else []
    has_labels = bool(read) or beside_labels
    for key, name in strays.items():
        if pattern := patterns[key]:
            if not has_labels or (uses[pattern] > 1 and not is_of_predictions(key)):
                raise unread(table, name, "seems to be a predicate's", f"use {columns_flag(f'labels={pattern}')}")
        elif meant := _nearest(name, lacking, _NEAR if read else _VERY_NEAR):
            raise unread(table, name, f"is no predicate, and {meant!r} has no column", f"rename it {meant!r}")
        elif (lacking and key in among_predicates) or any(start in prefixes for start, _ in _parts(name)):
            cause = f"is like the predicates' columns, and names none in {rule_base.source}"
            raise unread(table, name, cause, "name it after its predicate", suggest(name, lacking))


def holds_truths(cells: Sequence[Any]) -> bool:
    answers = (cell[0] if isinstance(cell, list) and len(cell) == 1 else cell for cell in cells)
    return bool(cells) and all(truth_of(answer) is not None for answer in answers)


def unread(table: Table, name: str, why: str, how_to_read: str, hint: str = "") -> InputError:
    """The error for a column that could change the result, and is not read."""
    advice = f"To have it read, {how_to_read}. To pass over it, use {columns_flag(f'ignore={name}')}."
    return located(table.source, table.line, f"the column {name!r} {why}.{hint} {advice}")


def _resolved(table: Table, rule_base: RuleBase, written: str) -> str:
    if not (name := rule_base.resolve(written)):
        raise located(table.source, table.line, rule_base.ambiguity(written))
    return name


def _parts(name: str) -> list[tuple[str, str]]:
    """Each way to cut a name in two at a space, an underscore or the like. The first part is a key."""
    return [(name_key(name[: joint.start()]), name[joint.end() :]) for joint in _JOINT.finditer(name)]


def after_label_prefix(name: str, rule_base: RuleBase) -> str | None:
    """`bug`, for `label_bug` or `is_bug`."""
    rests = (rest for start, rest in _parts(name) if start == "is" or is_of_labels(start))
    return next(filter(rule_base.candidates, rests), None)


def _pattern_around_predicate(name: str, rule_base: RuleBase) -> str | None:
    """`team_*` for `team_bug`, and `*_flag` for `bug_flag`. A number there is too often no class's id."""
    for joint in _JOINT.finditer(name):
        start, rest = name[: joint.start()], name[joint.end() :]
        if rule_base.candidates(rest) and not rest.isdecimal():
            return f"{name[: joint.end()]}*"
        if rule_base.candidates(start) and not start.isdecimal():
            return f"*{name[joint.start() :]}"
    return None


def _nearest(name: str, predicates: Collection[str], cutoff: float) -> str | None:
    by_key = {name_key(predicate): predicate for predicate in predicates}
    return next((by_key[key] for key in get_close_matches(name_key(name), by_key, 1, cutoff)), None)
