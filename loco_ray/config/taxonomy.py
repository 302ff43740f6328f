"""Options that hold for a whole taxonomy, and the names of its columns."""

import re

from pydantic import Field, field_validator

from loco_ray.config.base import Names, Section


class TaxonomyColumns(Section):
    name: str | None = Field(default=None, description="The column of the classes' names, or of the rules' names.")
    id: str | None = Field(default=None, description="The column of the classes' ids or codes.")
    parent: Names = Field(default=[], description="The column of parents, or several.")
    levels: Names = Field(default=[], description="The column of each level, from the top down.")
    path: str | None = Field(default=None, description="The column of paths, such as `Tools > Saws`.")
    children: Names = Field(default=[], description="In a JSON or YAML tree: the key that holds a class's children.")
    exclusive: str | None = Field(default=None, description="The column that marks siblings which share no subject.")
    sentence: str | None = Field(default=None, description="The column of sentences.")
    negated: str | None = Field(default=None, description="The column of their negations.")
    wordings: str | None = Field(default=None, description="The column of other wordings.")
    predicate: str | None = Field(default=None, description="In a table of rules: the column that declares predicates.")
    formula: str | None = Field(default=None, description="In a table of rules: the column of formulas.")
    antecedent: str | None = Field(default=None, description="In a table of rules: the `if` column.")
    consequent: str | None = Field(default=None, description="In a table of rules: the `then` column.")
    weight: str | None = Field(default=None, description="In a table of rules: the column of weights.")
    ignore: Names = Field(default=[], description="Unread columns that are of no concern. `*` is any text.")

    @field_validator("levels")
    @classmethod
    def _several_levels(cls, levels: list[str]) -> list[str]:
        if len(levels) == 1:
            raise ValueError("name the column of every level, from the top down, and not only one.")
        return levels


ROLE_ALIASES = {
    "class": "name",
    "code": "id",
    "level": "levels",
    "rule": "formula",
    "if": "antecedent",
    "then": "consequent",
}
TAXONOMY_ROLES = (*TaxonomyColumns.model_fields, *ROLE_ALIASES)
"""The roles of `--columns` that name a column of the rules' table. All others are the items'."""


class TaxonomyConfig(Section):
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
    gaps: Names | None = Field(
        default=None,
        description="The words that stand for an empty level or parent, such as `NA`. Any other is a class's name.",
    )
    columns: TaxonomyColumns = Field(
        default=TaxonomyColumns(), description="The columns of a taxonomy or a table of rules, under other headers."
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
