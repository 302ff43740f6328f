"""Options that hold for a whole taxonomy."""

import re

from pydantic import BaseModel, ConfigDict, Field, field_validator

TAXONOMY_ROLES = ("name", "id", "parent", "level", "levels", "path")
"""The roles of `--columns` that name a column of the rules' table. All others are the items'."""


class TaxonomyConfig(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    exclusive_siblings: bool = Field(
        default=False, description="A subject is of at most one child of each class, and of at most one top class."
    )
    exactly_one_child: bool = Field(
        default=False,
        description="A subject is of exactly one top class, and of exactly one child of each of its classes.",
    )
    template: str | None = Field(
        default=None, description='The sentence of every class that has none of its own, such as "{x} is about {name}."'
    )

    @field_validator("template")
    @classmethod
    def _has_placeholders(cls, template: str | None) -> str | None:
        if template is None:
            return None
        found = set(re.findall(r"\{[^{}]*\}", template))
        if stray := sorted(found - {"{x}", "{name}", "{path}"}):
            raise ValueError(f"{stray[0]} is not a placeholder: write {{x}}, {{name}} or {{path}}.")
        if "{x}" not in found or len(found) < 2:
            raise ValueError('it needs {x} and either {name} or {path}, as in "{x} is about {name}."')
        return template.strip()
