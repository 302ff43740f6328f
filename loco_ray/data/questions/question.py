"""A question, in all the wordings that its file gives."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple


class Wording(NamedTuple):
    """One row of a file of questions."""

    text: str
    context: str = ""
    options: tuple[str, ...] = ()
    """In this row's order."""
    labels: tuple[str, ...] = ()
    """The letter or number of each option."""
    response: str = ""


@dataclass(frozen=True)
class Question:
    id: str
    wordings: tuple[Wording, ...]
    answer: str = ""
    """The right option's text, or a free answer. Empty where it is not known."""
    split: str = ""
    line: int | None = None
    cells: Mapping[str, Any] | None = None
    """Those of its first row, by key."""

    @property
    def options(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.wordings[0].options))
