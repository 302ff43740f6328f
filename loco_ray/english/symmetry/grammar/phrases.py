"""Noun phrases: what they refer to, and their number."""

import itertools
from dataclasses import dataclass
from enum import Enum, auto

from loco_ray.english.symmetry.grammar import word_set
from loco_ray.english.symmetry.grammar.inflection import ZERO_PLURALS, singular
from loco_ray.english.symmetry.grammar.words import NAMES, NOUNS, Words, has, keys, spell
from loco_ray.english.templates import is_plural

CALENDAR = word_set(
    """january february march april may june july august september october november december monday tuesday wednesday
    thursday friday saturday sunday"""
)
TIMES = CALENDAR | word_set(
    """afternoon autumn century christmas day deadline decade end evening hour midnight minute moment month morning
    night noon season spring summer time today tomorrow way week weekend winter year yesterday"""
)
# Words whose meaning depends on what they stand before or after, or on a negation nearby.
SCOPED = word_set(
    """again all almost already also although always another any anybody anyone anything anywhere barely because both
    but certain each either else enough even ever every everybody everyone everything everywhere except few generally
    hardly if just least likely little lot lots many maybe most mostly much neither never no nobody none nor not
    nothing nowhere often once only perhaps possibly probably quite rarely rather respectively seldom several since
    so some somebody someone something sometimes somewhat somewhere still such then though too typically unless until
    usually various whether while yet"""
)
# Words that lean on something said earlier.
ANAPHORS = word_set(
    """former he her here hers him his it its latter one ones other others same she their theirs them there these they
    this those"""
)
_NOMINAL_TAGS = NOUNS | {"JJ", "JJS", "CD", "HYPH", "POS", "VBN", "VBG"}
_NUMBERS = word_set("two three four five six seven eight nine ten")
_PRONOUNS = {"he": False, "she": False, "it": False, "they": True}
_VARIABLES = ("something", "someone", "somebody", "anything", "anyone", "anybody")


class Kind(Enum):
    DEFINITE = auto()  # Anna, the dog
    PRONOUN = auto()
    VARIABLE = auto()  # something, someone
    INDEFINITE = auto()  # a dog
    BARE_PLURAL = auto()
    QUANTIFIED = auto()  # all dogs, no dog
    NUMBER = auto()  # seven
    OTHER = auto()


@dataclass(frozen=True)
class NounPhrase:
    text: str
    kind: Kind
    plural: bool | None
    words: Words = ()

    @property
    def is_short_name(self) -> bool:
        return len(self.words) == 1 and self.words[0].tag == "NNP" and self.words[0].key not in CALENDAR


def is_nominal(words: Words) -> bool:
    """A noun with nothing but modifiers before it."""
    if not words or has(words, SCOPED | ANAPHORS) or any(word.tag not in _NOMINAL_TAGS for word in words):
        return False
    # After a noun, a participle begins a clause: "students taking classes".
    pairs = itertools.pairwise(words)
    if any(left.tag in NOUNS and right.tag in ("VBN", "VBG", "JJ") and left.space for left, right in pairs):
        return False
    return words[-1].tag in NOUNS or (len(words) > 1 and words[-1].tag == "CD" and words[-2].tag in NAMES)


def singular_nominal(words: Words) -> str | None:
    if (
        not is_nominal(words)
        or any(word.tag in ("CD", "POS") for word in words)
        or not (noun := singular(words[-1].text))
    ):
        return None
    return spell(words).removesuffix(words[-1].text) + noun


def read_noun_phrase(words: Words, plural: bool | None = None) -> NounPhrase:
    """`plural` is what the verb shows, where the phrase is a subject."""
    kind = _kind(words)
    return NounPhrase(spell(words), kind, _number(words) if plural is None else plural, words)


def _before_of(words: Words) -> tuple[Words, Words]:
    place = keys(words).index("of") if has(words, {"of"}) else len(words)
    return words[:place], words[place + 1 :]


def _kind(words: Words) -> Kind:
    core, owner = _before_of(words)
    if not core or (len(core) < len(words) and _kind(owner) is not Kind.DEFINITE):
        return Kind.OTHER
    first = core[0]
    if len(words) == 1 and first.key in _PRONOUNS:
        return Kind.PRONOUN
    if len(words) == 1 and first.key in _VARIABLES:
        return Kind.VARIABLE
    if len(words) == 1 and first.key in ("everyone", "everybody", "everything"):
        return Kind.QUANTIFIED
    if len(words) == 1 and first.key in _NUMBERS:
        return Kind.NUMBER
    if is_nominal(core[1:]) and not first.is_letter:
        if first.key == "the":
            return Kind.DEFINITE
        if first.key in ("a", "an"):
            return Kind.INDEFINITE
        if first.key in ("all", "each", "every", "no", "some"):
            return Kind.QUANTIFIED
    if not is_nominal(core) or first.tag == "CD":
        return Kind.OTHER
    if first.tag in NAMES and any(word.tag == "POS" for word in core):
        return Kind.DEFINITE
    if core[-1].tag in ("NNS", "NNPS") and (core[-1].tag == "NNS" or len(core) == 1):
        return Kind.BARE_PLURAL
    is_name = all(not word.text[0].islower() for word in core) and core[-1].tag != "NNPS"
    return Kind.DEFINITE if is_name else Kind.OTHER


def _number(words: Words) -> bool | None:
    core, _ = _before_of(words)
    if not core or core[-1].key in ZERO_PLURALS or core[-1].tag == "NNPS":
        return None
    if core[-1].key in _PRONOUNS:
        return _PRONOUNS[core[-1].key]
    # "The Beatles" are, "the Thames" is.
    if core[0].key == "the" and core[-1].tag == "NNP" and core[-1].text.endswith("s"):
        return None
    # The tagger takes "taxis" and "skis" for singulars.
    is_mistagged = core[-1].tag == "NN" and core[-1].key.endswith(("is", "us")) and is_plural(core[-1].key)
    return core[-1].tag == "NNS" or is_mistagged or core[-1].key in ("people", "police", "cattle")
