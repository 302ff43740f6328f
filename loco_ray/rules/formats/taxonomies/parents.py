"""A table of classes and their parents, which are given by name or by id."""

import re
from collections import Counter
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

from loco_ray.errors import located
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.tables import Table
from loco_ray.progress import warn
from loco_ray.rules.formats.taxonomies.columns import add_sentence, exclusive_cell, id_columns, warn_of_other_columns
from loco_ray.rules.formats.taxonomies.levels import level_columns
from loco_ray.rules.formats.taxonomy import TOP, Key, Taxonomy

_NAME = (
    *("class", "child", "subclass", "concept", "term", "category", "name", "label", "title"),
    *("class_name", "category_name", "child_name", "preferred_label", "pref_label", "preflabel", "topic"),
)
_PARENT_NAME = (
    *("parent", "superclass", "broader", "parent_class", "parent_category", "parent_name", "parents"),
    *("subclassof", "subclass_of", "subtypeof", "is_a"),
)
_PARENT_ID = re.compile(r"(?:parent|broader)_?(?:unique_|category_|class_)?(?:ids?|codes?|key|uri)|pid")
_NO_PARENT = ("", "-", "null", "none", "na", "n/a", "#n/a", "nan", "<na>", "\\n", "[]")
_NO_PARENT_ID = ("0", "-1", "root", "top", "total")
_WHOLE_NUMBER = re.compile(r"(-?)0*(\d+)(?:\.0+|,0)?")


def fits(keys: Collection[str]) -> bool:
    is_named = any(key in keys for key in _NAME)
    return bool(_parent_columns(keys)) and (is_named or ("subject" not in keys and bool(id_columns(keys))))


def read(table: Table) -> Taxonomy:
    return _Reader(table).taxonomy()


