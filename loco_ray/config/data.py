"""The config's sections on rules, items and facts."""

import re
import shlex
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)
from pydantic import field_validator as validates

from loco_ray.config.base import Files, Names, Section, Share
from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.io.cells import name_key


class ColumnsConfig(Section):
    """Which column holds what, and the answers to what a table leaves in doubt."""

    subject: str | None = Field(None, description="The column of ids or names.")
    text: str | None = Field(None, description="The column of texts.")
    labels: str | list[str] | None = Field(
        None, description="The column of labels, or several, coarsest first. `*` stands for any part of a name."
    )
    value: str | None = Field(None, description="The column that says whether a row's label is true.")
    annotator: str | None = Field(None, description="The column that says who gave a row's labels.")
    split: str | None = Field(None, description="The column that says train, validation or test.")
    object: str | None = Field(None, description="With relations: the column of a pair's second entity.")
    group: str | None = Field(None, description="With relations: the column of groups.")
    context: str | None = Field(None, description="With relations: the column of a group's shared text.")
    winner: str | None = Field(None, description="In a table of verdicts: the column that says which of a pair won.")
    options: str | None = Field(None, description="In a table of questions: the column of options.")
    response: str | None = Field(None, description="In a log of questions: the column of the model's replies.")
    ignore: Names | None = Field(None, description="Columns to pass over. `*` stands for any part of a name.")
    unlabelled: Names | None = Field(None, description="Cells, such as `NA` or `[]`, that mean not labelled yet.")
    nothing: Names | None = Field(None, description="Cells, such as `none` or `[]`, that mean that no label is true.")
    numbers: Literal["ids", "positions"] | None = Field(
        None, description="Whether numbers as labels are a taxonomy's ids, or count the predicates from 0."
    )
    disagreement: Literal["majority", "unlabelled"] | None = Field(
        None, description="What holds where annotators disagree. Unset: that is an error."
    )
    first_id: NonNegativeInt | None = Field(None, description="The first row's id, in a table with no ids. Unset: 1.")
    case: Literal["matters"] | None = Field(None, description="Lets two subjects differ only in case.")
    decimal: Literal["point", "comma"] | None = Field(None, description="How to read a field such as `1,200`.")
    dates: Literal["day-first", "month-first"] | None = Field(None, description="How to read one such as `03/04/2026`.")

    @validates("unlabelled", "nothing", mode="before")
    @classmethod
    def _empty_list_as_a_word(cls, value: Any) -> Any:
        return "[]" if value == [] else value

    def ignores(self, name: str) -> bool:
        """Whether the user said to pass over this column."""
        return any(wildcard_part(pattern, name) is not None for pattern in self.ignore or ())


def wildcard_part(pattern: str, name: str) -> str | None:
    """What `*` stands for in a column's name, or the whole name if the pattern has none. None if they do not match."""
    before, star, after = name_key(pattern).partition("*")
    if not star:
        return name if before == name_key(name) else None
    found = re.fullmatch(f"{re.escape(before)}(.+){re.escape(after)}", name_key(name))
    return found[1] if found else None


def columns_flag(setting: str) -> str:
    """A setting such as `text=NAME`, as a message offers it to the users of commands and of jobs."""
    return f"--columns {shlex.quote(setting)} (in a job, data.columns.{setting.partition('=')[0]})"


class TextsConfig(Section):
    called: str = Field("this text", min_length=1, description="What `{x}` reads as beside a text.")
    too_long: Literal["cut", "refuse"] = Field("cut", description="`cut` keeps a text's start, and counts it.")
    max_tokens: PositiveInt | None = Field(None, description="The longest text. Unset: what the model reads.")


FOR_FACTS_ABOUT_NAMES = ("unlabelled", "train_on", "validation_share", "negatives", "alike_subjects", "proof_depth")


class DataConfig(Section):
    rules: Files = Field("", description="The rule base's file, or several that are combined.")
    taxonomy: TaxonomyConfig = Field(TaxonomyConfig(), description="What holds for every class of a taxonomy.")
    items: str | None = Field(None, description="A table of items, each with a text, labels, both or neither.")
    validation_items: str | None = Field(None, description="Validation items in a file of their own.")
    test_items: str | None = Field(None, description="Test items in a file of their own.")
    questions: str | None = Field(None, description="In place of rules and items: a table of questions.")
    test_questions: str | None = Field(None, description="Test questions in a file of their own.")
    columns: ColumnsConfig = Field(ColumnsConfig(), description="How to read the items' columns.")
    unlisted: Literal["false", "unknown"] = Field("false", description="What an item's labels and the rules omit.")
    facts: str | None = Field(None, description="Known facts, beside `items` or in their place.")
    test_facts: str | None = Field(None, description="Test facts in a file of their own.")
    unlabelled: str | None = Field(None, description="More names or texts, with no labels, to train on.")
    train_on: Literal["all", "t1"] = Field("all", description="`t1` keeps T2 facts out of training.")
    train_share: Share = Field(1.0, description="The share of the eligible facts to train on.")
    validation_subjects: Share | list[str] = Field(0.0, description="A share or a list, held out for validation.")
    validation_share: Share = Field(0.0, description="The share of the facts to train on that validates instead.")
    test_subjects: Share | list[str] = Field(0.2, description="A list, or a share if the files give no test split.")
    negatives: NonNegativeFloat = Field(0, description="False facts to guess for each true one, where all are true.")
    implied_test_facts: bool = Field(False, description="Add what the rules imply to the held-out facts.")
    alike_subjects: PositiveInt | None = Field(None, description="The most test subjects that have the same facts.")
    proof_depth: PositiveInt | None = Field(None, description="For EntailmentBank: the deepest trees to keep.")

    @validates("unlisted", mode="before")
    @classmethod
    def _false_as_a_word(cls, value: Any) -> Any:
        return "false" if value is False else value

    def given(self, *keys: str) -> list[str]:
        """Those of these keys that do not have their default."""
        return [key for key in keys if getattr(self, key) != type(self).model_fields[key].default]

    @model_validator(mode="after")
    def _items_or_facts(self) -> Self:
        for key in () if self.facts else self.given(*FOR_FACTS_ABOUT_NAMES):
            if not (key == "unlabelled" and self.items):
                raise ValueError(f"{key} goes only with data.facts.")
        if self.questions:
            for key in self.given("rules", "items", "validation_items", "test_items", "facts", "test_facts"):
                raise ValueError(f"give either data.{key} or data.questions.")
            return self
        if self.test_questions:
            raise ValueError("test_questions goes with data.questions.")
        if not self.rules:
            raise ValueError("give data.rules, or else data.questions.")
        if not (self.items or self.facts):
            raise ValueError("give either data.items or data.facts.")
        return self
