"""Paths such as `A > B > C`, with or without ids: one on each line, or in a table's column."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from loco_ray.errors import located
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.storage import Location
from loco_ray.rules.formats.sheets import Sheet
from loco_ray.rules.formats.taxonomies.columns import finished, id_cells, mark_exclusive
from loco_ray.rules.formats.taxonomy import Key, Taxonomy
from loco_ray.rules.formats.unread_columns import Suspicion, flag

_COLUMN = re.compile(
    r"(?:full|category|class|taxonomy)?_?path|full_?name|breadcrumbs?|hierarchy|taxonomy|(?:\w+_)?category|class|name"
)
_SPACED = re.compile(r"(?<=\s)>(?!\S)")
_TIGHT = re.compile(r"(?<![-=<])>")
_OTHER_SEPARATORS = ("::", "\u00bb", "\u2192", "|", "\\", " / ", "/")
_ID = re.compile(r"([^\s,;]+)(?:\s+[-:\u2013]\s+|\s*\t\s*|(?<=\d)[,;]\s*)(.+)")
LEVEL_WORD = re.compile(
    r"(?:(?:sub|super|main|top|leaf|parent|child)_?)*(?:(?:level|tier|lvl|l)_?\d+|category|class|topic|type|group|label"
    r"|name|intent|item|product|leaf|domain|department|division|family|segment|sector)(?:_name)?"
)


def fits(keys: Collection[str]) -> bool:
    return "subject" not in keys and any(map(_COLUMN.fullmatch, keys))


def read_table(sheet: Sheet) -> Taxonomy | None:
    column, paths = path_column(sheet)
    if not column:
        return None
    for (line, _), labels in zip(sheet.rows, paths, strict=True):
        if not labels:
            raise located(sheet.source, line, f"{sheet.columns[column]!r} is empty.")
    taxonomy = from_path_rows(sheet, paths, [column])
    for (line, _), labels, cell in zip(sheet.rows, paths, sheet.cells(column), strict=True):
        _answer_to(taxonomy, taxonomy.add_path(labels, line), cell)
    return taxonomy


def path_column(sheet: Sheet, besides: Collection[str] = ()) -> tuple[str | None, list[list[str]]]:
    """The first column that holds paths, if any does, and each row's path."""
    for column in sheet.pick("path", filter(_COLUMN.fullmatch, sheet.columns)):
        cells = sheet.cells(column)
        if column not in besides and (pattern := separator(cells, is_path="path" in column)):
            lines = [line for line, _ in sheet.rows]
            paths = [split(sheet.source, line, cell, pattern) for line, cell in zip(lines, cells, strict=True)]
            return column, _unpadded(sheet, paths)
    return None, []


def from_path_rows(sheet: Sheet, paths: list[list[str]], columns: list[str]) -> Taxonomy:
    """The taxonomy of a table in which each row has a path. A row's other cells speak of the path's last class."""
    id_column, ids = id_cells(sheet)
    used = [*columns, id_column]
    if "name" in sheet.named:
        used.append("name")
        paths = [_ending_in(labels, name) for labels, name in zip(paths, sheet.cells("name"), strict=True)]
    taxonomy = Taxonomy(sheet.source)
    keys = [taxonomy.add_path(labels, row[0], id_) for row, labels, id_ in zip(sheet.rows, paths, ids, strict=True)]
    mark_exclusive(sheet, taxonomy, keys)
    return finished(sheet, taxonomy, keys, used, _further_level(sheet, paths, columns))


def read_lines(path: Location, lines: Sequence[str]) -> Taxonomy | None:
    texts = {line: text for line, text in enumerate(map(text_cell, lines), 1) if text and not text.startswith("#")}
    has_ids = _has_ids(texts.values())
    parts = {line: has_ids and _ID.fullmatch(text) for line, text in texts.items()}
    paths = {line: found[2] if (found := parts[line]) else text for line, text in texts.items()}
    if not (pattern := separator(paths.values())):
        return None
    taxonomy = Taxonomy(path)
    for line, text in paths.items():
        if has_ids and not parts[line]:
            raise located(path, line, "this line has no id, and the others have. Begin a comment with #.")
        if "\t" in text:
            raise located(path, line, "there is a tab in this path. A table needs a header, with a 'path' column.")
        add_written(taxonomy, text, pattern, line, found[1] if (found := parts[line]) else "")
    return taxonomy.checked()


