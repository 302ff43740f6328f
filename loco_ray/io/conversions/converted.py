"""What a conversion gives."""

from collections.abc import Iterable
from typing import NamedTuple


class Item(NamedTuple):
    id: str
    text: str
    labels: str


class RuleFile(NamedTuple):
    predicates: dict[str, str]
    rules: list[dict[str, str]]


class Converted(NamedTuple):
    """Each part is by file name."""

    rule_files: dict[str, RuleFile]
    tables: dict[str, list[Item]]


def union_rule(parent: str, members: Iterable[str]) -> dict[str, str]:
    return {"name": f"members of {parent}", "rule": f"{parent} <-> {' | '.join(members)}"}


def counting_rule(name: str, function: str, members: Iterable[str]) -> dict[str, str]:
    return {"name": name, "rule": f"{function}({', '.join(members)})"}
