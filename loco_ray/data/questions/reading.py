"""Reads a file of questions of any size. Its rows wait on disk, since the wordings of one may lie far apart."""

import pickle
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import PurePath
from typing import Any, NamedTuple

from loco_ray.config.data import ColumnsConfig
from loco_ray.data.questions.question import Question, Wording
from loco_ray.data.questions.rows import QuestionTable
from loco_ray.errors import InputError, located
from loco_ray.io.rows import Table
from loco_ray.io.storage import Location
from loco_ray.io.text import whole_characters
from loco_ray.progress import warn

_SPLITS = {"": "", "train": "train", "test": "test"} | dict.fromkeys(
    ("validation", "valid", "val", "dev"), "validation"
)
_LINES_NAMED = 10


class _Row(NamedTuple):
    line: int
    id: str
    wording: Wording
    cells: dict[str, Any]


class QuestionFile:
    """The questions in order of first appearance. Any fault is found on opening, before a model is asked."""

    def __init__(
        self, source: Location | Table, columns: ColumnsConfig | None = None, of_problems: bool = False
    ) -> None:
        """With `of_problems`, each row is a problem of its own, even where ids repeat."""
        self._reader = QuestionTable(source, columns or ColumnsConfig(), of_problems)
        self.table, self.has = self._reader.table, self._reader.has
        self._stem, self._of_problems = PurePath(self.table.source).stem, of_problems
        self._database = sqlite3.connect("")
        self._ways = {"text", "label", "place from 0"}
        """Those in which every answer of the file can be read."""
        try:
            self._store()
            self.count = sum(1 for _ in self)
            if not self.count:
                raise located(self.table.source, None, "holds no questions.")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    def __iter__(self) -> Iterator[Question]:
        rows = self._database.execute("SELECT id, row FROM rows ORDER BY min(rowid) OVER (PARTITION BY id), rowid")
        for _, group in groupby(rows, itemgetter(0)):
            yield self._question([pickle.loads(row) for _, row in group])

    def _store(self) -> None:
        reader, repeating = self._reader, []
        self._database.execute("CREATE TABLE rows (id TEXT, row BLOB)")
        for number, (line, cells) in enumerate(self.table.rows, 1):
            name = reader.text(cells, "id") if self.has("id") else str(number)
            if self._of_problems:
                name = reader.text(cells, "id") or f"{self._stem}-{cells.get('example_id', line)}"
            if not name:
                raise self._error(line, "this row has no id. Rows with one id are wordings of one question.")
            try:
                wording = reader.wording(cells)
            except InputError as error:
                raise self._error(line, str(error)) from None
            whole_characters(self.table.source, line, " ".join((name, *wording.sentences, *wording.options)))
            if len(set(wording.options)) == 1:
                cause = f"{wording.options[0][:60]!r} is the only option. Give several, separated by ';', or none."
                raise self._error(line, cause)
            if repeated := [option for option, count in Counter(wording.options).items() if count > 1]:
                if not reader.is_published:
                    raise self._error(line, f"the option {repeated[0]!r} is there twice.")
                repeating.append(line)
            self._ways.intersection_update(reader.readings(cells, wording) or self._ways)
            row = pickle.dumps(_Row(line, name, wording, dict(cells)))
            self._database.execute("INSERT INTO rows VALUES (?, ?)", (number if self._of_problems else name, row))
        if repeating:
            others = ", ".join(map(str, repeating[1:_LINES_NAMED])) + (", ..." if repeating[_LINES_NAMED:] else "")
            also = f" So it is in {len(repeating) - 1:,} more rows, at lines {others}." if others else ""
            warn(f"{self._error(repeating[0], 'an option is there twice, and is asked once.')}{also}")

    def _question(self, rows: list[_Row]) -> Question:
        first, name = rows[0], rows[0].id
        for row in rows[1:]:
            if set(row.wording.options) != set(first.wording.options):
                cause = f"question {name} has other options here than at line {first.line}."
                raise self._error(row.line, f"{cause} Give all its wordings the same, or give this row another id.")
        answer = self._only(name, "answer", {row.line: self._answer(row) for row in rows})
        split = self._only(name, "split", {row.line: self._reader.text(row.cells, "split").lower() for row in rows})
        wordings = tuple(row.wording for row in rows)
        return Question(name, wordings, answer, _SPLITS.get(split, split), first.line, first.cells)

    def _only(self, name: str, role: str, by_line: dict[int, str]) -> str:
        """The value that the rows share, where they give one."""
        given = [(line, value) for line, value in by_line.items() if value]
        for line, value in given:
            if value != given[0][1]:
                cause = f"question {name} has the {role} {value!r} here, and {given[0][1]!r} at line {given[0][0]}."
                raise self._error(line, cause)
        return given[0][1] if given else ""

    def _answer(self, row: _Row) -> str:
        answer, options = self._reader.text(row.cells, "answer"), row.wording.options
        if not answer or not options:
            return answer
        readings = self._reader.readings(row.cells, row.wording)
        if not readings:
            raise self._error(row.line, f"the answer {answer!r} is none of the options: {'; '.join(options)[:200]}.")
        likely = {way: option for way, option in readings.items() if way in self._ways} or readings
        if len(set(likely.values())) > 1:
            ways = ", and ".join(f"{option!r} by its {way}" for way, option in likely.items())
            raise self._error(row.line, f"the answer {answer!r} names {ways}. Give letters, in a column answer_key.")
        return next(iter(likely.values()))

    def _error(self, line: int, cause: str) -> InputError:
        return located(self.table.source, line, cause)


def read_problems(path: Location) -> list[Question]:
    with closing(QuestionFile(path, of_problems=True)) as file:
        return list(file)


def read_questions(
    source: Location | Table, columns: ColumnsConfig | None = None, needs_responses: bool = False
) -> list[Question]:
    with closing(QuestionFile(source, columns)) as file:
        if needs_responses and not file.has("response"):
            raise file.table.header_error(
                "no 'response' column", " Name it with --columns response=NAME, or ask a model with `audit`."
            )
        questions = list(file)
    if needs_responses and all(len(question.wordings) == 1 for question in questions):
        warn(f"no two rows of {file.table.source} share an id, so there is no agreement to measure.")
    return questions
