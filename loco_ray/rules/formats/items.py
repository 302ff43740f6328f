"""Items with their labels."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from loco_ray.config.data import ColumnsConfig
from loco_ray.errors import located
from loco_ray.io.cells import is_missing, text_cell, truth_cell
from loco_ray.io.storage import Location
from loco_ray.io.tables import require_holdable
from loco_ray.progress import warn
from loco_ray.rules.cases import Item, split_cell
from loco_ray.rules.formats.item_table import HOW_TO_NAME, Habits, ItemTable
from loco_ray.rules.formats.row_ids import warn_of_idle_object_column
from loco_ray.rules.rulebase import RuleBase

_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_ROWS_SEARCHED_FOR_LABELS = 100
_ANY = " "  # A subject that no cell can hold.


def read_items(
    path: Location, rule_base: RuleBase, columns: ColumnsConfig | None = None, habits: Habits | None = None
) -> list[Item]:
    """Each item once. Rows that repeat an item add to its labels."""
    require_holdable(path)
    rows = ItemTable(path, rule_base, columns, habits)
    source = rows.table.source
    labels = Labels(rows, rule_base)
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
    labels.warn_of_unread_columns()
    if "object" in rows.spare_columns:
        warn_of_idle_object_column(source, rule_base)
    if not rows.column("subject"):
        _warn_of_texts_that_disagree(source, items.values())
    return list(items.values())


def _warn_of_texts_that_disagree(source: object, items: Iterable[Item]) -> None:
    """A table with a row for each label of a text needs ids, or each row denies the others' labels."""
    first: dict[str, Item] = {}
    labelled = (item for item in items if item.is_closed)
    if again := [item for item in labelled if first.setdefault(item.text, item).stated != item.stated]:
        warn(
            f"{source}:{again[0].line}: this row and {len(again) - 1:,} more repeat a text with other labels. Each "
            "counts as an item of its own. To add such labels together, give the rows one id."
        )


class Labels:
    """Reads a row's labels: from their column, from `predicate` and `value`, or from a column for each predicate."""

    def __init__(self, rows: ItemTable, rule_base: RuleBase) -> None:
        self._source, self._rule_base = rows.table.source, rule_base
        self._column = rows.column("labels")
        self._wide = {}
        for key, name in () if self._column else rows.predicate_columns.items():
            self._wide[key] = rule_base.resolve(name) or rule_base.require_row(self._source, rows.table.line, "", name)
        self._passed_over = list(rows.predicate_columns.values()) if self._column else []
        self._holds_facts = not self._column and {"predicate", "value"} <= rows.spare_columns.keys()
        self._spare, self._rows = rows.spare_columns, 0
        self._like_labels: Counter[str] = Counter()
        self._written_in = lru_cache(2**16)(self._split)

    def of(self, line: int, cells: dict[str, Any], other: str = "") -> tuple[dict[str, bool], bool]:
        """What the row states, and whether that is a list of all that is true. `other` is its object."""
        if self._holds_facts:
            name = self._rule_base.require_row(self._source, line, _ANY, text_cell(cells.get("predicate")), other)
            return {name: truth_cell(self._source, line, "value", cells.get("value"))}, False
        self._look_for_labels(cells)
        if not self._column:
            given = {name: cells.get(key) for key, name in self._wide.items() if not is_missing(cells.get(key))}
            for name in given if self._rule_base.relates else ():
                self._rule_base.require_row(self._source, line, _ANY, name, other)
            return {name: truth_cell(self._source, line, name, cell) for name, cell in given.items()}, False
        cell = cells.get(self._column)
        written = list(map(text_cell, cell)) if isinstance(cell, list | tuple) else self._written_in(text_cell(cell))
        if written is None or (written and not any(written)):
            return {}, False
        names = [self._rule_base.require_row(self._source, line, _ANY, name, other) for name in written if name]
        return dict.fromkeys(names, True), True

    def warn_of_unread_columns(self) -> None:
        if self._passed_over:
            warn(f"{self._source}: beside a column of labels, these are not read: {', '.join(self._passed_over)}.")
        for name, count in self._like_labels.items():
            if count > self._rows / 2:
                advice = HOW_TO_NAME.format(role="labels")
                warn(f"{self._source}: the column {name!r} seems to hold labels, and is not read. {advice}")

    def _look_for_labels(self, cells: dict[str, Any]) -> None:
        if self._rows < _ROWS_SEARCHED_FOR_LABELS:
            self._rows += 1
            for key, name in self._spare.items():
                cell = cells.get(key)
                self._like_labels[name] += isinstance(cell, str) and bool(self._rule_base.resolve(cell.split(";")[0]))

    def _split(self, cell: str) -> list[str] | None:
        """None for an unlabelled item."""
        if cell and self._rule_base.candidates(cell):
            return [cell]
        if is_missing(cell):
            return None
        if cell.startswith("[") and cell.endswith("]"):  # A list, as pandas or JSON spells it.
            quoted = [single or double for single, double in _QUOTED.findall(cell)]
            return quoted or [part.strip() for part in cell[1:-1].split(",") if part.strip()]
        for separator in ",|\n":
            parts = [part.strip() for part in cell.split(separator) if part.strip()]
            if ";" not in cell and parts and all(map(self._rule_base.resolve, parts)):
                return parts
        return self._rule_base.split_names(cell) or None
