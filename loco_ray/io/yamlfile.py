"""YAML in which every scalar stays text (`no`, `007`, `on`) and every value remembers its line."""

from typing import Any, NamedTuple

import yaml

from loco_ray.errors import InputError, located
from loco_ray.io.storage import Location
from loco_ray.io.text import MAX_DOCUMENT_BYTES, read_saved_text, require_size, whole_characters

Place = tuple[str | int, ...]

_MAX_VALUES = 2_000_000  # Aliases can make a small file unfold without end.
_HINTS = {
    ":\xa0": " A no-break space follows a colon here or on the line above: type a plain one.",
    "\t": " Indent with spaces, not tabs.",
    "{": " Quote any text that starts with a brace.",
}


class Document(NamedTuple):
    content: Any
    lines: dict[Place, int]

    def line(self, *place: str | int) -> int | None:
        """The line of the value at this place, or of the nearest one that encloses it."""
        found = (self.lines.get(place[:length]) for length in range(len(place), 0, -1))
        return next(filter(None, found), None)


def read_yaml(path: Location) -> Document:
    require_size(path, MAX_DOCUMENT_BYTES)
    return parse_yaml(read_saved_text(path), path)


def parse_yaml(text: str, source: object) -> Document:
    lines: dict[Place, int] = {}

    def convert(node: yaml.Node, place: Place) -> Any:
        line = lines.setdefault(place, node.start_mark.line + 1)
        if len(lines) > _MAX_VALUES:
            raise located(source, line, f"more than {_MAX_VALUES:,} values.")
        if isinstance(node, yaml.ScalarNode):
            is_null = not node.style and node.value in ("", "~", "null")
            return None if is_null else whole_characters(source, line, node.value)
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*place, index)) for index, item in enumerate(node.value)]
        mapping = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise located(source, line, "a key must be plain text. Quote any text that starts with a brace.")
            name = whole_characters(source, line, key.value)
            inner = (*place, name)
            if name in mapping:
                raise located(source, line, f"the key {name!r} is already on line {lines[inner]}.")
            lines[inner] = line
            mapping[name] = convert(value, inner)
        return mapping

    try:
        root = yaml.compose(text, yaml.BaseLoader)
        return Document(convert(root, ()) if root else None, lines)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        near = "\n".join(text.splitlines()[max(0, mark.line - 1) : mark.line + 1]) if mark else ""
        hint = next((hint for sign, hint in _HINTS.items() if sign in near), "")
        raise located(source, mark.line + 1 if mark else None, f"not valid YAML: {error.problem}.{hint}") from None
    except yaml.reader.ReaderError as error:
        raise located(source, text.count("\n", 0, error.position) + 1, f"not valid YAML: {error.reason}.") from None
    except RecursionError:
        raise located(source, None, "nested too deeply.") from None
    except InputError:
        raise
    except (ValueError, OverflowError) as error:  # An escape past the last character, such as \UFFFFFFFF.
        raise located(source, None, f"not valid YAML: {error}.") from None
