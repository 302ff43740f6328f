"""A hosted model in the place of a local one that scores statements."""

import re
from collections import Counter
from collections.abc import Sequence

from loco_ray.errors import InputError
from loco_ray.model.engines import Ask
from loco_ray.model.hosted.asking import Question
from loco_ray.model.hosted.client import HostedModel
from loco_ray.model.hosted.completions import Reply
from loco_ray.model.prompts import render
from loco_ray.model.replies import opening_choice, read_choice
from loco_ray.progress import say, warn

_SHORTEST_PIECE = 2
_YES_AND_NO = ("yes", "no")
_QUOTED = 80
_BY_PROBABILITY = "read by log-probabilities"
_AS_WRITTEN = "read as written"
_INVALID = "without an answer"


class HostedPool:
    """An `Ask` in; its probability and the labels' mass out.

    A written answer has a probability of 1 or 0 and a mass of 1. An invalid one has 0.5 and 0.
    """

    def __init__(self, model: HostedModel) -> None:
        self._model = model

    def map(
        self, asks: Sequence[Ask], title: str = "", unit: str = "statements", per_request: int = 0
    ) -> list[tuple[float, float]]:
        """`per_request` has no effect: an endpoint takes one question at a time."""
        if not asks:
            return []
        questions = list(map(_question, asks))
        replies = self._model.replies(questions, title, unit)
        readings = [_read(reply, question.labels) for reply, question in zip(replies, questions, strict=True)]
        counts = Counter(manner for manner, _ in readings)
        if counts[_INVALID] == len(readings):
            labels = " or ".join(map(repr, questions[0].labels))
            first = replies[0].text[:_QUOTED]
            raise InputError(f"no reply of {self._model.name} says {labels}. The first is {first!r}.")
        tell = warn if counts[_INVALID] else say
        tell(f"{self._model.name}'s replies: {', '.join(f'{n:,} {manner}' for manner, n in counts.most_common())}.")
        return [score for _, score in readings]


def _question(ask: Ask) -> Question:
    labels = (ask.prompt.positive.strip(), ask.prompt.negative.strip())
    return Question(ask.context + render(ask.prompt, ask.statement), labels)


def _read(reply: Reply, labels: Sequence[str]) -> tuple[str, tuple[float, float]]:
    """How the reply was read, and its score."""
    written = _written_label(reply, labels)
    if not written:
        return _INVALID, (0.5, 0.0)
    masses = dict.fromkeys(labels, 0.0)
    for token, p in reply.candidates:
        if label := _label_of(token, labels):
            masses[label] += p
    if _label_of(reply.first_token, labels) != written or not masses[written]:
        return _AS_WRITTEN, (float(written == labels[0]), 1.0)
    # A label that is not listed has less than the last token listed, and than what is left over. Take the middle.
    listed = [p for _, p in reply.candidates]
    unlisted = max(0.0, min(*listed, 1 - sum(listed))) / 2
    positive, negative = (masses[label] or unlisted for label in labels)
    return _BY_PROBABILITY, (positive / (positive + negative), min(1.0, sum(masses.values())))


def _written_label(reply: Reply, labels: Sequence[str]) -> str | None:
    opening = opening_choice(reply.text, labels)
    if opening or reply.is_cut:  # What was cut off may be thinking whose closing tag never came.
        return opening
    if named := read_choice(reply.text, labels):
        return named
    # Asked whether something is true, a model may say yes or no, whichever words it was offered.
    plain = opening_choice(reply.text, _YES_AND_NO)
    return plain and labels[_YES_AND_NO.index(plain)]


def _label_of(token: str, labels: Sequence[str]) -> str | None:
    """A label may take several tokens, as "Inc" and "orrect" do, and then its first stands for it."""
    word = _bare(token)
    whole = [label for label in labels if _bare(label) == word]
    begun = [label for label in labels if len(word) >= _SHORTEST_PIECE and _bare(label).startswith(word)]
    found = whole or begun
    return found[0] if len(found) == 1 else None


def _bare(text: str) -> str:
    return re.sub(r"^[\W_]+|[\W_]+$", "", text).casefold()
