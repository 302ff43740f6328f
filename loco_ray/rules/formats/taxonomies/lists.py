"""Lists of labels, with or without ids: on lines, in a table or in a document. Codes or indents may nest them."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from loco_ray.errors import located
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.storage import Location
from loco_ray.rules.formats.sheets import Sheet
from loco_ray.rules.formats.taxonomies import paths
from loco_ray.rules.formats.taxonomies.codes import parent_codes
from loco_ray.rules.formats.taxonomies.columns import (
    NAME_COLUMNS,
    finished,
    id_columns,
    is_whole_number,
    mark_exclusive,
    name_column,
    plain_id,
)
from loco_ray.rules.formats.taxonomy import Key, Link, Taxonomy
from loco_ray.rules.formats.unread_columns import Suspicion, flag

_LIST_ENDINGS = (".txt", ".names", ".labels", ".lst", "")
_OTHER_IDS = ("index", "idx", "number", "no", "nr", "mid", "labelname")
_OUTLINE = re.compile(r"(\s*)([-*+\u2022]\s+)?(.*?):?")
_ID_FIRST = re.compile(r"(?P<id>[a-zA-Z]?\d[\d.]*)\)?(?:\s*[:,;=]\s*|\s+-\s+|\s+)(?P<label>.+)")
_ID_LAST = re.compile(r"(?P<label>[^\t,;:=]+)[\t,;:=]\s*(?P<id>\d+)")
_NO_LABEL = re.compile(r"\t|\||->|=>|~|_one\(|[{}]|^[\[\"<][\w\"]|\w[,;]\w")


class Entry(NamedTuple):
    label: str
    identifier: str = ""
    line: int | None = None


def from_entries(source: object, entries: Sequence[Entry], are_codes: bool = False) -> tuple[Taxonomy, list[Key]]:
    """The taxonomy, not yet checked, and each entry's class. `are_codes` says that a header calls the ids so."""
    taxonomy = Taxonomy(source)
    lines: dict[str, int | None] = {}
    labels: dict[str, str] = {}
    for label, identifier, line in entries:
        if identifier and name_key(labels.setdefault(identifier, label)) != name_key(label):
            hint = " A spreadsheet saves 1.10 as 1.1, unless its column is text." if "." in identifier else ""
            raise located(source, line, f"the id {identifier!r} is both {labels[identifier]!r} and {label!r}.{hint}")
        lines.setdefault(identifier, line)
    if pattern := paths.separator([entry.label for entry in entries]):
        return taxonomy, [paths.add_written(taxonomy, label, pattern, line, id_) for label, id_, line in entries]
    keys: list[Key] = [(entry.identifier, name_key(entry.label)) for entry in entries]
    for key, (label, identifier, line) in zip(keys, entries, strict=True):
        taxonomy.add(key, label, line, identifier)
    lines.pop("", None)
    for code, parent in parent_codes(str(source), lines, are_codes).items():
        taxonomy.link((code, name_key(labels[code])), (parent, name_key(labels[parent])), Link(lines[code]))
    return taxonomy, keys


def read_lines(path: Location, lines: Sequence[str]) -> Taxonomy | None:
    """A label on each line. Anything that could be a table, formulas or prose is left alone."""
    outline = {line: _OUTLINE.fullmatch(text.rstrip().expandtabs(1)) for line, text in enumerate(lines, 1)}
    filled = {line: parts for line, parts in outline.items() if parts and parts[3] and parts[3][0] != "#"}
    texts = {line: text_cell(lines[line - 1][parts.start(3) : parts.end(3)]) for line, parts in filled.items()}
    numbered = _with_ids(texts)
    entries = numbered or [Entry(text.removeprefix("__label__"), "", line) for line, text in texts.items()]
    endings = (*_LIST_ENDINGS, ".csv", ".tsv") if numbered else _LIST_ENDINGS  # With no id, a line could be a header.
    if path.suffix.lower() not in endings or not _are_labels([entry.label for entry in entries]):
        return None
    for line, text in enumerate(lines, 1):
        if text.startswith("#") and line > min(filled) and any(parts[2] for parts in filled.values()):
            raise located(path, line, "this could be a comment or a heading. Take away its #, or the whole line.")
    if name_key(entries[0].label) in NAME_COLUMNS:
        first = entries[0].label
        remedy = f"If it is a header, give {flag('name', first)}. If it is a class, move it down."
        raise located(path, entries[0].line, f"{first!r} could be a header or a class. {remedy}")
    depths = [(len(parts[1]), bool(parts[2])) for parts in filled.values()]
    taxonomy = _nested(path, entries, depths) if max(depths) > depths[0] else from_entries(path, entries)[0]
    return taxonomy.checked()


def fits(keys: Collection[str]) -> bool:
    is_named = any(key in keys for key in NAME_COLUMNS) or ("description" in keys and bool(id_columns(keys)))
    return is_named and "subject" not in keys and "predicate" not in keys


