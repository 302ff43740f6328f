"""What one row of a table of questions says, in your own layout or in that of a published set."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import chain, takewhile
from typing import Any

from loco_ray.config.data import ColumnsConfig, columns_flag
from loco_ray.data.questions.problem_rows import VERDICTS, problem_wording, unnested
from loco_ray.data.questions.question import Wording
from loco_ray.errors import InputError, located
from loco_ray.io.cells import name_key, text_cell, unpacked
from loco_ray.io.delimited import read_each_way
from loco_ray.io.jsontable import json_table
from loco_ray.io.rows import Cells, Row, Table, is_filled
from loco_ray.io.storage import Location
from loco_ray.io.tables import JSON_TABLES, OTHER_SPREADSHEETS, WORKBOOKS, read_table
from loco_ray.io.text import TextFile, first_character
from loco_ray.model.askings import LETTERS

_NAMES = {
    "id": ("id", "question_id", "qid"),
    "question": ("question", "stem", "question_stem", "prompt", "query", "input", "conclusion"),
    "options": ("options", "choices"),
    "answer": ("answer", "answerkey", "answer_key", "correct_answer", "label", "target"),
    "context": ("premises", "context", "passage"),
    "split": ("split",),
    "response": ("response", "reply", "output", "completion"),
}
_SETTINGS = {role: role for role in _NAMES} | {"id": "subject", "question": "text", "answer": "labels"}
_OPTION_COLUMN = re.compile(r"(?:(?:option|choice|answer)_?)?([a-z])|(?:option|choice)_?(\d+)")
_FEWEST_HEADLESS_CELLS = 5
_TABLES = (".csv", ".tsv", ".parquet", *WORKBOOKS, *OTHER_SPREADSHEETS)
_LETTERS_FROM_0 = {str(place): letter for place, letter in enumerate(LETTERS)}
_LETTERED = re.compile(r"\(?([A-Z])[.)]\s+(.+)", re.DOTALL)


class QuestionTable:
    def __init__(self, source: Location | Table, columns: ColumnsConfig, of_problems: bool = False) -> None:
        """A table with premises and no options holds problems, whatever `of_problems` says."""
        named = {role: name for role, key in _SETTINGS.items() if isinstance(name := getattr(columns, key), str)}
        names = _NAMES | {role: (name, name_key(name)) for role, name in named.items()}
        mmlu = None if isinstance(source, Table) else _headless_mmlu(source)
        self.table = table = source if isinstance(source, Table) else mmlu or _table(source, names["question"])
        keys = [key for key, name in table.columns.items() if not columns.ignores(name)]
        self._keys = {role: found for role in names if (found := [key for key in names[role] if key in keys])}
        for role in ("question", *named, *["context"] * of_problems):
            if not self.has(role):
                hint = "" if role in named or of_problems else f" Name it with {columns_flag('text=NAME')}."
                raise table.header_error(f"no {names[role][0]!r} column", hint)
        self._option_keys = _option_columns(keys)
        has_options = self._option_keys or self.has("options")
        self._has_problems = of_problems or ("premises" in self._keys.get("context", ()) and not has_options)
        self._has_choices = self._keys.get("options", [""])[0] == "choices"
        self.is_published = bool(mmlu) or of_problems or self._has_choices or "answerkey" in keys
        """Such sets repeat an option here and there, and are not their user's to mend."""
        answer_key = self._keys.get("answer", [""])[0]
        self._has_lettered_answers = bool(mmlu) or of_problems or answer_key in ("answerkey", "answer_key")

    def has(self, role: str) -> bool:
        return role in self._keys

    def text(self, row: Mapping[str, Any], role: str) -> str:
        cell = self._cell(row, role)
        return " ".join(map(text_cell, cell)) if isinstance(cell, list) else text_cell(cell)

    def _cell(self, row: Mapping[str, Any], role: str) -> Any:
        """Files of JSON that were joined may name a field in more than one way."""
        return next((row[key] for key in self._keys.get(role, ()) if key in row), None)

    def wording(self, row: Mapping[str, Any]) -> Wording:
        text, listed = self.text(row, "question"), self._cell(row, "options")
        if isinstance(nested := self._cell(row, "question"), dict):
            text, listed = text_cell(nested.get("stem")), nested.get("choices")
        if not text:
            raise InputError("this row has no question.")
        if listed is None or listed == "":
            listed = {letter: row.get(key) for letter, key in zip(LETTERS, self._option_keys, strict=False)}
        labelled = [(label, option) for label, cell in _labelled(listed) if (option := text_cell(cell))]
        labels, options = zip(*labelled, strict=True) if labelled else ((), ())
        wording = Wording(text, self.text(row, "context"), options, labels)
        if self._has_problems:
            wording = problem_wording(text, self._cell(row, "context"), options, labels)
        return wording._replace(response=_as_listed(self.text(row, "response"), wording.options))

    def readings(self, row: Mapping[str, Any], wording: Wording) -> dict[str, str]:
        """The option that the row's answer names, under each way of reading it that names one."""
        answer, options = _as_listed(self.text(row, "answer"), wording.options), wording.options
        if self._has_problems and (letter := _LETTERS_FROM_0.get(answer)) in wording.labels:
            answer = letter or ""
        elif self._has_problems and wording.asking.is_claim:
            answer = VERDICTS.get(answer.lower(), answer)
        by_label = dict(zip(wording.labels, options, strict=True)).get(answer.strip("().").upper())
        if by_label and self._has_lettered_answers:
            return {"label": by_label}
        alike = {option for option in options if option.casefold() == answer.casefold()}
        found = {"text": answer if answer in options else alike.pop() if len(alike) == 1 else None, "label": by_label}
        # Hugging Face's MMLU counts its choices from 0.
        if self._has_choices and answer in map(str, range(len(options))):
            found["place from 0"] = options[int(answer)]
        return {way: option for way, option in found.items() if option}