def add_written(taxonomy: Taxonomy, text: str, pattern: re.Pattern[str], line: int | None, identifier: str) -> Key:
    """Adds a path as it is written, and returns the key of its last class."""
    key = taxonomy.add_path(split(taxonomy.source, line, text, pattern), line, identifier)
    _answer_to(taxonomy, key, text)
    return key


def separator(texts: Collection[str], is_path: bool = False) -> re.Pattern[str] | None:
    """What lies between the steps, if these texts are paths. `is_path` says that their header calls them so.

    Where paths have spaces around it, a `>` with none is part of a name, as in "Age >65". Any other sign could be part
    of a name too, as in "Audio/Video", unless at least half of the texts have it and some branch from one class.
    """
    if any(map(_SPACED.search, texts)):
        return _SPACED
    if any(re.search(r"[^-=<]>[^\d=]", text) for text in texts if "</" not in text):
        return _TIGHT
    for sign in _OTHER_SEPARATORS:
        steps = [text.strip(sign).split(sign) for text in texts if "://" not in text]
        tops = Counter(first.strip() for first, *_ in steps)
        deep = [first.strip() for first, *later in steps if later and len(first) > 1 and not first.isdigit()]
        if deep and (is_path or (len(deep) * 2 >= len(texts) and any(tops[first] > 1 for first in deep))):
            return re.compile(re.escape(sign))
    return None


def split(source: object, line: int | None, text: str, pattern: re.Pattern[str]) -> list[str]:
    labels = [label.strip() for label in pattern.split(text.removeprefix("/") if pattern.pattern == "/" else text)]
    if text and not all(labels):
        raise located(source, line, f"the path {text!r} has an empty step.")
    return labels if text else []


def _answer_to(taxonomy: Taxonomy, key: Key, written: str) -> None:
    """Makes the path as written an id of its class, since facts will give it so. A path with `>` needs none."""
    node = taxonomy.nodes[key]
    if ">" not in written and written not in (node.label, *node.ids):
        node.ids.append(written)


def _unpadded(sheet: Sheet, paths: list[list[str]]) -> list[list[str]]:
    """The paths without the gaps of the levels that they were made of. A doubtful word is one if it follows itself."""
    padding = {labels[-1] for labels in paths if len(labels) > 2 and labels[-1] == labels[-2]}
    for labels in paths:
        while labels and (sheet.is_gap(labels[-1]) or (sheet.is_gap(labels[-1]) is None and labels[-1] in padding)):
            labels.pop()
    return paths


def _ending_in(labels: list[str], name: str) -> list[str]:
    return labels if not name or name_key(name) == name_key(labels[-1]) else [*labels, name]


def _has_ids(texts: Collection[str]) -> bool:
    """Whether most lines open with a word of their own, which the top class of "Home - Garden > Pots" is not."""
    openings = {parts[1] for parts in map(_ID.fullmatch, texts) if parts}
    return len(openings) > len(texts) / 2


def _further_level(sheet: Sheet, paths: list[list[str]], columns: list[str]) -> Suspicion:
    """Suspects a column of names that is called like a level, tells rows of one path apart, or groups top classes."""

    def suspicion(key: str, cells: list[str]) -> str | None:
        rows = [(tuple(labels), cell) for labels, cell in zip(paths, cells, strict=True) if cell]
        are_names = all(any(map(str.isalpha, cell)) and len(cell.split()) <= 6 for _, cell in rows)
        splits_a_path = len(set(rows)) > len(dict(rows))
        says_it_again = all(cell in labels or name_key(cell) == name_key(labels[-1]) for labels, cell in rows)
        if not are_names or says_it_again:
            return None
        order = list(sheet.columns)
        by_top = {(labels[0], cell) for labels, cell in rows}
        groups_tops = 1 < len({cell for _, cell in rows}) < len(by_top) == len(dict(by_top))
        is_above = groups_tops and key in order[: order.index(columns[0])]
        if not (LEVEL_WORD.fullmatch(key) or is_above or splits_a_path):
            return None
        if len(columns) == 1:
            return (
                f"could name a class below each path. To read it so, give {flag('name', sheet.columns.get(key, key))}."
            )
        levels = " ".join(flag("level", sheet.columns[each]) for each in order if each in (*columns, key))
        return f"could be a further level. To read it so, name every level from the top down: {levels}."

    return suspicion