class _Reader:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._rows = list(table.rows)
        self._name_column = next((key for key in (*_NAME, "description") if key in table.columns), "")
        if not self._name_column:
            raise table.header_error("no 'name' column", " Where the ids are the names, call their column 'name'.")
        self._parent_columns = _parent_columns(table.columns)
        self._id_column = self._find_id_column()
        if not self._id_column:
            self._parent_columns.sort(key=lambda key: key not in _PARENT_NAME)
        self._taxonomy = Taxonomy(table.source)
        self._by_id: dict[str, list[Key]] = {}
        self._by_number: dict[str, list[Key]] = {}
        self._by_name: dict[str, list[Key]] = {}
        self._unlisted: dict[Key, int] = {}
        self._keys = [self._add(line, row) for line, row in self._rows]
        self._id_shapes = set(map(_shape, self._by_id))
        self._refers_by_id = any(self._names_an_id(row) for _, row in self._rows)

    def taxonomy(self) -> Taxonomy:
        taxonomy = self._taxonomy
        levels = level_columns(self._table.columns)  # They say again what the parents say.
        warn_of_other_columns(self._table, [self._name_column, self._id_column, *self._parent_columns, *levels])
        for key, (line, row) in zip(self._keys, self._rows, strict=True):
            for parent in self._parents(key, line, row):
                taxonomy.link(key, parent, line, exclusive_cell(taxonomy.source, line, row))
            add_sentence(taxonomy, key, line, row)
        order = [key for link in taxonomy.links for key in reversed(link) if key is not TOP]
        taxonomy.nodes = {key: taxonomy.nodes[key] for key in order}
        self._warn_of_shared_ids()
        self._warn_of_stray_parents()
        return taxonomy.checked()

    def _find_id_column(self) -> str | None:
        """The column whose values the parents are, whatever it is called; else one that is called an id."""
        usual = id_columns(self._table.columns)
        parents = {_number(text_cell(row.get(key))) for _, row in self._rows for key in self._parent_columns}
        parents -= {"", *(text_cell(row.get(self._name_column)) for _, row in self._rows)}
        matches: Counter[str] = Counter(dict.fromkeys(usual, 0))
        for key in self._table.columns:
            if key not in (self._name_column, *self._parent_columns):
                values = {_number(text_cell(row.get(key))) for _, row in self._rows}
                is_distinct = len(values) == len(self._rows)
                if key in usual or (is_distinct and len(values & parents) * 2 >= len(parents) and values & parents):
                    matches[key] = len(values & parents)
        return matches.most_common(1)[0][0] if matches else None

    def _add(self, line: int, row: dict[str, Any]) -> Key:
        if not (label := text_cell(row.get(self._name_column))):
            raise located(self._table.source, line, f"the {self._name_column} is empty.")
        identifier = text_cell(row.get(self._id_column or ""))
        key = (identifier, name_key(label))  # "Bird" and "bird" are one class, unless their ids differ.
        if key not in self._taxonomy.nodes:
            self._by_name.setdefault(key[1], []).append(key)
            if identifier:
                self._by_id.setdefault(identifier, []).append(key)
                self._by_number.setdefault(_number(identifier), []).append(key)
        self._taxonomy.add(key, label, line, identifier)
        return key

    def _names_an_id(self, row: dict[str, Any]) -> bool:
        cell = text_cell(row.get(self._parent_columns[0]))
        return bool(self._with_id(cell)) and name_key(cell) not in self._by_name

    def _with_id(self, written: str) -> list[Key]:
        """Spreadsheets and pandas save the id 01 as 1 or 1.0."""
        return self._by_id.get(written) or self._by_number.get(_number(written), [])

    def _listed(self, written: str) -> list[Key]:
        return self._with_id(written) or self._by_name.get(name_key(written), [])

    def _parents(self, key: Key, line: int, row: dict[str, Any]) -> list[Key]:
        cell = self._parent_cell(row)
        if self._listed(cell):
            return [self._parent(key, line, cell)]
        if cell.lower() in _NO_PARENT:
            return [TOP]
        parts = [part.strip("'\" ") for part in re.split(r"[,;|]|(?<=') (?=')", cell.strip("[]"))]
        parts = list(filter(None, parts))
        if any(map(self._listed, parts)):
            lacking = [part for part in parts if not self._listed(part) and "://" not in part]
            if lacking and len(parts) > 1:
                cause = f"the parent {cell!r} names several classes, and {lacking[0]!r} has no row. Give it one."
                raise located(self._table.source, line, cause)
            return [self._parent(key, line, part) for part in parts if self._listed(part)]
        return [self._unlisted_parent(line, cell)]

    def _parent_cell(self, row: dict[str, Any]) -> str:
        """Of a table that has both, the parent's id, unless only its name is of use."""
        cells = [cell for key in self._parent_columns if (cell := _written(row.get(key)))]
        return cells[0] if cells and self._listed(cells[0]) else next(reversed(cells), "")

    def _parent(self, key: Key, line: int, written: str) -> Key:
        """A class that is given as its own parent is at the top."""
        others = [other for other in self._listed(written) if other != key]
        if len(others) > 1:
            nodes = [self._taxonomy.nodes[other] for other in others]
            choices = " or ".join(f"{node.label!r} (line {node.line})" for node in nodes[:10])
            cause = f"the parent {written!r} could be {choices}. Give it by an id that only it has."
            raise located(self._table.source, line, cause)
        if not others and not self._with_id(written) and self._keys.count(key) > 1:
            return key  # It has another parent, so this is a cycle or a second class of its name.
        return others[0] if others else TOP

    def _unlisted_parent(self, line: int, written: str) -> Key:
        """A name needs no row of its own. An id does."""
        is_number = bool(_WHOLE_NUMBER.fullmatch(written))
        is_like_an_id = bool(re.search(r"\d", written)) and _shape(written) in self._id_shapes
        if not (is_number or is_like_an_id or self._refers_by_id):
            key = ("", name_key(written))
            self._taxonomy.add(key, written, line)
            self._unlisted.setdefault(key, line)
            return key
        if "://" in written:
            warn(f"{self._table.source}:{line}: the parent {written!r} is not in this file, and is left out.")
        elif _number(written).lower() not in _NO_PARENT_ID:
            cause = f"the parent {written!r} is not a class's name, nor in an 'id' column."
            raise located(self._table.source, line, cause)
        return TOP

    def _warn_of_shared_ids(self) -> None:
        shared = [(identifier, keys) for identifier, keys in self._by_id.items() if len(keys) > 1]
        for identifier, keys in shared[:10]:
            first, second = (self._taxonomy.nodes[key] for key in keys[:2])
            warn(
                f"{self._table.source}:{second.line}: {second.label!r} has the id {identifier!r}, "
                f"as {first.label!r} has on line {first.line}. They stay two classes."
            )

    def _warn_of_stray_parents(self) -> None:
        """A misspelt parent would quietly start a second tree. Of two spellings, the rarer is pointed out."""
        nodes = self._taxonomy.nodes
        uses = Counter(parent for _, parent in self._taxonomy.links)
        rarest_first = sorted(self._unlisted, key=lambda key: (uses[key], -self._unlisted[key]))
        others = {node.label for node in nodes.values()}
        for key in rarest_first[:20]:
            label = nodes[key].label
            others.discard(label)
            children = {nodes[child].label for child, parent in self._taxonomy.links if parent == key}
            near = get_close_matches(label, others - children, n=1, cutoff=0.85)
            if near and _shape(near[0]) != _shape(label):
                warn(
                    f"{self._table.source}:{self._unlisted[key]}: the parent {label!r} has no row, "
                    f"and so is a top class. Did you mean {near[0]!r}?"
                )


def _parent_columns(keys: Collection[str]) -> list[str]:
    return [*filter(_PARENT_ID.fullmatch, keys), *(key for key in _PARENT_NAME if key in keys)]


def _written(cell: Any) -> str:
    return "|".join(map(text_cell, cell)) if isinstance(cell, list) else text_cell(cell)


def _number(written: str) -> str:
    """A whole number in one spelling, and anything else as it is."""
    number = _WHOLE_NUMBER.fullmatch(written)
    return number[1] + number[2] if number else written


def _shape(written: str) -> str:
    return re.sub(r"\d+", "0", written)
