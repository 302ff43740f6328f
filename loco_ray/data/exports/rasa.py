"""Rasa's training data, in YAML, JSON or Markdown. An example's intent is its label, and entities are only words."""

import re
from collections.abc import Iterator

from loco_ray.errors import located
from loco_ray.io.jsontext import read_saved_json
from loco_ray.io.rows import Row
from loco_ray.io.storage import Location
from loco_ray.io.tables import Table
from loco_ray.io.text import opening_of, stream_lines
from loco_ray.io.yamlfile import Document, read_yaml

_COLUMNS = {"text": "text", "intent": "intent"}
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\s*\{[^\[\]]+\])")
_EXAMPLE = re.compile(r"\s*[-*+]\s*(\S.*?)\s*")
_SECTION = re.compile(r"##\s*(\w+)\s*:\s*(.*)")


def yaml_file(path: Location) -> Table | None:
    if path.suffix.lower() not in (".yml", ".yaml"):
        return None
    document = read_yaml(path)
    if not (isinstance(document.content, dict) and isinstance(document.content.get("nlu"), list)):
        raise located(path, None, "items in YAML are read as Rasa writes them, and this file has no 'nlu' list.")
    return Table(str(path), None, _COLUMNS, _yaml_rows(path, document))


def json_file(path: Location) -> Table | None:
    """The examples in Rasa's JSON. In a message, the line is the example's number."""
    if path.suffix.lower() != ".json" or not re.search(rb'"rasa_nlu_data"\s*:', opening_of(path)):
        return None
    try:
        examples = read_saved_json(path)["rasa_nlu_data"]["common_examples"]
        rows = [{"text": each["text"], "intent": each.get("intent")} for each in examples]
    except (KeyError, TypeError):
        raise located(path, None, "expected rasa_nlu_data.common_examples: a list of objects with a text.") from None
    return Table(str(path), None, _COLUMNS, enumerate(rows, 1))


def markdown_file(path: Location) -> Table | None:
    if path.suffix.lower() != ".md" or not re.search(rb"##\s*(intent|synonym|regex|lookup)\s*:", opening_of(path)):
        return None
    return Table(str(path), None, _COLUMNS, _markdown_rows(path))


def _yaml_rows(path: Location, document: Document) -> Iterator[Row]:
    for index, entry in enumerate(document.content["nlu"]):
        if not (isinstance(entry, dict) and "intent" in entry):  # A synonym, a pattern or a lookup table.
            continue
        place = ("nlu", index, "examples")
        examples, start = entry.get("examples") or [], document.line(*place) or 1
        if isinstance(examples, str):
            for line, written in enumerate(examples.splitlines(), start + 1):
                if found := _EXAMPLE.fullmatch(written):
                    yield _row(line, found[1], entry["intent"])
                elif written.strip() and not written.lstrip().startswith("#"):
                    raise located(path, line, "an example starts with '- '.")
            continue
        for number, example in enumerate(examples):
            line = document.line(*place, number) or start
            text = example.get("text") if isinstance(example, dict) else example
            if not isinstance(text, str) or isinstance(examples, dict):
                raise located(path, line, "expected an example's text here.")
            yield _row(line, text.strip(), entry["intent"])


def _markdown_rows(path: Location) -> Iterator[Row]:
    intent = None
    for line, written in stream_lines(path):
        written = re.sub(r"\s*<!--.*?-->", "", written)
        if section := _SECTION.fullmatch(written):
            intent = section[2] if section[1] == "intent" else None
        elif intent and (found := _EXAMPLE.fullmatch(written)):
            yield _row(line, found[1], intent)


def _row(line: int, example: str, intent: object) -> Row:
    return line, {"text": _ENTITY.sub(r"\1", example), "intent": intent}
