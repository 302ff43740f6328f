"""Runs the rewrite rules over parsed sentences."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from loco_ray.corpus.symmetry.parser import load_parser
from loco_ray.errors import InputError, suggest

RULES: tuple[str, ...] = (
    "relational_inversion",
    "double_negation",
    "contrapositive",
    "existential_swap",
    "active_passive",
    "structural",
)


class Rewrite(NamedTuple):
    rule: str
    text: str


class SymmetryEngine:
    def __init__(self, rules: Sequence[str] = RULES, converses: Mapping[str, str] | None = None) -> None:
        for rule in rules:
            if rule not in RULES:
                raise InputError(f"There is no rewrite rule {rule!r}.{suggest(rule, RULES)}")
        self.rules = tuple(rules)
        self._parser = load_parser()

    def rewrite(self, sentences: Sequence[str]) -> list[list[Rewrite]]:
        return [self._rewrite(doc) for doc in self._parser.pipe(sentences)]

    def _rewrite(self, doc) -> list[Rewrite]:  # type: ignore[no-untyped-def]
        if not len(doc) or "double_negation" not in self.rules:
            return []
        text = doc.text if doc[0].pos_ == "PROPN" else doc.text[0].lower() + doc.text[1:]
        return [Rewrite("double_negation", f"It is not the case that it is false that {text}")]
