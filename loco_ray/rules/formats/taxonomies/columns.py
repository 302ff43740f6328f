"""The columns that every table of classes may have: an id, `exclusive`, and sentences."""

import re
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from loco_ray.english.names import class_sentences
from loco_ray.errors import located
from loco_ray.io.cells import is_missing, text_cell, truth_cell
from loco_ray.io.tables import Table
from loco_ray.progress import warn
from loco_ray.rules.formats.rule_parts import SENTENCE_COLUMNS, cell_of, predicate_in_row
from loco_ray.rules.formats.taxonomy import TOP, Key, Taxonomy

_ID = re.compile(r"(?:unique|node|class|category|concept|term|topic|child|hs)?_?(?:id|code)|uid|uri|iri|key|identifier")


def id_columns(keys: Collection[str]) -> list[str]:
    return sorted(filter(_ID.fullmatch, keys), key=lambda key: key != "id")


def warn_of_other_columns(table: Table, used: Collection[str | None]) -> None:
    ignored = []
    for key, written in table.columns.items():
        if "exclusive" not in table.columns and (get_close_matches(key, ["exclusive"], cutoff=0.8) or "exclus" in key):
            raise located(table.source, table.line, f"unknown column {written!r}. Did you mean 'exclusive'?")
        if key not in (*used, *SENTENCE_COLUMNS, "exclusive"):
            ignored.append(repr(written))
    if len(ignored) == 1:
        warn(f"{table.source}: the column {ignored[0]} is ignored.")
    elif ignored:
        warn(f"{table.source}: the columns {', '.join(ignored)} are ignored.")


def exclusive_cell(source: str, line: int, row: dict[str, Any]) -> bool | None:
    return None if is_missing(row.get("exclusive")) else truth_cell(source, line, "exclusive", row["exclusive"])


def add_sentence(taxonomy: Taxonomy, key: Key, line: int, row: dict[str, Any]) -> None:
    node = taxonomy.nodes[key]
    if not cell_of(row, SENTENCE_COLUMNS):
        return
    sentence = predicate_in_row(taxonomy.source, line, node.label, row, class_sentences(node.label))
    if node.sentence is None:
        node.sentence = sentence
        node.line = line
    elif node.sentence != sentence:
        raise located(taxonomy.source, line, f"{node.label!r} has another sentence on line {node.line}.")


def from_path_rows(table: Table, rows: list[tuple[int, dict[str, Any], list[str]]], used: list[str]) -> Taxonomy:
    """Each row comes with its path, and its other cells speak of the path's last class."""
    id_column = next(iter(id_columns(table.columns)), None)
    warn_of_other_columns(table, [*used, id_column])
    taxonomy = Taxonomy(table.source)
    marks = Taxonomy(table.source)  # A class's own row may come after a path through it.
    marks.nodes = taxonomy.nodes
    for line, row, labels in rows:
        parent = taxonomy.add_path(labels[:-1], line) if "exclusive" in row else TOP
        key = taxonomy.add_path(labels, line, text_cell(row.get(id_column or "")))
        if "exclusive" in row:
            marks.link(key, parent, line, exclusive_cell(table.source, line, row))
        add_sentence(taxonomy, key, line, row)
    taxonomy.links |= marks.links
    return taxonomy.checked()
