"""FOLIO, ProofWriter, Logic-LM's files and a user's own problems, told apart by their fields."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from loco_ray.english.sentences import split_sentences
from loco_ray.errors import InputError, located, suggest
from loco_ray.io.cells import text_cell
from loco_ray.io.rows import Row
from loco_ray.io.storage import Location
from loco_ray.io.streams import first_character, stream_objects
from loco_ray.io.tables import read_table, require_holdable
from loco_ray.problems.problem import Problem, story_of
from loco_ray.records import LABELS

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")
_LABEL_WORDS = {label: label for label in LABELS} | {"uncertain": "unknown", "yes": "true", "no": "false"}
_WRAPPER = re.compile(
    r"^(?:(?:Based on the above information, )?is the following (?:statement )?true[^?]*\?|true or false[:?])\s*",
    re.IGNORECASE,
)
_SENTENCE_NUMBER = re.compile(r"\b(?:sent|triple|rule)\d+: ")

Fields = dict[str, Any]


def read_problems(path: Location) -> list[Problem]:
    return list(stream_problems(path))


def stream_problems(path: Location) -> Iterator[Problem]:
    """JSON and JSON Lines are read a problem at a time; a table is read whole."""
    found = False
    for line, row in stream_objects(path) if _is_json(path) else _table_rows(path):
        fields = {name.strip().lower(): value for name, value in row.items()}
        name = text_cell(fields.get("id")) or f"{path.stem}-{fields.get('example_id', line)}"
        try:
            problems = _theory(name, fields) if "questions" in fields else [_single(name, fields)]
        except InputError as error:
            raise located(path, line, str(error)) from None
        found = found or bool(problems)
        yield from problems
    if not found:
        raise located(path, None, "there are no problems in it.")


def is_problem_set(path: Location) -> bool:
    """As against a text file of sentences."""
    return path.suffix.lower() in _TABLE_SUFFIXES or _is_json(path)


def _table_rows(path: Location) -> Iterator[Row]:
    require_holdable(path)
    return read_table(path, lambda columns: not {"premises", "context", "questions"}.isdisjoint(columns)).rows


def _is_json(path: Location) -> bool:
    suffix = path.suffix.lower()
    return suffix in _JSON_SUFFIXES or (suffix not in _TABLE_SUFFIXES and first_character(path) == "{")


def _single(name: str, fields: Fields) -> Problem:
    premises = _premises(_field(fields, "premises", "context"))
    question = _text(_field(fields, "question", "conclusion"), "the question")
    answer = next((fields[key] for key in ("label", "answer") if key in fields), None)
    options = _options(fields.get("options"))
    if not options:
        return Problem(name, premises, _conclusion(question), _label(answer), story_of(premises))
    index = _option_index(answer, options)
    # Logic-LM and ProntoQA word a conclusion as a question, with the labels for options.
    is_conclusion = _WRAPPER.match(question) or "?" not in question
    if is_conclusion and all(option.lower().rstrip(".") in _LABEL_WORDS for option in options):
        label = None if index is None else _label(options[index].rstrip("."))
        return Problem(name, premises, _conclusion(question), label, story_of(premises))
    return Problem(name, premises, question, None if index is None else str(index), story_of(premises), options)


def _theory(name: str, fields: Fields) -> list[Problem]:
    """ProofWriter's own format: one set of premises, and many questions."""
    if fields.get("theory"):
        premises = _premises(_SENTENCE_NUMBER.sub("", _text(fields["theory"], "the theory")))
    else:
        parts = [
            *_entries(_field(fields, "triples"), "triples").values(),
            *_entries(fields.get("rules"), "rules").values(),
        ]
        premises = _premises([_field(part, "text") for part in parts])
    story = story_of(premises)
    return [
        Problem(f"{name}_{key}", premises, _conclusion(_field(entry, "question")), _label(entry.get("answer")), story)
        for key, entry in _entries(fields["questions"], "questions").items()
    ]


def _entries(value: Any, what: str) -> dict[str, Fields]:
    value = value or {}
    if not isinstance(value, dict) or not all(isinstance(entry, dict | None) for entry in value.values()):
        raise InputError(f"{what!r} must map names to objects, as in ProofWriter.")
    return {key: entry for key, entry in value.items() if entry is not None}  # Table exports pad with nulls.


def _field(fields: Fields, *names: str) -> Any:
    for name in names:
        if name in fields:
            return fields[name]
    hint = " One has a similar name: check its spelling." if suggest(names[0], fields) else ""
    raise InputError(f"no {names[0]!r} among: {', '.join(fields)}.{hint}")


def _text(value: Any, what: str) -> str:
    if not isinstance(value, str | None):
        raise InputError(f"{what} must be text, not {str(value)[:40]}.")
    if not (text := " ".join((value or "").split())):
        raise InputError(f"{what} is empty.")
    if re.search(r"[\ud800-\udfff]", text):
        raise InputError(f"{what} holds half of a Unicode surrogate pair.")
    return text


def _listed(value: Any) -> Any:
    """A cell of a table can hold a list only as JSON."""
    if isinstance(value, str) and re.match(r'\s*\[\s*["\]]', value):
        with suppress(ValueError):
            return json.loads(value)
    return value


def _premises(value: Any) -> tuple[str, ...]:
    """The items of a list are never split: FOLIO's have stops inside them. Some are empty, or lack their stop."""
    value = _listed(value)
    items = split_sentences(value) if isinstance(value, str) else value
    if not isinstance(items, list | None):
        raise InputError("the premises must be text, or a list of sentences.")
    if not (premises := [_text(item, "a premise") for item in items or () if text_cell(item)]):
        raise InputError("there are no premises.")
    return tuple(map(_with_stop, premises))


def _conclusion(question: Any) -> str:
    return _with_stop(_text(_WRAPPER.sub("", _text(question, "the question")), "the question"))


def _with_stop(sentence: str) -> str:
    return f"{sentence}." if sentence[-1].isalnum() else sentence


def _label(value: Any) -> str | None:
    word = text_cell(value).lower()
    if word and word not in _LABEL_WORDS:
        raise InputError(f"the label is {text_cell(value)!r}; expected true, false or unknown.{suggest(word, LABELS)}")
    return _LABEL_WORDS.get(word)


def _options(value: Any) -> tuple[str, ...]:
    if not (value := _listed(value)):
        return ()
    if not isinstance(value, list) or not 2 <= len(value) <= len(ascii_uppercase):
        raise InputError(f"the options must be a list of 2 to {len(ascii_uppercase)} texts.")
    texts = [_text(text_cell(option), "an option") for option in value]
    return tuple(text.removeprefix(f"{letter}) ") for letter, text in zip(ascii_uppercase, texts, strict=False))


def _option_index(value: Any, options: tuple[str, ...]) -> int | None:
    indices = {key: index for index in range(len(options)) for key in (ascii_uppercase[index], str(index))}
    answer = text_cell(value)
    if answer and answer.upper() not in indices:
        last = len(options) - 1
        raise InputError(f"the answer is {answer!r}; expected A to {ascii_uppercase[last]}, or 0 to {last}.")
    return indices.get(answer.upper())
