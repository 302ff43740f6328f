"""What a conversion gives."""

from collections.abc import Iterable
from typing import Any, NamedTuple


class Item(NamedTuple):
    id: str
    text: str
    labels: str


class PairFact(NamedTuple):
    group: str
    subject: str
    predicate: str
    object: str
    value: bool


class QuestionRow(NamedTuple):
    id: str
    question: str
    options: list[str]
    answer: str
    split: str


class RuleFile(NamedTuple):
    predicates: dict[str, Any]
    rules: list[Any]


class Converted(NamedTuple):
    """Each part is by file name."""

    rule_files: dict[str, RuleFile]
    tables: dict[str, list[Any]]
    """Their rows are named tuples."""


def union_rule(parent: str, members: Iterable[str]) -> dict[str, str]:
    return {"name": f"members of {parent}", "rule": f"{parent} <-> {' | '.join(members)}"}


def counting_rule(name: str, function: str, members: Iterable[str]) -> dict[str, str]:
    return {"name": name, "rule": f"{function}({', '.join(members)})"}
