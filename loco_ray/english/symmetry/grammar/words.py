"""A parsed sentence as plain words, with the tagger's commonest slips mended."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from loco_ray.english.symmetry.grammar import word_set
from loco_ray.english.symmetry.grammar.inflection import parts_of_speech, singular, verb_lemma

FINITE = frozenset({"VBZ", "VBP", "VBD", "MD"})
NOUNS = frozenset({"NN", "NNS", "NNP", "NNPS"})
NAMES = frozenset({"NNP", "NNPS"})
RELATIVES = frozenset({"that", "which", "who", "whom", "whose", "where", "when"})
PLACEHOLDERS = frozenset({"thing", "things", "person", "people"})
_CONTRACTED = {"n't": "not", "n\u2019t": "not", "ca": "can", "wo": "will"}
_OPENERS = word_set(
    """a all an any anyone anything each either every everyone everything he her his if it its neither no nobody not
    nothing only people she some someone something the their there they unless we you
    both one two three four five six seven eight nine ten several when whenever"""
)
_MASS_NOUNS = word_set(
    """air coffee corruption evidence food gold grass homework ice iron milk money music paper rain salt snow software
    steel sugar tea traffic water wood"""
)
_NATIONALITY = re.compile(
    r"(?<!ci)(?<!ri)(?<!^Hum)ans?$|(ese|ish|li|ni|qi)s?$|^(Arab|Czech|Dutch|French|Greek|Nordic|Swiss|Thai|Welsh)"
)


@dataclass(frozen=True)
class Word:
    text: str
    tag: str
    dep: str
    index: int
    head: int
    space: str

    @property
    def key(self) -> str:
        """What the word is matched by: lower case, and not contracted."""
        return _CONTRACTED.get(self.text, self.text.lower())

    @property
    def is_letter(self) -> bool:
        """A schematic letter, as in "All X are Y"."""
        return len(self.text) == 1 and self.text.isupper() and self.tag == "NNP"


Words = tuple[Word, ...]


def spell(words: Words) -> str:
    return "".join(word.text + word.space for word in words).strip()


def keys(words: Words) -> tuple[str, ...]:
    return tuple(word.key for word in words)


def has(words: Words, wanted: Collection[str]) -> bool:
    return any(word.key in wanted for word in words)


def has_tag(words: Words, wanted: Collection[str]) -> bool:
    return any(word.tag in wanted for word in words)


def positions(words: Words, wanted: Collection[str]) -> list[int]:
    return [place for place, word in enumerate(words) if word.key in wanted]


def after(words: Words, prefix: str) -> Words | None:
    """What follows `prefix`, if the words begin with it."""
    wanted = tuple(prefix.split())
    return words[len(wanted) :] if keys(words[: len(wanted)]) == wanted else None


def without_comma(words: Words) -> Words:
    return words[:-1] if words and words[-1].text == "," else words


def read_words(doc: Any) -> Words:
    """The words as they would stand inside a longer sentence: no capital for coming first, and no full stop."""
    words = [Word(token.text, token.tag_, token.dep_, token.i, token.head.i, token.whitespace_) for token in doc]
    if words and words[-1].text == ".":
        words.pop()
    if len(words) < 2:
        return ()
    _mend_adjectives(words)
    for place in range(len(words)):
        words[place] = replace(words[place], tag=_mended_tag(words, place))
    if _is_capitalised_by_position(words):
        words[0] = replace(words[0], text=words[0].text.lower())
    return tuple(words)


def _may_be_adjective(word: Word) -> bool:
    return "ADJ" in parts_of_speech(word.text) and word.key not in _OPENERS and word.key not in ("only", "still")


def _mend_adjectives(words: list[Word]) -> None:
    """In "Red, kind things" the tagger often sees a name or an adverb."""
    start = 1 if words[0].key in ("all", "every", "no", "some") else 0
    end = start
    while end < len(words) and (words[end].text == "," or _may_be_adjective(words[end])):
        end += 1
    if end < len(words) and words[end].text in PLACEHOLDERS:
        for place in range(start, end):
            if words[place].tag in ("NN", "NNP", "RB"):
                words[place] = replace(words[place], tag="JJ")


def _mended_tag(words: list[Word], place: int) -> str:
    word = words[place]
    previous = words[place - 1].key if place else ""
    following = words[place + 1] if place + 1 < len(words) else None
    is_letter = len(word.text) == 1 and word.text.isupper() and word.text != "I"
    if is_letter and (word.text != "A" or place or (following and following.tag in FINITE)):
        return "NNP"
    if word.key == "all" and not place:
        return "DT"
    if word.tag == "VB" and previous in ("they", "people", "things"):
        return "VBP"
    if place and words[place - 1].tag in NOUNS | {"PRP"} and following and (verb := _missed_verb(words, place)):
        return verb
    ends_phrase = following is None or following.key in ("and", "or", "nor", "then", "if", "unless", ",")
    mistaken = word.tag in ("RB", "NNP") or (word.tag == "NN" and previous in ("is", "are"))
    after_copula = previous in ("is", "are", "not", "and", "or", "nor", "neither", "either", "both")
    if mistaken and ends_phrase and after_copula and word.text.islower() and _may_be_adjective(word):
        return "JJ"
    return word.tag


def _missed_verb(words: list[Word], place: int) -> str | None:
    """Between a subject and an object, "chases" is no plural noun and "like" no preposition."""
    word, following = words[place], words[place + 1]
    is_plural = words[place - 1].tag == "NNS"
    if word.tag == "NNS" and not is_plural and following.text == "the" and verb_lemma(word.text, "VBZ"):
        return "VBZ"
    if any(other.tag in FINITE for other in words) or not (following.text == "the" or following.tag in NAMES):
        return None
    if word.tag == "VBN" and verb_lemma(word.text, "VBD"):
        return "VBD"
    return "VBP" if is_plural and word.tag in ("IN", "VB") and verb_lemma(word.text, "VBP") else None


def _is_capitalised_by_position(words: list[Word]) -> bool:
    """In doubt the capital stays: a needless one does no harm, but without its own "Grace" is a virtue."""
    first, second = words[0], words[1]
    if first.is_letter or first.text == "I" or not first.text.isalpha() or first.text != first.text.capitalize():
        return False
    if first.key in _OPENERS:
        # "Three Sisters" is a title.
        return first.tag != "CD" or not second.text[0].isupper()
    following = [word for word in words[1:4] if word.tag != "RB"] or [second]
    verb = following[0] if following[0].tag in FINITE or second.key in ("either", "neither") else None
    if first.tag == "IN":
        return not (second.text[0].isupper() and len(words) > 2 and words[2].tag in FINITE)
    if second.text[0].isupper() or (_NATIONALITY.search(first.text) and first.tag != "NN"):
        return False
    if verb and verb.tag == "VBP" and singular(first.key):
        return True
    if first.tag in NAMES or (second.key in ("of", "as") and _is_title(words)):
        return False
    if verb and (first.tag != "NNS" or verb.tag in ("VBZ", "VBD")) and verb.key != "were":
        return first.key in _MASS_NOUNS or first.tag == "VBG"
    return bool(parts_of_speech(first.text)) or first.tag == "NNS" or first.tag not in NOUNS | {"JJ"}


def _is_title(words: list[Word]) -> bool:
    verb = next((word for word in words if word.tag in FINITE), None)
    singular_verb = verb is not None and (verb.tag == "VBZ" or verb.key == "was")
    return singular_verb and words[0].tag in ("NNS", "JJ")
