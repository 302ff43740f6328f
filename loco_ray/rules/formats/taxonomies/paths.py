"""Paths such as `A > B > C`, with or without ids: one on each line, or in a table's column."""

import re
from collections.abc import Collection, Sequence

from loco_ray.errors import located
from loco_ray.io.cells import text_cell
from loco_ray.io.storage import Location
from loco_ray.io.tables import Table
from loco_ray.rules.formats.taxonomies.columns import from_path_rows
from loco_ray.rules.formats.taxonomy import Taxonomy

_COLUMN = re.compile(
    r"(?:full|category|class|taxonomy)?_?path|full_?name|breadcrumbs?|hierarchy|taxonomy|(?:\w+_)?category|class|name"
)
_SPACED = re.compile(r"(?<=\s)>(?!\S)")
_TIGHT = re.compile(r"(?<![-=<])>")
_ID = re.compile(r"([^\s,;]+)(?:\s+[-:\u2013]\s+|\s*\t\s*|(?<=\d)[,;]\s*)(.+)")


def fits(keys: Collection[str]) -> bool:
    return "subject" not in keys and any(map(_COLUMN.fullmatch, keys))


def read_table(table: Table) -> Taxonomy | None:
    rows = list(table.rows)
    for column in filter(_COLUMN.fullmatch, table.columns):
        cells = [text_cell(row.get(column)) for _, row in rows]
        if separator := _separator(cells):
            paths = []
            for (line, row), cell in zip(rows, cells, strict=True):
                paths.append((line, row, _labels(table.source, line, cell, separator)))
            return from_path_rows(table, paths, [column])
    return None


def read_lines(path: Location, lines: Sequence[str]) -> Taxonomy | None:
    texts = {line: text for line, text in enumerate(map(text_cell, lines), 1) if text and not text.startswith("#")}
    if not (separator := _separator(texts.values())):
        return None
    has_ids = _has_ids(texts.values())
    taxonomy = Taxonomy(path)
    for line, text in texts.items():
        identifier = ""
        if has_ids and (parts := _ID.fullmatch(text)):
            identifier, text = parts.groups()
        elif has_ids:
            raise located(path, line, "this line has no id, and the others have. Begin a comment with #.")
        if "\t" in text:
            raise located(path, line, "there is a tab in this path. A table needs a header, with a 'path' column.")
        taxonomy.add_path(_labels(path, line, text, separator), line, identifier)
    return taxonomy.checked()


def _separator(texts: Collection[str]) -> re.Pattern[str] | None:
    """Where paths have spaces around it, a `>` with none is part of a name, as in "Age >65"."""
    return next((pattern for pattern in (_SPACED, _TIGHT) if any(map(pattern.search, texts))), None)


def _has_ids(texts: Collection[str]) -> bool:
    """Whether most lines open with a word of their own, which the top class of "Home - Garden > Pots" is not."""
    openings = {parts[1] for parts in map(_ID.fullmatch, texts) if parts}
    return len(openings) > len(texts) / 2


def _labels(source: object, line: int, text: str, separator: re.Pattern[str]) -> list[str]:
    labels = [label.strip() for label in separator.split(text)]
    if not all(labels):
        raise located(source, line, f"the path {text!r} has an empty step.")
    return labels
