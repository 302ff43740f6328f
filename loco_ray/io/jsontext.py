"""JSON in which a repeated key is an error, where the standard library would keep the last."""

import json
import re
from typing import Any

from loco_ray.errors import InputError, located
from loco_ray.io.storage import Location
from loco_ray.io.text import MAX_TABLE_BYTES, read_saved_text, require_size, whole_characters

_TOKEN = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}\n]')


class _RepeatedKey(ValueError):
    pass


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise _RepeatedKey
    return mapping


DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)


def read_saved_json(path: Location) -> Any:
    require_size(path, MAX_TABLE_BYTES)
    text = read_saved_text(path)
    try:
        document = DECODER.decode(text)
    except (RecursionError, ValueError) as error:
        raise explained(error, path, text) from None
    for line, escaped in enumerate(text.split("\n") if re.search(r"\\u[dD]", text) else (), 1):
        for token in _TOKEN.finditer(escaped):
            whole_characters(path, line, json.loads(token[1] or '""'))
    return document


def explained(error: Exception, source: object, text: str, start: int = 0, line: int | None = None) -> InputError:
    """The decoder's error in the user's terms. Decoding began at `start` in the text, which is on `line`."""
    if isinstance(error, _RepeatedKey):
        return _repeated_key(source, text[start:], line or 1)
    if not isinstance(error, json.JSONDecodeError):
        return located(source, line, f"not usable JSON: {error}.")
    before = text[start : error.pos]
    if line and text[error.pos : error.pos + 1] in ("{", ""):  # An object left open shows where the next one starts.
        before = before.rstrip()
    return located(source, (line or 1) + before.count("\n"), f"not valid JSON: {error.msg.removesuffix(' at')}.")


def _repeated_key(source: object, text: str, line: int) -> InputError:
    """The error that names both lines of a repeated key. The decoder keeps no positions."""
    open_objects: list[dict[str, int]] = []
    for token in _TOKEN.finditer(text):
        if token[0] == "{":
            open_objects.append({})
        elif token[0] == "}":
            open_objects.pop()
        elif token[2]:
            if (key := json.loads(token[1])) in open_objects[-1]:
                return located(source, line, f"the key {key!r} is already on line {open_objects[-1][key]}.")
            open_objects[-1][key] = line
        line += token[0].count("\n")
    raise AssertionError("the decoder found a repeated key")
