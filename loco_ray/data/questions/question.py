"""A question, in all its wordings. A *problem* is a question whose context holds its premises, one on each line."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from loco_ray.io.files import hash_json
from loco_ray.model.askings import Asking

NEGATED_CONCLUSION = "negated_conclusion"
"""The rule of a control: a question of its own, with a problem's id and the opposite answer."""
LONE_SENTENCE = "lone_sentence"
"""The rule of one of a problem's sentences, asked with no context. Its rewrite is the next wording."""


class Wording(NamedTuple):
    """One row of a file of questions, or a rewrite of one."""

    text: str
    context: str = ""
    options: tuple[str, ...] = ()
    """In this row's order."""
    labels: tuple[str, ...] = ()
    """The letter or number of each option."""
    response: str = ""
    rule: str = ""
    """The rewrite rule that made it, if one did."""

    @property
    def asking(self) -> Asking:
        return Asking(self.text, self.context, self.options)

    @property
    def sentences(self) -> list[str]:
        return [*self.context.splitlines(), self.text]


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
    def original(self) -> Wording:
        return self.wordings[0]

    @property
    def options(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.original.options))

    @property
    def story(self) -> str:
        """The same for the same premises, in any order and from any file."""
        return hash_json(sorted(set(self.original.context.splitlines())))[:16]

    def label(self, option: str | None) -> str | None:
        """How results name a problem's answer: true, false or unknown, or else the option's place from 0."""
        if not option or self.original.asking.is_claim:
            return option or None
        return str(self.original.options.index(option))


def count_rewrites(questions: Iterable[Question]) -> int:
    return sum(len(question.wordings) - 1 for question in questions)
