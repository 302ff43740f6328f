"""Writes the config reference from the descriptions in loco_ray/config/. `make docs` runs it."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from loco_ray.config.keys import section_of
from loco_ray.config.sections import Config, GridConfig, ServeConfig

PAGE = Path(__file__).parent / "reference" / "config.md"

HEAD = """\
# Config

<!-- `make docs` writes this page from loco_ray/config/ and docs/generate_config.py. Edit those. -->

A job's config is a YAML file, and each heading below is a section of it. Any key can be overridden on the command
line, as in `train.epochs=2` or `'prompts.train=[true-false, yes-no]'`. An unknown key is an error. One name
will do for a list.

```yaml
data: {rules: rules.yaml, facts: facts.csv}
train: {epochs: 2, lora: {rank: 8}}
```

A key is shown as `key=default`, or alone if it is unset.
"""
ROOTS = {
    "Job": (Config, "A [job's](../guides/tuning.md) keys. With problems alone, `objectives` is `cct`."),
    "Service": (ServeConfig, "The settings of the [HTTP service](../guides/shipping.md#serving)."),
    "Grid": (GridConfig, "The keys of a [grid file](../guides/tuning.md#grids)."),
}
# The loader fills these in, so a user need not give them.
FILLED_IN = ("output_dir", "data_dir", "cache_dir")


def page() -> str:
    """The whole reference, in Markdown."""
    lines = [HEAD]
    listed: dict[type[BaseModel], str] = {}
    for title, (kind, introduction) in ROOTS.items():
        lines += [f"## {title}", "", introduction, "", *_lists(kind, "", listed)]
    return "\n".join(lines)


def _lists(kind: type[BaseModel], prefix: str, listed: dict[type[BaseModel], str]) -> Iterator[str]:
    """A section's own keys, then those of each section inside it. One that is `listed` already gets a link."""
    inner_sections = []
    for name, field in kind.model_fields.items():
        if not field.description:
            raise ValueError(f"{kind.__name__}.{name} has no description.")
        section = section_of(field)
        if section in listed:
            yield f"- `{name}`: As [`{listed[section]}`](#{listed[section].replace('.', '')})."
        elif section:
            key = prefix + name + (".NAME" if get_origin(field.annotation) is dict else "")
            inner_sections.append((key, field, section))
        else:
            yield f"- {_key(name, field)}{_other_choices(field)}: {field.description}"
    yield ""
    for key, field, section in inner_sections:
        listed[section] = key
        yield from (f"### `{key}`", "", str(field.description), "")
        yield from _lists(section, f"{key}.", listed)


def _key(name: str, field: FieldInfo) -> str:
    if name in FILLED_IN or field.default in (None, [], {}):
        return f"`{name}`"
    if field.is_required():
        return f"`{name}` (required)"
    default = json.dumps(field.default).replace('"', "")
    return f"`{name}={default}`"


def _other_choices(field: FieldInfo) -> str:
    for inner in (field.annotation, *get_args(field.annotation)):
        if get_origin(inner) is Literal:
            others = ", ".join(f"`{choice}`" for choice in get_args(inner) if choice != field.default)
            return others and (f" ({others})" if field.default is None else f" (or {others})")
    return ""


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
