"""Runs the rewrite rules over parsed sentences."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from loco_ray.english.symmetry.converses import Converses
from loco_ray.english.symmetry.grammar.sentence import Sentence
from loco_ray.english.symmetry.grammar.words import read_words
from loco_ray.english.symmetry.parser import load_parser
from loco_ray.english.symmetry.rules import REWRITERS
from loco_ray.errors import InputError, suggest

RULES: tuple[str, ...] = tuple(REWRITERS)
# Nothing longer is one sentence that the rules could read, so it is not worth a parse.
_LONGEST = 1000
_BATCH = 128


class Rewrite(NamedTuple):
    rule: str
    text: str


def require_rules(rules: Iterable[str]) -> None:
    for rule in rules:
        if rule not in RULES:
            known = ", ".join(RULES)
            raise InputError(f"There is no rewrite rule {rule!r}.{suggest(rule, RULES)} The rules are {known}.")


class SymmetryEngine:
    def __init__(self, rules: Sequence[str] = RULES, converses: Mapping[str, str] | None = None) -> None:
        """`converses` adds pairs such as "the parent of": "the child of" to the built-in table, both ways."""
        require_rules(rules)
        self.rules = tuple(rule for rule in RULES if rule in rules)
        self._converses = Converses(converses)
        self._parser = load_parser()

    def rewrite(self, sentences: Sequence[str]) -> list[list[Rewrite]]:
        """Each sentence's rewrites, in the order of RULES. Anything but one declarative sentence has none."""
        texts = [_tidy(sentence) for sentence in sentences]
        distinct = [text for text in dict.fromkeys(texts) if 0 < len(text) <= _LONGEST]
        found = dict(zip(distinct, map(self._rewrite, self._parser.pipe(distinct, batch_size=_BATCH)), strict=True))
        return [list(found.get(text, ())) for text in texts]

    def _rewrite(self, doc: Any) -> list[Rewrite]:
        sentence = Sentence(read_words(doc), self._converses)
        if not sentence.is_statement:
            return []
        seen = {_wording(doc.text)}
        rewrites = []
        for rule in self.rules:
            for text in REWRITERS[rule](sentence):
                if text and _wording(text) not in seen:
                    seen.add(_wording(text))
                    rewrites.append(Rewrite(rule, _as_sentence(text)))
        return rewrites


def _tidy(sentence: str) -> str:
    text = " ".join(sentence.encode(errors="replace").decode().split())
    # The tokeniser would take the stop of "... than B." for an initial's.
    return re.sub(r"(\s\w*[A-Z])\.$", r"\1 .", text)


def _wording(text: str) -> tuple[str, ...]:
    """What must differ for a rewrite to be new: capitals, punctuation and "then" do not count."""
    return tuple(word for word in re.findall(r"\w+", text.lower()) if word != "then")


def _as_sentence(text: str) -> str:
    # "iPhones" keeps its small letter.
    opening = text[0].upper() if text.split()[0].islower() else text[0]
    return opening + text[1:] + ("" if text.endswith((".", '."')) else ".")