def read_table(sheet: Sheet) -> Taxonomy | None:
    """A table with no parents, levels or paths."""
    column = name_column(sheet) or next(iter(sheet.pick("name", ["description"])), None)
    if not column or has_texts(sheet):
        return None
    labels = sheet.cells(column)
    numbered = [key for key in NAME_COLUMNS if key != column and all(map(is_whole_number, sheet.cells(key)))]
    candidates = sheet.pick("id", [*id_columns(sheet.columns), *_OTHER_IDS, *numbered])
    if sheet.line not in (None, 1) and not (candidates or sheet.named):
        return None  # What looks like a header below a title may well be a label.
    id_column = max(candidates, key=lambda key: "code" in key, default="")
    entries = [Entry(*each) for each in zip(labels, sheet.cells(id_column), dict(sheet.rows), strict=True)]
    if empty := next((entry for entry in entries if not entry.label), None):
        raise located(sheet.source, empty.line, f"{sheet.columns[column]!r} is empty.")
    taxonomy, keys = from_entries(sheet.source, entries, are_codes="code" in id_column or "id" in sheet.named)
    if not taxonomy.links and len(set(labels)) * 2 <= len(taxonomy.nodes):
        return None  # These are items with their labels.
    for other in candidates:
        _add_ids(taxonomy, keys, sheet.cells(other))
    suspicions = [_depths(taxonomy, keys)] if taxonomy.links else [_depths(taxonomy, keys), _grouping(sheet)]
    mark_exclusive(sheet, taxonomy, keys)
    return finished(sheet, taxonomy, keys, [column, *candidates], *suspicions)


def has_texts(sheet: Sheet) -> bool:
    """Whether the table is of items: its `text` column holds no sentences about a subject."""
    return any(texts := sheet.cells("text")) and not any("{x}" in text for text in texts)


def _add_ids(taxonomy: Taxonomy, keys: list[Key], ids: list[str]) -> None:
    """Adds a second column of ids, unless it could be mistaken for the first."""
    if {identifier for node in taxonomy.nodes.values() for identifier in node.ids}.isdisjoint(ids):
        for key, identifier in zip(keys, ids, strict=True):
            taxonomy.add(key, taxonomy.nodes[key].label, None, identifier)


def _depths(taxonomy: Taxonomy, keys: list[Key]) -> Suspicion:
    """Suspects a column of depths that tells of links which the codes do not give."""

    def suspicion(column: str, cells: list[str]) -> str | None:
        depths = {(len(taxonomy.lineage(key)), cell) for key, cell in zip(keys, cells, strict=True)}
        if column in ("level", "depth", "indent") and len(depths) > len(dict(depths)):
            return "a depth does not say which class is the parent. Add a 'parent' column."
        return None

    return suspicion


def _grouping(sheet: Sheet) -> Suspicion:
    """In a table that gives no links, suspects any column that could: one that groups the classes, or holds ids."""
    distinct_columns = [cells for cells in map(sheet.cells, sheet.columns) if len(set(cells)) == len(cells)]

    def suspicion(key: str, cells: list[str]) -> str | None:
        filled = list(filter(None, cells))
        header = sheet.columns.get(key, key)
        if re.search("child|parent|broader|narrower|^sub_?(cat|class|topic|type)", key):
            return "could link classes. Give each class a row, with its parent in a 'parent' column."
        if any(map(is_whole_number, filled)):
            is_unlike_a_count = not all(cells) or len(set(filled)) < len(filled) or "0" in filled
            numbers = set(map(plain_id, filled)) - {"0", "-1"}
            are_ids = any(numbers <= set(map(plain_id, ids)) for ids in distinct_columns if ids != cells)
            could_group = bool(numbers) and is_unlike_a_count and are_ids
        else:
            are_words = all(len(cell.split()) <= 6 and cell[0].isalpha() for cell in filled)
            are_truths = set(map(str.lower, filled)) <= {"true", "false", "yes", "no", "active"}
            could_group = are_words and not are_truths and len(set(filled)) < len(filled)
        if could_group or (paths.LEVEL_WORD.fullmatch(key) and not re.search("name|label", key)):
            return f"could group the classes. If it holds their parents, give {flag('parent', header)}."
        return None

    return suspicion


def _with_ids(texts: dict[int, str]) -> list[Entry] | None:
    """The entries, if each line has an id of its own, unlike "1 star", "2 stars" and "3 stars"."""
    for pattern in (_ID_FIRST, _ID_LAST):
        found = {line: parts for line, text in texts.items() if (parts := pattern.fullmatch(text))}
        entries = [Entry(parts["label"].strip(), parts["id"].rstrip("."), line) for line, parts in found.items()]
        distinct = len({entry.label.removesuffix("s") for entry in entries})
        are_words = not any(is_whole_number(entry.label) for entry in entries)
        if len(entries) == len(texts) and distinct * 2 > len(entries) and are_words:
            return entries
    return None


def _are_labels(labels: list[str]) -> bool:
    sentences = sum(len(label.split()) > (3 if label.endswith((".", "?", "!")) else 12) for label in labels)
    is_a_table = any(all(sign in label for label in labels) for sign in (",", ";", ": "))
    return len(labels) > 1 and sentences * 2 < len(labels) and not is_a_table and not any(map(_NO_LABEL.search, labels))


def _nested(path: Location, entries: list[Entry], depths: list[tuple[int, bool]]) -> Taxonomy:
    """An outline. Each label is below the last one that is indented less, or has no bullet where it has one."""
    taxonomy = Taxonomy(path)
    above: list[tuple[tuple[int, bool], str]] = []
    for (label, identifier, line), depth in zip(entries, depths, strict=True):
        above = [*(step for step in above if step[0] < depth), (depth, label)]
        taxonomy.add_path([label for _, label in above], line, identifier)
    return taxonomy
