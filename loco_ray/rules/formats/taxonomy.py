"""A table of classes and their parents."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from loco_ray.english import templates
from loco_ray.errors import located
from loco_ray.io.cells import is_missing, name_key, text_cell, truth_cell
from loco_ray.io.tables import Table
from loco_ray.logic.formula import Op, render
from loco_ray.progress import warn
from loco_ray.rules.formats.rule_parts import cell_of, predicate_in_row
from loco_ray.rules.rulebase import Predicate, Rule

_CLASS = ("class", "child", "subclass", "concept", "term", "category", "name")
_PARENT = ("parent", "superclass", "broader", "parent_class", "parent_category", "parent_id")
_SENTENCES = ("text", "sentence", "negated")
_NO_PARENT = ("", "-", "null", "none", "na", "n/a", "#n/a")

_Links = dict[tuple[str, str], tuple[int, bool]]
"""By class and parent ("" at the top): the line, and whether the class is exclusive among these siblings."""


def is_taxonomy(keys: Collection[str]) -> bool:
    return any(key in keys for key in _CLASS) and any(key in keys for key in _PARENT)


def read_taxonomy(table: Table) -> tuple[dict[str, Predicate], list[Rule]]:
    source, rows = table.source, list(table.rows)
    column = next(key for key in _CLASS if key in table.columns)
    for key, written in table.columns.items():
        if "exclusive" not in table.columns and (get_close_matches(key, ["exclusive"], cutoff=0.8) or "exclus" in key):
            raise located(source, table.line, f"unknown column {written!r}. Did you mean 'exclusive'?")
        if key not in (column, *_PARENT, *_SENTENCES, "id", "exclusive"):
            warn(f"{source}: the column {written!r} is ignored.")
    # "Bird" as a parent is the class "bird", and not a second one.
    spellings = {name_key(name): name for _, row in reversed(rows) if (name := text_cell(row.get(column)))}
    listed = set(spellings)
    by_id = {key: text_cell(row.get(column)) for _, row in rows if (key := text_cell(row.get("id")))}
    links: _Links = {}
    sentences: dict[str, tuple[int, Predicate]] = {}
    for line, row in rows:
        if not (written := text_cell(row.get(column))):
            raise located(source, line, f"the {column} is empty.")
        if not any(map(str.isalnum, written)):
            raise located(source, line, f"{written!r} is not a class's name: it has no letter or digit.")
        name, parent = spellings[name_key(written)], cell_of(row, _PARENT)
        key = name_key(parent := by_id.get(parent, parent))
        at_top = key not in listed and parent.lower() in _NO_PARENT
        if key not in listed and not at_top:
            _require_one_parent(source, line, parent, listed)
        parent = "" if at_top else spellings.setdefault(key, parent)
        exclusive = not is_missing(row.get("exclusive")) and truth_cell(source, line, "exclusive", row["exclusive"])
        first_line, earlier = links.setdefault((name, parent), (line, exclusive))
        if earlier != exclusive:
            raise located(source, line, f"{name!r} has another 'exclusive' on line {first_line}.")
        if cell_of(row, _SENTENCES):
            predicate = predicate_in_row(source, line, name, row, templates.class_sentences(name))
            if sentences.setdefault(name, (line, predicate))[1] != predicate:
                raise located(source, line, f"{name!r} has another sentence on line {sentences[name][0]}.")
    if not links:
        raise located(source, None, "holds no classes.")
    _require_no_cycle(source, links)
    _warn_of_stray_parents(source, links)
    names = dict.fromkeys(name for link in links for name in reversed(link) if name)
    defaults = {name: Predicate(*templates.class_sentences(name)) for name in names}
    return defaults | {name: predicate for name, (_, predicate) in sentences.items()}, _rules(links)


def _rules(links: _Links) -> list[Rule]:
    rules = []
    siblings: dict[str, dict[str, int]] = {}
    for (name, parent), (line, exclusive) in links.items():
        if parent:
            rules.append(Rule(render(formula := Op("->", (name, parent))), formula, line=line))
        if exclusive:
            siblings.setdefault(parent, {})[name] = line
    for parent, lines in siblings.items():
        if len(lines) > 1:
            title = f"at most one kind of {parent}" if parent else "at most one top class"
            rules.append(Rule(title, Op("at_most_one", tuple(lines)), line=min(lines.values())))
    return rules


def _require_one_parent(source: str, line: int, parent: str, listed: Collection[str]) -> None:
    """For a parent that has no row of its own."""
    if parent.isdigit():
        raise located(source, line, f"the parent {parent!r} is not a class's name, nor in an 'id' column.")
    if len(parts := re.split(r"[,;|]", parent)) > 1 and any(name_key(part.strip()) in listed for part in parts):
        raise located(source, line, f"the parent {parent!r} names several classes. Give each a row of its own.")


def _require_no_cycle(source: str, links: _Links) -> None:
    order: TopologicalSorter[str] = TopologicalSorter()
    for name, parent in links:
        order.add(parent, name)
    try:
        order.prepare()
    except CycleError as error:
        cycle = error.args[1]
        lines = [links[link][0] for link in pairwise(cycle)]
        steps = " -> ".join(f"{name} (line {line})" for name, line in zip(cycle, lines, strict=False))
        raise located(source, max(lines), f"a class is its own ancestor: {steps} -> {cycle[0]}.") from None


def _warn_of_stray_parents(source: str, links: _Links) -> None:
    """A parent needs no row of its own, so a misspelt one would quietly start a second tree."""
    classes = {name for name, _ in links}
    unlisted = {parent: line for (_, parent), (line, _) in reversed(links.items()) if parent and parent not in classes}
    for parent, line in list(reversed(unlisted.items()))[:20]:
        children = {name for name, other in links if other == parent}
        if near := get_close_matches(parent, classes - children, n=1, cutoff=0.85):
            warn(f"{source}:{line}: the parent {parent!r} has no row, and so is a top class. Did you mean {near[0]!r}?")
