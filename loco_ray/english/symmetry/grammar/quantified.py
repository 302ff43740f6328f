"""Sentences about all, some or none of a class: "All red things are round"."""

from dataclasses import dataclass, replace
from typing import Literal

from loco_ray.english.symmetry.grammar import word_set
from loco_ray.english.symmetry.grammar.clauses import Clause, VerbPhrase, read_verb_phrase
from loco_ray.english.symmetry.grammar.inflection import with_article
from loco_ray.english.symmetry.grammar.phrases import ANAPHORS, SCOPED, Kind, is_nominal, singular_nominal
from loco_ray.english.symmetry.grammar.predicates import Predicate, is_adjective
from loco_ray.english.symmetry.grammar.words import (
    FINITE,
    PLACEHOLDERS,
    RELATIVES,
    Words,
    after,
    has,
    has_tag,
    positions,
    spell,
)

Quantifier = Literal["all", "no", "some", "not all", "generic"]
_DETERMINERS: dict[str, tuple[Quantifier, bool | None]] = {
    "not all": ("not all", True),
    "not every": ("not all", False),
    "all": ("all", True),
    "every": ("all", False),
    "each": ("all", False),
    "no": ("no", None),
    "some": ("some", True),
}
_FUSED: dict[str, tuple[Quantifier, str]] = {
    "everything": ("all", "thing"),
    "everyone": ("all", "person"),
    "everybody": ("all", "person"),
    "nothing": ("no", "thing"),
    "nobody": ("no", "person"),
    "no one": ("no", "person"),
}
# "A late person" is not a person who is late.
_NOT_PREDICATIVE = word_set(
    """alleged chief countless different elder fake future late live main mere multiple numerous particular past present
    previous sole specific supposed utter"""
)
# These are said of a group, not of its members.
_COLLECTIVE = word_set(
    """abundant agree alike common differ different disagree diverse equal extinct gather identical meet numerous
    outnumber rare related scarce similar together vary widespread"""
)


@dataclass(frozen=True)
class Quantified:
    quantifier: Quantifier
    plural: bool
    nominal: Words  # "red things"
    modifier: Words  # "from Spain", or "that bark"
    relative: VerbPhrase | None  # "bark"
    said: VerbPhrase
    has_unclear_negation: bool = False  # "All dogs are not red" may mean that none is, or that not all are.

    @property
    def is_personal(self) -> bool:
        return self.nominal[-1].key in ("person", "people") or has(self.modifier[:1], {"who"})

    @property
    def relative_pronoun(self) -> str:
        return "who" if self.is_personal else "that"

    @property
    def adjectives(self) -> list[str] | None:
        """The "red" and "cold" of "red, cold things"; None unless the noun itself says nothing."""
        return _adjectives(self.nominal)

    @property
    def one(self) -> str | None:
        """The nominal in the singular."""
        if not self.plural:
            return spell(self.nominal)
        if self.adjectives:
            return spell(self.nominal[:-1]) + (" person" if self.is_personal else " thing")
        return singular_nominal(self.nominal)

    def of_one(self, phrase: VerbPhrase) -> VerbPhrase | None:
        """The phrase as said of one member."""
        parts = [part.of_one() if self.plural else part for part in phrase.parts]
        if not parts or not all(parts) or any(has_tag(part.words, FINITE) for part in phrase.parts):
            return None
        return replace(phrase, words=(), parts=tuple(part for part in parts if part))

    @property
    def membership(self) -> VerbPhrase | None:
        """What one member of the class is, as conjuncts: "is red and is cold", "is a dog and barks"."""
        if self.adjectives is not None:
            parts = [Predicate("be", word, self.nominal[at : at + 1], True) for word, at in self._adjective_places()]
        elif self.quantifier == "no" and not self.plural:
            # It may be a mass noun, which takes no "a": "no homework".
            return None
        elif noun := self.one and with_article(self.one):
            parts = [Predicate("be", noun, (), True)]
        else:
            return None
        if self.modifier:
            relative = self.relative and self.of_one(self.relative)
            if not relative or relative.connective == "or":
                return None
            parts += relative.parts
        return VerbPhrase((), tuple(parts)) if parts else None

    def _adjective_places(self) -> list[tuple[str, int]]:
        return [(word.text, place) for place, word in enumerate(self.nominal[:-1]) if word.tag == "JJ"]


