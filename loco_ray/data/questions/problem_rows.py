"""The rows of a table of problems, as FOLIO, ProofWriter, Logic-LM and users lay them out."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from loco_ray.data.questions.question import Wording
from loco_ray.english.sentences import split_sentences
from loco_ray.errors import InputError, located
from loco_ray.io.cells import text_cell
from loco_ray.io.rows import Row, Table
from loco_ray.records import LABELS

VERDICTS = {label: label for label in LABELS} | {"uncertain": "unknown", "yes": "true", "no": "false"}
_WRAPPER = re.compile(
    r"^(?:(?:Based on the above information, )?is the following (?:statement )?true[^?]*\?|true or false[:?])\s*",
    re.IGNORECASE,
)
_SENTENCE_NUMBER = re.compile(r"\b(?:sent|triple|rule)\d+: ")


def problem_wording(text: str, premises: Any, options: Sequence[str], labels: Sequence[str]) -> Wording:
    """A conclusion gets the options true, false and unknown, each with the letter that its row gave it, if any."""
    text, context = " ".join(text.split()), "\n".join(_premises(premises))
    verdicts = {VERDICTS.get(option.lower().rstrip(".")): label for option, label in zip(options, labels, strict=True)}
    # Logic-LM and ProntoQA word a conclusion as a question, with the verdicts for options.
    if options and (None in verdicts or ("?" in text and not _WRAPPER.match(text))):
        return Wording(text, context, tuple(options), tuple(labels))
    if not (conclusion := _WRAPPER.sub("", text)):
        raise InputError("this row has no question.")
    return Wording(_with_stop(conclusion), context, LABELS, tuple(verdicts.get(each, each) for each in LABELS))


def unnested(table: Table) -> Table:
    """ProofWriter's own format has one set of premises with many questions. Each question becomes a row."""

    def rows() -> Iterator[Row]:
        for line, row in table.rows:
            try:
                flat = list(_theory(row, f"{PurePath(table.source).stem}-{line}")) if "questions" in row else [row]
            except InputError as error:
                raise located(table.source, line, str(error)) from None
            yield from ((line, each) for each in flat)

    added = {name: name for name in ("id", "premises", "question", "answer")}
    own = {key: name for key, name in table.columns.items() if key not in ("theory", "triples", "rules", "questions")}
    return table._replace(columns=added | own, rows=rows())


def _theory(row: dict[str, Any], default_id: str) -> Iterator[dict[str, Any]]:
    parts = [] if row.get("theory") else [*_entries(row, "triples").values(), *_entries(row, "rules").values()]
    premises = _SENTENCE_NUMBER.sub("", text_cell(row.get("theory"))) or [part.get("text") for part in parts]
    for key, entry in _entries(row, "questions").items():
        name = f"{text_cell(row.get('id')) or default_id}_{key}"
        yield row | {"id": name, "premises": premises, "question": entry.get("question"), "answer": entry.get("answer")}


def _entries(row: dict[str, Any], name: str) -> dict[str, dict[str, Any]]:
    value = row.get(name) or {}
    if not isinstance(value, dict) or not all(isinstance(entry, dict | None) for entry in value.values()):
        raise InputError(f"{name!r} must map names to objects, as in ProofWriter.")
    return {key: entry for key, entry in value.items() if entry is not None}  # Table exports pad with nulls.


def _premises(cell: Any) -> list[str]:
    """The items of a list are never split: FOLIO's have stops inside them. Some are empty, or lack their stop."""
    if isinstance(cell, str) and re.match(r'\s*\[\s*["\]]', cell):
        with suppress(ValueError):
            cell = json.loads(cell)
    items = split_sentences(cell) if isinstance(cell, str) else cell or []
    if not isinstance(items, list) or not all(isinstance(item, str | None) for item in items):
        raise InputError("the premises must be text, or a list of sentences.")
    if not (premises := [" ".join(text.split()) for item in items if (text := text_cell(item))]):
        raise InputError("there are no premises.")
    return list(map(_with_stop, premises))


def _with_stop(sentence: str) -> str:
    return f"{sentence}." if sentence[-1].isalnum() else sentence