def holds_rows(path: Location) -> bool:
    """As against a text file of sentences."""
    return path.suffix.lower() in (*_TABLES, *JSON_TABLES) or first_character(path) == "{"


def _table(path: Location, question_names: Collection[str]) -> Table:
    if path.suffix.lower() not in _TABLES and first_character(path) == "{":
        table = json_table(TextFile(path), lenient=False)
    else:
        table = read_table(path, lambda keys: any(name in keys for name in (*question_names, "questions")))
    is_nested = "questions" in table.columns and not {"theory", "triples"}.isdisjoint(table.columns)
    return unnested(table) if is_nested else table


def _as_listed(text: str, options: Collection[str]) -> str:
    """The option that is this whole number, or else the text. pandas writes 2 as 2.0 in a column with an empty cell."""
    alike = (option for option in options if option.removesuffix(".0") == text.removesuffix(".0"))
    return text if text in options else next(alike, text)


def _option_columns(keys: Collection[str]) -> list[str]:
    """Those of `A`, `B`, ... or `option_1`, `option_2`, ..., in order."""
    places = {}
    for key in keys:
        if found := _OPTION_COLUMN.fullmatch(key):
            places[int(found[2]) if found[2] else LETTERS.index(found[1].upper()) + 1] = key
    run = list(takewhile(places.__contains__, range(0 if 0 in places else 1, len(places) + 1)))
    return [places[place] for place in run] if run[1:] else []


def _labelled(cell: Any) -> list[tuple[str, Any]]:
    """Each option of a cell, with its letter or number."""
    if isinstance(cell, str):
        cell = _parsed(cell.strip())
    if isinstance(cell, dict) and isinstance(cell.get("text"), list):
        cell = dict(zip(cell.get("label") or LETTERS, cell["text"], strict=False))
    if isinstance(cell, dict):
        return [(str(label).upper(), option) for label, option in cell.items()]
    cell = cell if isinstance(cell, list) else [cell]
    if len(cell) > len(LETTERS):
        raise InputError(f"this question has {len(cell)} options, and the limit is {len(LETTERS)}.")
    lettered = list(zip(LETTERS, cell, strict=False))
    if all(isinstance(option, dict) for option in cell):
        if not all("text" in option for option in cell):
            raise InputError("an option that is an object needs a 'text'.")
        return [(str(option.get("label", letter)).upper(), option["text"]) for letter, option in lettered]
    marked = [(found[1], found[2]) for option in cell if (found := _LETTERED.fullmatch(text_cell(option)))]
    return marked if [mark for mark, _ in marked] == list(LETTERS[: len(cell)]) else lettered


def _parsed(text: str) -> Any:
    """A cell of JSON, a list as Python or NumPy prints it, or options between semicolons or line breaks."""
    if isinstance(value := unpacked(text), list | dict):
        return value
    return text.split(";") if ";" in text else text.splitlines()


def _headless_mmlu(path: Location) -> Table | None:
    """MMLU's own files have no header: a question, four options and a letter."""
    if path.suffix.lower() not in (".csv", ".tsv"):
        return None
    for reading in read_each_way(TextFile(path)):
        line, cells = next(reading, (0, []))
        if not isinstance(cells, list) or len(cells) < _FEWEST_HEADLESS_CELLS:
            continue
        letters = list(LETTERS[: len(cells) - 2])
        is_header = name_key(cells[0]) in chain(*_NAMES.values()) or "question" in map(name_key, cells)
        if cells[-1].strip() in letters and not is_header:
            columns = {name.lower(): name for name in ("question", *letters, "answer")}
            return Table(str(path), None, columns, _mmlu_rows(path, list(columns), chain([(line, cells)], reading)))
    return None


def _mmlu_rows(path: Location, keys: list[str], reading: Cells) -> Iterator[Row]:
    for line, cells in reading:
        if isinstance(cells, InputError):
            raise cells
        if is_filled(cells):
            if len(cells) != len(keys):
                raise located(
                    path, line, f"{len(cells)} cells; expected a question, {len(keys) - 2} options and a letter."
                )
            yield line, dict(zip(keys, cells, strict=True))
