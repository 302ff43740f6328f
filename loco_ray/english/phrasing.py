"""Other ways to say a predicate's sentence, and to deny it, that keep its meaning."""

import random
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from loco_ray.english.templates import NOT_TRUE, SUBJECT, Wording, negated, wrapped


class Verbs(NamedTuple):
    """What to say after the subject, for each kind of simple sentence. None leaves that kind as it is."""

    is_a: Wording | None = None
    has: Wording | None = None
    can: Wording | None = None
    is_: Wording | None = None
    does: Wording | None = None


# Each finds what follows the verb in the plain negation, which only a sentence with no trap has.
_KINDS = {
    "is_a": re.compile(
        r"is not (?P<article>an?) (?!(?:kind|type|sort|example)\b|.*\b(?:of|in|to|for|old|long|away|late|ago)\b)"
        r"(?P<rest>[\w-]+(?: [\w-]+){0,2}\.)"
    ),
    "has": re.compile(r"does not have (?P<rest>(?!to\b).+)"),
    "can": re.compile(r"cannot (?P<rest>.+)"),
    "is_": re.compile(r"is not (?!.*\bto\b)(?P<rest>.+)"),
    "does": re.compile(r"does not (?P<rest>(?!have\b).+)"),
}
# "Lacks more than five" and "is anything but over five" say something else than "not".
_AMOUNT = re.compile(r"\d|\b(?:than|least|over|under|above|below|within|up to|exactly|about|enough|too|very|or)\b")


class Phrasing(NamedTuple):
    wording: int = 0
    """Which of the user's wordings to start from. It wraps around."""
    verbs: Verbs = Verbs()
    affirming: str = ""
    """Words that go ahead of a sentence, and leave its meaning. With "..." in them, they go around it."""
    denying: str = ""
    """Words that go ahead of the affirmed sentence, in place of its own negation."""

    def of(self, wordings: Sequence[Wording]) -> Wording:
        chosen = wordings[self.wording % len(wordings)]
        return chosen if self == AS_WRITTEN else _phrased(chosen, self)


AS_WRITTEN = Phrasing()

_TRAINING_VERBS = (
    Verbs(),
    Verbs(
        is_a=Wording("is a type of {rest}", "is no type of {rest}"),
        has=Wording("possesses {rest}", "is without {rest}"),
        can=Wording("is able to {rest}", "is not able to {rest}"),
        is_=Wording("is in fact {rest}", "is by no means {rest}"),
        does=Wording("does {rest}", "fails to {rest}"),
    ),
    Verbs(
        is_a=Wording("counts as {article} {rest}", "isn't {article} {rest}"),
        has=Wording("does have {rest}", "doesn't have {rest}"),
        can=Wording("can indeed {rest}", "can't {rest}"),
        is_=Wording("is indeed {rest}", "isn't {rest}"),
        does=Wording("does {rest}", "doesn't {rest}"),
    ),
    Verbs(
        is_a=Wording("is an example of {article} {rest}", "is something other than {article} {rest}"),
        has=Wording("has got {rest}", "goes without {rest}"),
        can=Wording("has the ability to {rest}", "has no way to {rest}"),
        is_=Wording("is certainly {rest}", "is anything but {rest}"),
    ),
)
_TRAINING_AFFIRMING = (
    "It is true that",
    "It is the case that",
    "It is a fact that",
    "It is right to say that",
    "It is accurate that",
    "It is safe to say that",
)
_TRAINING_DENYING = (
    NOT_TRUE,
    "It is not the case that",
    "It is untrue that",
    "It is wrong to say that",
    "It is inaccurate that",
    "It is a myth that",
)
_WRAPPED_SHARE = 0.5
_ANY_WORDING = 720_720  # Every count up to 16 divides it, so each wording is as likely as any other.


def own_phrasing(draw: random.Random) -> Phrasing:
    """One of the user's wordings, as it is."""
    return Phrasing(draw.randrange(_ANY_WORDING))


def varied_phrasing(draw: random.Random) -> Phrasing:
    """Openings both affirm and deny, or a model would learn that any opening is a negation."""
    phrasing = own_phrasing(draw)
    if draw.random() >= _WRAPPED_SHARE:
        return phrasing._replace(verbs=draw.choice(_TRAINING_VERBS))
    return phrasing._replace(affirming=draw.choice(_TRAINING_AFFIRMING), denying=draw.choice(_TRAINING_DENYING))


@lru_cache(16_384)
def _phrased(wording: Wording, phrasing: Phrasing) -> Wording:
    text, denial = _with_verbs(wording, phrasing.verbs)
    if phrasing.denying:
        denial = _framed(text, phrasing.denying) or denial
    if phrasing.affirming:
        text = _framed(text, phrasing.affirming) or text
    return Wording(text, denial)


def _framed(sentence: str, frame: str) -> str | None:
    opening, _, ending = frame.partition(" ...")
    whole = wrapped(sentence, opening)
    return whole.rstrip(".!") + ending if whole and ending else whole


def _with_verbs(wording: Wording, verbs: Verbs) -> Wording:
    opening = f"{SUBJECT} "
    if not wording.negated.startswith(opening) or wording.negated != negated(wording.text):
        return wording
    if _AMOUNT.search(wording.text):
        return wording
    for kind, pattern in _KINDS.items():
        found = pattern.fullmatch(wording.negated.removeprefix(opening))
        if found and (replacement := getattr(verbs, kind)):
            return Wording(*(opening + words.format(**found.groupdict()) for words in replacement))
    return wording
