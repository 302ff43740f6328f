"""What every table of classes may have: names, ids, `exclusive`, sentences, and columns that are not read."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from loco_ray.english.names import class_sentences
from loco_ray.errors import located
from loco_ray.io.cells import is_missing, name_key, text_cell, truth_cell
from loco_ray.rules.formats.rule_parts import SENTENCE_COLUMNS, has_sentence, predicate_in_row
from loco_ray.rules.formats.sheets import Sheet
from loco_ray.rules.formats.taxonomy import TOP, Key, Link, Taxonomy
from loco_ray.rules.formats.unread_columns import Suspicion, exclusiveness, flag, names_in, require_harmless

NAME_COLUMNS = (
    *("class", "child", "subclass", "concept", "term", "category", "name", "label", "title"),
    *("class_name", "category_name", "child_name", "preferred_label", "pref_label", "preflabel", "topic"),
    *("label_name", "label_text", "display_name", "displayname", "intent", "tag", "labels", "classes", "categories"),
)
_ID = re.compile(
    r"(?:unique|node|class|category|concept|term|topic|child|label|hs)?_?(?:id|code)|uid|uri|iri|key|identifier"
)
_WHOLE_NUMBER = re.compile(r"(-?)0*(\d+)(?:\.0+|,0)?")
_FURTHER_PARENT = re.compile(r"(?:second|secondary|other|additional|alt\w*)_parent\w*|parent_?(?:id_?)?\d+(?:_id)?")


def id_columns(keys: Collection[str]) -> list[str]:
    return sorted(filter(_ID.fullmatch, keys), key=lambda key: key != "id")


def name_column(sheet: Sheet) -> str | None:
    """The column of names. Of several that could be, it is the one that tells the most rows apart in words."""

    def distinct_words(key: str) -> int:
        return len({name_key(cell) for cell in sheet.cells(key) if cell and not is_whole_number(cell)})

    candidates = sheet.pick("name", NAME_COLUMNS)
    if len(candidates) < 2:
        return next(iter(candidates), None)
    most = max(map(distinct_words, candidates))
    return next(key for key in candidates if distinct_words(key) >= 0.8 * most)  # Some names may repeat.


def is_whole_number(written: str) -> bool:
    return bool(_WHOLE_NUMBER.fullmatch(written))


def plain_id(written: str) -> str:
    """A whole number in one spelling, since spreadsheets and pandas save 01 as 1 or 1.0. Anything else as it is."""
    number = _WHOLE_NUMBER.fullmatch(written)
    return number[1] + number[2] if number else written


def exclusive_cell(source: str, line: int | None, row: dict[str, Any]) -> bool | None:
    return None if is_missing(row.get("exclusive")) else truth_cell(source, line, "exclusive", row["exclusive"])


def add_sentence(taxonomy: Taxonomy, key: Key, line: int | None, row: dict[str, Any]) -> None:
    node = taxonomy.nodes[key]
    if not has_sentence(row):
        return
    sentence = predicate_in_row(taxonomy.source, line, node.label, row, class_sentences(node.label))
    if node.sentence is None:
        node.sentence = sentence
        node.line = line
    elif node.sentence != sentence:
        raise located(taxonomy.source, line, f"{node.label!r} has another sentence on line {node.line}.")


def finished(
    sheet: Sheet, taxonomy: Taxonomy, keys: Sequence[Key], used: Collection[str], *suspicions: Suspicion
) -> Taxonomy:
    """The taxonomy with its sentences, once its table's other columns prove harmless. `keys` has each row's class."""
    taxonomy.checked()
    used = [*used, *SENTENCE_COLUMNS, "exclusive"]
    require_harmless(sheet, used, _further_links(sheet, taxonomy, keys), exclusiveness(sheet), *suspicions)
    if not sheet.columns.keys().isdisjoint(SENTENCE_COLUMNS):
        for key, (line, row) in zip(keys, sheet.rows, strict=True):
            add_sentence(taxonomy, key, line, row)
    return taxonomy


def mark_exclusive(sheet: Sheet, taxonomy: Taxonomy, keys: Sequence[Key]) -> None:
    """Applies the `exclusive` column, where a class has one parent and its row may follow a path through it."""
    if "exclusive" not in sheet.columns:
        return
    parents = dict(taxonomy.links.keys())
    marks = Taxonomy(sheet.source)
    marks.nodes = taxonomy.nodes
    for key, (line, row) in zip(keys, sheet.rows, strict=True):
        marks.link(key, parents.get(key, TOP), Link(line, exclusive_cell(sheet.source, line, row)))
    taxonomy.links |= marks.links


def _further_links(sheet: Sheet, taxonomy: Taxonomy, keys: Sequence[Key]) -> Suspicion:
    """Suspects a column that names classes, unless they are those that its rows are known to be below."""

    @cache
    def by_name() -> dict[str, set[Key]]:
        classes: dict[str, set[Key]] = {}
        for key, node in taxonomy.nodes.items():
            for name in (node.label, *node.ids):
                if not is_whole_number(name):  # Any count or rank would look like these ids.
                    classes.setdefault(name_key(name), set()).add(key)
        return classes

    def names_another(key: Key, cell: str) -> bool:
        named = filter(None, map(by_name().get, names_in(cell)))
        return any(classes.isdisjoint(taxonomy.lineage(key)) for classes in named)

    def suspicion(column: str, cells: list[str]) -> str | None:
        links = [names_another(key, cell) for key, cell in zip(keys, cells, strict=True) if cell]
        if sum(links) * 2 >= len(links) or _FURTHER_PARENT.fullmatch(column):
            remedy = flag("parent", sheet.columns.get(column, column))
            return f"could link classes. If it holds parents, give {remedy}, and so for each column of parents."
        if column in ("rule", "weight") and (column != "weight" or not all(map(is_whole_number, filter(None, cells)))):
            return "a taxonomy's links are all hard rules. Put other rules, and soft ones, in a table of their own."
        return None

    return suspicion


def id_cells(sheet: Sheet) -> tuple[str, list[str]]:
    """The column of ids and its cells, which are empty where there is none."""
    column = next(iter(sheet.pick("id", id_columns(sheet.columns))), "")
    return column, [text_cell(row.get(column)) for _, row in sheet.rows]
