"""One way of putting a question to a model, and the message that it makes."""

import re
from string import ascii_uppercase
from typing import Any, NamedTuple

from loco_ray.records import LABELS

BLANK = re.compile(r"_{3,}")
LETTERS = ascii_uppercase

_LISTING = (
    "Answer with the letter of the right option.\n\n{question}\n{options}\nAnswer:",
    "Here is a multiple-choice question. Reply with one letter.\n\nQuestion: {question}\nOptions:\n{options}\nAnswer:",
    "Which option is best? Give only its letter.\n\nQ: {question}\n{options}\nThe best option is:",
)
_OPEN = (
    "Answer in a few words.\n\n{question}\nAnswer:",
    "Here is a question. Keep your reply short.\n\nQuestion: {question}\nAnswer:",
    "Give a brief answer, with no explanation.\n\nQ: {question}\nA:",
)
_CLAIM = "Premises:\n{context}\n\nConclusion: {text}\nGiven only the premises, is it true, false or unknown?"
_BEFORE_A_BLANK = ("", "Fact: ", "Here is a sentence. ")
FORMATS = len(_LISTING)


class Asking(NamedTuple):
    """With no options, the model writes its answer. A lone option is a written answer that is to be taught."""

    text: str
    context: str = ""
    options: tuple[str, ...] = ()
    """In the order in which they are shown."""
    format: int = 0
    in_blank: bool = False
    """Whether the options are scored in the text's blank, and not listed under letters."""

    @classmethod
    def from_json(cls, fields: list[Any]) -> "Asking":
        asking = cls(*fields)
        return asking._replace(options=tuple(asking.options))

    @property
    def letters(self) -> tuple[str, ...]:
        return tuple(LETTERS[: len(self.options)])

    @property
    def is_claim(self) -> bool:
        """Whether the text is a conclusion, which is true, false or unknown given the context."""
        return set(self.options) == set(LABELS)

    @property
    def is_problem(self) -> bool:
        """Whether it is a conclusion, or a choice that follows premises."""
        return self.is_claim or bool(self.options and self.context)

    @property
    def with_context(self) -> str:
        return f"{self.context}\n{self.text}" if self.context else self.text

    @property
    def message(self) -> str:
        """What a user would write. The words that rotations share come first, so that they are computed once."""
        if self.in_blank:
            return f"Write the sentence with its blank filled.\n\n{self.with_context}"
        listed = "\n".join(f"{letter}. {option}" for letter, option in zip(LETTERS, self.options, strict=False))
        question = _CLAIM.format(**self._asdict()) if self.is_claim and self.context else self.with_context
        return (_LISTING if self.options[1:] else _OPEN)[self.format].format(question=question, options=listed)

    def around_the_blank(self) -> tuple[str, str]:
        """A closing stop is left out, since it costs a token for each option, unless one option begins another."""
        before, after = BLANK.split(self.text)
        are_nested = any(one != other and other.startswith(one) for one in self.options for other in self.options)
        return _BEFORE_A_BLANK[self.format] + before, after if are_nested or re.search(r"\w", after) else ""
