"""What each row of items says of its labels, whichever columns or tool it says it in."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from loco_ray.config.base import as_list
from loco_ray.config.data import columns_flag
from loco_ray.data.exports.export import Annotation
from loco_ray.data.items import column_names
from loco_ray.data.items.annotators import Said, agreed
from loco_ray.data.items.class_numbers import number_reader
from loco_ray.data.items.label_cells import LabelCells
from loco_ray.data.items.label_columns import VERDICTS, LabelColumns
from loco_ray.data.items.table import ItemRow, ItemTable
from loco_ray.data.wide import unread
from loco_ray.errors import InputError, located
from loco_ray.io.cells import is_missing, text_cell, truth_cell
from loco_ray.rules.rulebase import RuleBase


class _Answers(NamedTuple):
    """A row of a plain table, or one annotation with the rest of its record."""

    row: int
    line: int
    cells: dict[str, Any]
    annotator: str
    voice: Hashable


class Labels:
    """The labels of all the rows. Making it reads them, and stops at anything that leaves them in doubt."""

    def __init__(self, table: ItemTable, rows: Sequence[ItemRow], rule_base: RuleBase) -> None:
        self._table, self._rows, self._source = table, rows, table.table.source
        export = table.export
        self._cells = LabelCells(self._source, rule_base, table.settings, not export or export.empty_means_nothing)
        names = table.other_columns
        self.annotator_column = table.column("annotator") or next(filter(column_names.names_annotators, names), None)
        annotations = [self._annotations_of(row) for row in rows] if export else []
        self._questions = self._questions_in(annotations)
        self._names = self._names_to_search()
        answers = list(self._exported(annotations) if self._questions else self._plain())
        cells = [each.cells for each in answers]
        self._columns = LabelColumns(table.table, self._names, cells, self._cells, table.settings, self._questions)
        self._value_column = table.column("value") or ("value" if self._columns.lists == ["predicate"] else None)
        self._require_some_question_read()
        self._name_numbers(answers)
        said = [self._read(each) for each in answers]
        true_by_row = [frozenset().union(*(each.true for each in own)) for own in said]
        self._columns.require_all_read(true_by_row, self._value_column)
        self._said: list[list[Said]] = [[] for _ in rows]
        for each, own in zip(answers, said, strict=True):
            self._said[each.row] += [part for part in own if part.stated or part.is_closed]

    def of(self, numbers: Sequence[int]) -> Said:
        """What holds of the item that has these rows."""
        first = self._rows[numbers[0]]
        given = [said for number in numbers for said in self._said[number]]
        if not given:
            return Said({}, False, first.line)
        return agreed(self._source, first.subject, given, self._cells.implied, self._table.settings.disagreement)

    def require_no_unnamed_annotators(self, items: Sequence[Sequence[int]]) -> None:
        """Stops at a column that tells apart the rows of one item whose labels would be added together."""
        if self.annotator_column or self._questions:
            return
        differing = [rows for rows in items if len({said.true for row in rows for said in self._said[row]}) > 1]
        differing = [rows for rows in differing if all(said.is_closed for row in rows for said in self._said[row])]
        read = {*self._columns.lists, *self._columns.truths}
        for key, name in self._names.items() if differing else ():
            cells = [text_cell(row.cells.get(key)) for row in self._rows]
            recurs = len(set(cells)) <= max(3, len(cells) / 2)
            differs = any(len({cells[row] for row in rows}) > 1 for rows in differing)
            if key not in read and recurs and differs and column_names.may_name_people(key, cells):
                cause = "differs between rows that give one item other labels, so it may name annotators"
                raise unread(self._table.table, name, cause, f"use {columns_flag(f'annotator={name}')}")

    def _annotations_of(self, row: ItemRow) -> list[Annotation]:
        assert self._table.export
        try:
            return self._table.export.annotations(row.cells)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            cause = f"this record is not as {self._table.export.tool} writes one: {error}."
            raise located(self._source, row.line, cause) from None

    def _questions_in(self, annotations: list[list[Annotation]]) -> dict[str, str]:
        """Each question's name, by key. None of them, if the user names other columns for the labels."""
        table = self._table
        keys = dict.fromkeys(key for own in annotations for each in own for key in each.answers)
        questions = {key: table.table.columns.get(key, key) for key in keys if key not in table.keys_with_roles}
        questions = {key: name for key, name in questions.items() if not table.settings.ignores(name)}
        named = [table.table.key_of(name) for name in as_list(table.settings.labels or [])]
        asked = {*questions, *(f"{key}.responses" for key in questions), *(f"responses.{key}" for key in questions)}
        return {} if named and all(key in table.table.columns and key not in asked for key in named) else questions

    def _names_to_search(self) -> dict[str, str]:
        table = self._table
        own = {*table.export.own, *(table.nested_fields if self._questions else ())} if table.export else set()
        own -= {table.table.key_of(name) for name in as_list(table.settings.labels or [])}
        names = {key: name for key, name in table.other_columns.items() if key not in own} | self._questions
        return {key: name for key, name in names.items() if key != self.annotator_column}

    def _plain(self) -> Iterator[_Answers]:
        for number, row in enumerate(self._rows):
            annotator = self._annotator_of(row)
            yield _Answers(number, row.line, row.cells, annotator, annotator)

    def _exported(self, annotations: list[list[Annotation]]) -> Iterator[_Answers]:
        unanswered = dict.fromkeys(self._questions)
        for number, (row, own) in enumerate(zip(self._rows, annotations, strict=True)):
            for place, (answers, annotator) in enumerate(own):
                name = annotator or self._annotator_of(row)
                voice = name if annotator is None else (number, place)
                yield _Answers(number, row.line, row.cells | unanswered | answers, name, voice)

    def _annotator_of(self, row: ItemRow) -> str:
        return text_cell(row.cells.get(self.annotator_column)) if self.annotator_column else ""

    def _require_some_question_read(self) -> None:
        if self._questions and not (self._columns.lists or self._columns.truths):
            names = ", ".join(self._questions.values())[:200]
            cause = f"no answer names a predicate of {self._cells.rule_base.source}, among: {names}."
            raise located(self._source, None, f"{cause} Name the labels with {columns_flag('labels=NAME')}.")

    def _name_numbers(self, answers: list[_Answers]) -> None:
        rule_base, meaning = self._cells.rule_base, self._table.settings.numbers
        for key in self._columns.lists:
            filled = [place for place, each in enumerate(answers) if not self._cells.is_blank(each.cells.get(key))]
            cells = [(answers[place].line, answers[place].cells[key]) for place in filled]
            if filled and (with_names := number_reader(self._source, self._names[key], cells, rule_base, meaning)):
                for place in filled:
                    each = answers[place]
                    answers[place] = each._replace(cells=each.cells | {key: with_names(each.cells[key])})

    def _read(self, answers: _Answers) -> list[Said]:
        _, line, cells, annotator, voice = answers
        other = self._table.cell("object", cells)
        keys = self._columns.lists
        if keys[1:] and all(map(column_names.is_one_annotators, keys)):
            return [Said(*self._cells.read(line, [cells.get(k)], other), line, self._names[k], k) for k in keys]
        truths = self._truths(line, cells, other)
        lists = [cells.get(key) for key in keys]
        export = self._table.export
        if self._questions and export and export.omits_empty and lists and not truths and not any(lists):
            lists = [[]]
        stated, is_closed = self._listed(line, lists, other)
        if self._value_column:
            stated, is_closed = self._with_verdict(line, stated, cells.get(self._value_column)), False
        for name, value in truths:
            if stated.setdefault(name, value) != value:
                raise located(self._source, line, f"this row says both that {name!r} is true and that it is false.")
        return [Said(stated, is_closed, line, annotator, voice)]

    def _listed(self, line: int, lists: list[Any], other: str) -> tuple[dict[str, bool], bool]:
        try:
            return self._cells.read(line, lists, other)
        except InputError as error:
            keys = self._columns.lists
            if self._table.settings.labels or any(self._cells.candidates(cell) for cell in lists) or "--" in str(error):
                raise
            advice = (
                f"If {self._names[keys[0]]!r} holds no labels, use {columns_flag(f'ignore={self._names[keys[0]]}')}."
            )
            raise InputError(f"{error} {advice}") from None

    def _truths(self, line: int, cells: dict[str, Any], other: str) -> list[tuple[str, bool]]:
        truths = []
        for key, name in self._columns.truths.items():
            cell = cells.get(key)
            cell = cell[0] if isinstance(cell, list) and len(cell) == 1 else cell  # An answer of yes or no.
            if not is_missing(cell):
                if self._cells.rule_base.relates:
                    self._cells.name(line, name, other)
                truths.append((name, truth_cell(self._source, line, self._names[key], cell)))
        return truths

    def _with_verdict(self, line: int, stated: dict[str, bool], cell: Any) -> dict[str, bool]:
        word = text_cell(cell).lower()
        if not stated or word == "ignore":
            return {}
        verdict = VERDICTS[word] if word in VERDICTS else truth_cell(self._source, line, "value", cell)
        # Of a label that is false, the levels above it may still be true.
        return stated if verdict else dict.fromkeys(list(stated)[-1:] if self._columns.lists[1:] else stated, False)
