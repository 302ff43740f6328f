"""YAML in which every scalar stays text (`no`, `007`, `on`) and every value remembers its line."""

from pathlib import Path
from typing import Any, NamedTuple

import yaml

from loco_ray.errors import located
from loco_ray.files import read_text

Place = tuple[str | int, ...]

_MAX_VALUES = 2_000_000  # Aliases can make a small file unfold without end.


class Document(NamedTuple):
    content: Any
    lines: dict[Place, int]

    def line(self, *place: str | int) -> int | None:
        """The line of the value at this place, or of the nearest one that encloses it."""
        found = (self.lines.get(place[:length]) for length in range(len(place), 0, -1))
        return next(filter(None, found), None)


def read_yaml(path: Path) -> Document:
    return parse_yaml(read_text(path), path)


def parse_yaml(text: str, source: object) -> Document:
    lines: dict[Place, int] = {}

    def convert(node: yaml.Node, place: Place) -> Any:
        line = lines.setdefault(place, node.start_mark.line + 1)
        if len(lines) > _MAX_VALUES:
            raise located(source, line, f"more than {_MAX_VALUES:,} values.")
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in ("", "~", "null") else node.value
        if isinstance(node, yaml.SequenceNode):
            return [convert(item, (*place, index)) for index, item in enumerate(node.value)]
        mapping = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise located(source, line, "a key must be plain text. Quote any text that starts with a brace.")
            inner = (*place, key.value)
            if key.value in mapping:
                raise located(source, line, f"the key {key.value!r} is already on line {lines[inner]}.")
            lines[inner] = line
            mapping[key.value] = convert(value, inner)
        return mapping

    try:
        root = yaml.compose(text, yaml.BaseLoader)
        return Document(convert(root, ()) if root else None, lines)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        quoting = mark is not None and "{" in (mark.get_snippet() or "")
        hint = " Quote any text that starts with a brace." if quoting else ""
        raise located(source, mark.line + 1 if mark else None, f"not valid YAML: {error.problem}.{hint}") from None
    except yaml.reader.ReaderError as error:
        raise located(source, text.count("\n", 0, error.position) + 1, f"not valid YAML: {error.reason}.") from None
    except RecursionError:
        raise located(source, None, "nested too deeply.") from None
