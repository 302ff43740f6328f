"""Items: a table with a row for each thing to be labelled."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from loco_ray.config.sections import ColumnsConfig
from loco_ray.errors import InputError, located, suggest
from loco_ray.io.cells import is_missing, name_key, text_cell, truth_cell
from loco_ray.io.storage import Location
from loco_ray.io.tables import BadRow, Table, read_table
from loco_ray.io.text import MAX_TABLE_BYTES, require_size
from loco_ray.rules.cases import Item, split_cell
from loco_ray.rules.rulebase import RuleBase

USUAL_NAMES = {
    "subject": ("subject", "id", "item_id", "sku", "name", "item"),
    "text": ("text", "description", "document", "content", "body", "sentence", "utterance"),
    "labels": ("labels", "label", "category", "categories", "class", "classes", "tags", "intent"),
    "split": ("split",),
}
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_HOW_TO_NAME = "Name it with data.columns.{role}=NAME, or --columns {role}=NAME."
HOW_TO_NAME_TEXT = " " + _HOW_TO_NAME.format(role="text")


class ItemRow(NamedTuple):
    """What is needed to predict for a row, and to hand the row back."""

    line: int
    subject: str
    text: str
    cells: dict[str, Any]
    error: InputError | None = None


class ItemTable:
    def __init__(self, path: Location, columns: ColumnsConfig | None = None, lenient: bool = False) -> None:
        """A `lenient` table hands on each unusable row with its error, and reads on."""
        self._named = (columns or ColumnsConfig()).model_dump(exclude_none=True)
        self._lenient = lenient
        self.table: Table = read_table(path, self._fits, lenient)
        self._text = self.column("text")
        self._subject = self.column("subject")
        if not (self._text or self._subject):
            raise self.table.header_error("no 'text' or 'subject' column", HOW_TO_NAME_TEXT)

    @property
    def has_texts(self) -> bool:
        return self._text is not None

    def column(self, role: str) -> str | None:
        """The key of the column that has this role, if one has."""
        keys = self.table.columns
        if role in self._named:
            key = name_key(self._named[role])
            if key not in keys:
                raise self.table.header_error(f"no {self._named[role]!r} column", suggest(key, keys))
            return key
        taken = set(map(name_key, self._named.values()))
        found = [key for key in USUAL_NAMES[role] if key in keys and key not in taken]
        if role == "subject" and not self._text and role not in found and "name" in found:
            return "name"  # The model is told the subject then, and an id would tell it nothing.
        if found[1:] and found[0] != role and role != "subject":
            either = " or ".join(repr(keys[key]) for key in found)
            cause = f"the {role} could be in {either}. {_HOW_TO_NAME.format(role=role)}"
            raise located(self.table.source, self.table.line, cause)
        return found[0] if found else None

    def __iter__(self) -> Iterator[ItemRow]:
        for number, (line, cells) in enumerate(self.table.rows, 1):
            subject = text_cell(cells.get(self._subject)) if self._subject else ""
            text = cells.get(self._text) if self._text else ""
            text = "" if text is None else str(text)
            error = cells.error if isinstance(cells, BadRow) else self._lack(line, subject, text)
            if error and not self._lenient:
                raise error
            yield ItemRow(line, subject or str(number), text, cells, error)

    def _lack(self, line: int, subject: str, text: str) -> InputError | None:
        if self._text and not text.strip():
            return located(self.table.source, line, "the text is empty.")
        if not self._text and not subject:
            return located(self.table.source, line, "the subject is empty.")
        return None

    def _fits(self, keys: Collection[str]) -> bool:
        if self._named:
            return all(name_key(name) in keys for name in self._named.values())
        return any(key in keys for key in (*USUAL_NAMES["subject"], *USUAL_NAMES["text"]))


def read_items(path: Location, rule_base: RuleBase, columns: ColumnsConfig | None = None) -> list[Item]:
    """Each item once. Rows that repeat an item add to its labels."""
    require_size(path, MAX_TABLE_BYTES)
    rows = ItemTable(path, columns)
    source = rows.table.source
    labels = _Labels(rows, rule_base)
    split_column = rows.column("split")
    items: dict[tuple[str, str], Item] = {}
    ids: set[str] = set()
    for line, subject, text, cells, _ in rows:
        split = split_cell(source, line, cells.get(split_column) if split_column else None)
        stated, is_closed = labels.of(line, cells)
        if earlier := items.get((subject, text)):
            if earlier.split != split:
                raise located(source, line, f"{subject!r} has another split on line {earlier.line}.")
            if any(earlier.stated.get(name, value) != value for name, value in stated.items()):
                raise located(source, line, f"{subject!r} has other values on line {earlier.line}.")
            merged = earlier._replace(stated={**earlier.stated, **stated}, is_closed=earlier.is_closed or is_closed)
            items[subject, text] = merged
        else:  # Two products may have one name. The model sees only their texts.
            unique = f"{subject} (line {line})" if subject in ids else subject
            items[subject, text] = Item(unique, text, stated, is_closed, split, line)
            ids.add(subject)
    if not items:
        raise located(source, None, "holds no items.")
    return list(items.values())


class _Labels:
    """Reads a row's labels: from their column, or else from a column for each predicate."""

    def __init__(self, rows: ItemTable, rule_base: RuleBase) -> None:
        self._source, self._rule_base = rows.table.source, rule_base
        self._column = rows.column("labels")
        others = {rows.column(role) for role in USUAL_NAMES}
        self._wide = {}
        for key, name in () if self._column else rows.table.columns.items():
            if key not in others and rule_base.candidates(name):
                self._wide[key] = rule_base.require_row(self._source, rows.table.line, "any", name)
        self._written_in = lru_cache(2**16)(self._split)

    def of(self, line: int, cells: dict[str, Any]) -> tuple[dict[str, bool], bool]:
        """What the row states, and whether that is a list of all that is true."""
        if not self._column:
            given = {name: cells.get(key) for key, name in self._wide.items() if not is_missing(cells.get(key))}
            return {name: truth_cell(self._source, line, name, cell) for name, cell in given.items()}, False
        cell = cells.get(self._column)
        written = list(map(text_cell, cell)) if isinstance(cell, list | tuple) else self._written_in(text_cell(cell))
        if written is None:
            return {}, False
        return {self._rule_base.require_row(self._source, line, "any", name): True for name in written if name}, True

    def _split(self, cell: str) -> list[str] | None:
        """None for an unlabelled item."""
        if cell and self._rule_base.candidates(cell):
            return [cell]
        if is_missing(cell):
            return None
        if cell.startswith("[") and cell.endswith("]"):  # A list, as pandas or JSON spells it.
            quoted = [single or double for single, double in _QUOTED.findall(cell)]
            return quoted or [part.strip() for part in cell[1:-1].split(",")]
        for separator in ",|\n":
            parts = [part.strip() for part in cell.split(separator) if part.strip()]
            if ";" not in cell and parts and all(map(self._rule_base.resolve, parts)):
                return parts
        return self._rule_base.split_names(cell) or None
