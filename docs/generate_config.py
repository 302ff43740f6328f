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

A job's config is a YAML file. Any key can be overridden on the command line, as in `train.epochs=2` or
`'prompts.train=[true-false, yes-no]'`. An unknown key is an error.

```yaml
data: {rules: rules.yaml, facts: facts.csv}
model: {name: HuggingFaceTB/SmolLM2-360M-Instruct}
objectives: {joint: 1, xent: 0.5}
train: {epochs: 2}
```

An empty default means that the key is unset. A required key is needed only where its section is given. Where a key
takes a list of names, one name alone will do. [Concepts](../start/concepts.md#glossary) explains the terms.
"""
ROOTS = {
    "Job": (Config, "These are a [job's](../guides/tuning.md) keys. With problems alone, `objectives` is `cct`."),
    "Service": (ServeConfig, "These are the settings of the [HTTP service](../guides/shipping.md#serving)."),
    "Grid": (GridConfig, "These are the keys of a [grid file](../guides/tuning.md#grids)."),
}
# The loader fills these in, so a user need not give them.
FILLED_IN = ("output_dir", "data_dir", "cache_dir")


def page() -> str:
    """The whole reference, in Markdown."""
    lines = [HEAD]
    for title, (kind, introduction) in ROOTS.items():
        lines += [f"## {title}", "", introduction, "", *_tables(kind, "")]
    return "\n".join(lines)


def _tables(kind: type[BaseModel], prefix: str) -> Iterator[str]:
    """The table of a section's own keys, then one for each section inside it."""
    yield from ("| Key | Default | Meaning |", "|---|---|---|")
    inner_sections = []
    for name, field in kind.model_fields.items():
        if not field.description:
            raise ValueError(f"{kind.__name__}.{name} has no description.")
        if section := section_of(field):
            inner_sections.append((prefix + name, field, section))
        else:
            yield f"| `{prefix}{name}` | {_default(name, field)} | {field.description}{_choices(field)} |"
    yield ""
    for key, field, section in inner_sections:
        yield from (f"### `{key}`", "", str(field.description), "")
        is_by_name = get_origin(field.annotation) is dict
        yield from _tables(section, f"{key}.NAME." if is_by_name else f"{key}.")


def _default(name: str, field: FieldInfo) -> str:
    if name in FILLED_IN or field.default in (None, [], {}):
        return ""
    if field.is_required():
        return "Required"
    return "`" + json.dumps(field.default).replace('"', "") + "`"


def _choices(field: FieldInfo) -> str:
    for inner in (field.annotation, *get_args(field.annotation)):
        if get_origin(inner) is Literal and len(get_args(inner)) > 1:
            return " Choices: " + ", ".join(f"`{choice}`" for choice in get_args(inner)) + "."
        if get_origin(inner) is Literal and field.default is None:
            return f" The only choice is `{get_args(inner)[0]}`."
    return ""


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