def _adjectives(nominal: Words) -> list[str] | None:
    if nominal[-1].key not in PLACEHOLDERS or has(nominal, _NOT_PREDICATIVE):
        return None
    words, commas = nominal[:-1:2], nominal[1:-1:2]
    if len(nominal) > 1 and (len(nominal) % 2 or any(comma.text != "," for comma in commas)):
        return None
    return [word.text for word in words] if all(is_adjective((word,)) for word in words) else None


def read_quantified(clause: Clause) -> Quantified | None:
    subject, said = clause.subject, clause.said
    if has(said.words, _COLLECTIVE | {"each", "same", "another", "if", "unless"}):
        return None
    found = _read_determiner(subject.words, subject.plural)
    if not found:
        return None
    quantifier, plural, words = found
    quantified = read_class(quantifier, plural, words, said)
    if not quantified:
        return None
    if quantifier != "generic":
        return replace(quantified, has_unclear_negation=quantifier != "some" and has(said.words, {"not", "never"}))
    if plural:
        # "Birds fly" allows exceptions. "Red things are round" is how rule bases word a universal.
        is_rule = quantified.adjectives is not None and (quantified.adjectives or quantified.relative)
        timeless = said.parts and not any(part.past or has_tag(part.words[:1], {"VBG"}) for part in said.parts)
        return replace(quantified, quantifier="all") if is_rule and timeless else None
    only = said.only
    defines = only and not only.past and (only.verb == "can" or only.noun or after(only.words, "capable of"))
    return quantified if subject.kind is Kind.INDEFINITE and defines and not quantified.modifier else None


def _read_determiner(words: Words, plural: bool | None) -> tuple[Quantifier, bool, Words] | None:
    for fused, (quantifier, noun) in _FUSED.items():
        if (rest := after(words, fused)) is not None:
            return quantifier, False, (replace(words[0], text=noun, tag="NN", space=" "), *rest)
    if plural is None:
        return None
    for determiner, (quantifier, needs_plural) in _DETERMINERS.items():
        if rest := after(words, determiner):
            return (quantifier, plural, rest) if needs_plural in (plural, None) else None
    if words[0].text in ("a", "an"):
        return None if plural else ("generic", False, words[1:])
    return ("generic", True, words) if plural else None


def read_class(quantifier: Quantifier, plural: bool, words: Words, said: VerbPhrase) -> Quantified | None:
    """Splits the words after the determiner into a nominal and what modifies it."""
    longest = min(positions(words, RELATIVES), default=len(words))
    fits = (end for end in range(longest, 0, -1) if _is_class_noun(words[:end], plural))
    end = next(fits, None)
    if end is None:
        return None
    nominal, modifier = words[:end], words[end:]
    if has(modifier, SCOPED - {"not"} | ANAPHORS | {",", "("}):
        return None
    relative = None
    if modifier and modifier[0].key in ("that", "who", "which"):
        relative = read_verb_phrase(modifier[1:])
        if not relative.parts:
            return None
    elif modifier and (modifier[0].tag not in ("IN", "VBN", "VBG") or has(modifier, RELATIVES | {"and", "or", "not"})):
        return None
    return Quantified(quantifier, plural, nominal, modifier, relative, said)


def _is_class_noun(words: Words, plural: bool) -> bool:
    if has_tag(words, {"CD", "POS", "JJS"}) or not (is_nominal(words) or _adjectives(words) is not None):
        return False
    return words[-1].is_letter or (words[-1].tag in ("NNS", "NNPS")) == plural or words[-1].key in ("fish", "sheep")
