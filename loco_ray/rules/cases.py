"""Facts as cases."""

from collections.abc import Iterable
from typing import NamedTuple

from loco_ray.records import Case, Facts, share_propositions


class Fact(NamedTuple):
    subject: str
    predicate: str
    value: bool
    split: str | None = None
    line: int | None = None


def fact_table(facts: Iterable[Fact]) -> Facts:
    table: Facts = {}
    for fact in facts:
        table.setdefault(fact.subject, {})[fact.predicate] = fact.value
    return table


def cases_of(facts: Facts) -> list[Case]:
    """A case for each subject, with its own facts and those that hold for every subject."""
    return [Case.about(subject, known) for subject, known in share_propositions(facts).items()]
