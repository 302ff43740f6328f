"""Which of a table's columns hold its labels, and whether any that could change them is left unread."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from loco_ray.config.base import as_list
from loco_ray.config.data import ColumnsConfig, columns_flag, wildcard_part
from loco_ray.data.items import column_names
from loco_ray.data.items.class_numbers import numbers_in
from loco_ray.data.items.column_names import USUAL_NAMES, depth_of, is_of_labels
from loco_ray.data.items.label_cells import LabelCells
from loco_ray.data.wide import holds_truths, require_no_stray_truths, truth_columns, unread
from loco_ray.io.cells import TRUTH_WORDS, is_missing, text_cell
from loco_ray.io.names import key_among
from loco_ray.io.tables import Table

VERDICTS = TRUTH_WORDS | dict.fromkeys(("accept", "accepted", "approved", "correct"), True)
VERDICTS |= dict.fromkeys(("reject", "rejected", "incorrect", "wrong"), False)

_CELLS_EXAMINED = 1000
_MOST = 0.5
_SOME = 0.2


class LabelColumns:
    """`lists` are the keys of the columns that name labels, coarsest first. `truths` has a predicate for each other."""

    def __init__(
        self,
        table: Table,
        names: dict[str, str],
        rows: Sequence[dict[str, Any]],
        cells: LabelCells,
        settings: ColumnsConfig,
        questions: Collection[str] = (),
    ) -> None:
        """`names` are the columns that have no other use. `questions` are those that an export gives as answers."""
        self._table, self._names, self._rows, self._cells = table, names, rows, cells
        self._questions, self._is_named = questions, bool(settings.labels)
        self._filled = {key: list(islice(self._filled_cells(key), _CELLS_EXAMINED)) for key in names}
        self.lists: list[str] = []
        self.truths: dict[str, str] = {}
        if settings.labels:
            for written in as_list(settings.labels):
                self._add_named(written)
        else:
            self.lists = self._levels(self._likely_lists())
        free = {key: name for key, name in self._spare().items() if key not in USUAL_NAMES["labels"]}
        self.truths |= truth_columns(table, free, self._filled, cells.rule_base, beside_labels=bool(self.lists))
        if not (self.lists or self.truths):  # Reading it says what is wrong with it.
            self.lists = [key for key in USUAL_NAMES["labels"] if key in names][:1]
        if not (self.lists or self.truths):
            self.lists = [key for key in questions if key in names and is_of_labels(key)][:1]

    def require_all_read(self, true_by_row: Sequence[frozenset[str]], value_column: str | None) -> None:
        """Stops at a column that is not read and could change the result. `true_by_row` is what was read."""
        spare = {key: name for key, name in self._spare().items() if key != value_column and self._may_matter(key)}
        rule_base = self._cells.rule_base
        require_no_stray_truths(self._table, spare, self._filled, rule_base, self.truths, bool(self.lists))
        for key, name in spare.items():
            if self._holds_other_labels(key, true_by_row):
                raise unread(self._table, name, "seems to hold labels", self._how_to_name(key))
            if self.lists and not value_column and self._denies_labels(key):
                cause = "seems to say that some labels are false"
                raise unread(self._table, name, cause, f"use {columns_flag(f'value={name}')}")

    def _spare(self) -> dict[str, str]:
        return {key: name for key, name in self._names.items() if key not in self.lists and key not in self.truths}

    def _may_matter(self, key: str) -> bool:
        is_prediction = column_names.is_of_predictions(key) and bool(self.lists or self.truths)
        return not (is_prediction or column_names.is_aside(key) or key in USUAL_NAMES["subject"])

    def _filled_cells(self, key: str) -> Iterable[Any]:
        return (cell for row in self._rows if (cell := row.get(key)) is not None and not _is_empty(cell))

    def _add_named(self, written: str) -> None:
        exact = self._table.key_of(written)
        question = exact.removesuffix(".responses").removeprefix("responses.")
        if key := key_among(self._names, question, exact):
            parts = {key: self._names[key]}
        else:
            parts = {key: part for key, name in self._names.items() if (part := wildcard_part(written, name))}
        if not parts:
            raise self._table.lacking(written, self._names)
        for key, part in parts.items():
            if holds_truths(self._filled[key]) and ("*" in written or self._cells.rule_base.candidates(part)):
                self.truths[key] = self._cells.rule_base.require_row(self._table.source, self._table.line, " ", part)
            elif self._filled[key] or "*" not in written:
                self.lists.append(key)

    def _likely_lists(self) -> list[str]:
        """The columns that their names and their cells both mark as labels, likeliest first."""
        if {"predicate", "value"} <= self._names.keys() and not any(
            key in self._names for key in USUAL_NAMES["labels"]
        ):
            return ["predicate"]
        usual = [key for key in USUAL_NAMES["labels"] if key in self._names]
        named = [*usual, *(key for key in self._names if is_of_labels(key) and key not in usual)]
        asked = [key for key in self._questions if key in self._names and key not in named and self._may_matter(key)]
        asked = [key for key in asked if not column_names.is_of_predictions(key) and self._share_of_names(key) > _SOME]
        worded = [key for key in named if self._share_of_names(key)] + asked
        depths = set(map(depth_of, worded))
        numbered = [key for key in named if self._holds_numbers(key) and depth_of(key) not in depths]
        ids = [key for key in numbered if self._holds_ids(key) and depth_of(key) > 1]
        if not worded:  # Whether they are ids is settled when they are read.
            ids = [key for key in numbered if key in usual or key in self._questions or (ids and self._holds_ids(key))]
        by_annotator = [key for key in self._names if column_names.is_one_annotators(key) and self._share_of_names(key)]
        return [key for key in worded if key not in by_annotator] + ids or by_annotator

    def _levels(self, likely: list[str]) -> list[str]:
        """The `likely` columns that are levels of one hierarchy, or that answer different questions."""
        if all(map(column_names.is_one_annotators, likely)):
            return likely
        taken: list[str] = []
        for key in sorted(likely, key=depth_of):
            is_other_question = key in self._questions and not self._vocabulary([key]) & self._vocabulary(taken)
            if not taken or depth_of(key) > depth_of(taken[-1]) or is_other_question or self._refines(key, taken[-1]):
                taken.append(key)
        return taken

    def _refines(self, key: str, upper: str) -> bool:
        """Whether in each row that has both, the rules make the `upper` label true with this column's."""
        candidates = self._cells.candidates
        pairs = ((candidates(row.get(key)), candidates(row.get(upper))) for row in self._rows)
        both = [(below, above) for below, above in pairs if below and above]
        return bool(both) and all(self._follows(above, below) for below, above in both)

    def _follows(self, labels: list[list[str]], given: list[list[str]]) -> bool:
        implied = set().union(*(self._cells.implied(frozenset([name])) for names in given for name in names))
        return all(implied.intersection(names) for names in labels)

    def _holds_other_labels(self, key: str, true_by_row: Sequence[frozenset[str]]) -> bool:
        if not self._filled[key]:
            return False
        if not (self.lists or self.truths):
            is_named_so = is_of_labels(key) and (self._holds_numbers(key) or "label" in key)
            return is_named_so or self._share_of_names(key) > _SOME or self._hides_labels(key)
        if self._is_next_level(key):
            return True
        if self._holds_numbers(key):  # Beside the labels' names, their numbers add nothing.
            pairs = {(text_cell(row.get(key)), true) for row, true in zip(self._rows, true_by_row, strict=True)}
            return key in USUAL_NAMES["labels"] and not self._is_named and len(pairs) > len(dict(pairs))
        if self._share_of_names(key) <= (0 if is_of_labels(key) else _MOST):
            return False
        if self._is_named and self._is_rival(key):  # The user has chosen between them.
            return False
        for row, true in zip(self._rows, true_by_row, strict=True):
            for names in self._cells.candidates(row.get(key)):
                if true.isdisjoint(names) and self._cells.implied(true).isdisjoint(names):
                    return True
        return False

    def _hides_labels(self, key: str) -> bool:
        """Whether most of its cells are objects with a predicate's name somewhere inside."""
        candidates, cells = self._cells.rule_base.candidates, self._filled[key]
        hits = sum(any(map(candidates, _words_in(cell))) for cell in cells if not isinstance(cell, str))
        return hits > _MOST * len(cells)

    def _is_next_level(self, key: str) -> bool:
        """Whether its name puts it below the levels that are read, and the taxonomy does go on below them."""
        if not (self.lists and depth_of(key) > max(map(depth_of, self.lists))) or self._share_of_names(key):
            return False
        lowest = self._vocabulary(self.lists[-1:])
        return any(lowest.intersection(entry.parents) for entry in self._cells.rule_base.classes.values())

    def _is_rival(self, key: str) -> bool:
        """Whether most of its labels are ones that the columns that are read also use."""
        known = self._vocabulary(self.lists) | set(self.truths.values())
        labels = [names for cell in self._filled[key] for names in self._cells.candidates(cell)]
        return sum(not known.isdisjoint(names) for names in labels) >= _MOST * len(labels)

    def _denies_labels(self, key: str) -> bool:
        words = {text_cell(row.get(key)).lower() for row in self._rows}
        if key == "status":
            return bool(words & {"reject", "rejected", "discarded"})
        verdicts = [VERDICTS.get(word) for word in words if not is_missing(word) and word != "ignore"]
        return column_names.is_of_verdicts(key) and False in verdicts and None not in verdicts

    def _how_to_name(self, key: str) -> str:
        field = ".FIELD" if isinstance(self._filled[key][0], dict) and self._hides_labels(key) else ""
        alone = f"use {columns_flag(f'labels={self._names[key]}{field}')}"
        if not self.lists:
            return alone
        read = " and ".join(repr(self._names[each]) for each in self.lists)
        return f"{alone}: alone, in place of {read}, or repeated for each, if they are levels of one hierarchy"

    def _vocabulary(self, keys: Iterable[str]) -> set[str]:
        cells = (cell for key in keys for cell in self._filled[key])
        return {name for cell in cells for names in self._cells.candidates(cell) for name in names}

    def _share_of_names(self, key: str) -> float:
        """Of the cells that are not blank, the share that name a predicate. A price is not taken for a class's id."""
        cells = [cell for cell in self._filled[key] if not self._cells.is_blank(cell)]
        named = sum(numbers_in(cell) is None and bool(self._cells.candidates(cell)) for cell in cells)
        return named / len(cells) if cells else 0

    def _holds_numbers(self, key: str) -> bool:
        cells = [cell for cell in self._filled[key] if not self._cells.is_blank(cell)]
        return bool(cells) and all(numbers_in(cell) is not None for cell in cells)

    def _holds_ids(self, key: str) -> bool:
        return all(self._cells.is_blank(cell) or self._cells.candidates(cell) for cell in self._filled[key])


def _words_in(cell: Any) -> Iterator[str]:
    waiting = [cell]
    while waiting:
        part = waiting.pop()
        if isinstance(part, dict | list):
            waiting += part.values() if isinstance(part, dict) else part
        elif isinstance(part, str) and not part.isdecimal():
            yield part


def _is_empty(cell: Any) -> bool:
    return not isinstance(cell, list | tuple | dict) and is_missing(cell)
