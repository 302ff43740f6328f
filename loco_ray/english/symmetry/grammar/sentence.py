"""A sentence with each of its readings, worked out when a rule first asks."""

import re
from dataclasses import dataclass
from functools import cached_property

from loco_ray.english.symmetry.converses import Converses
from loco_ray.english.symmetry.grammar import word_set
from loco_ray.english.symmetry.grammar.clauses import Clause, Compound, read_compound
from loco_ray.english.symmetry.grammar.conditionals import Conditional, read_conditional
from loco_ray.english.symmetry.grammar.phrases import ANAPHORS, Kind
from loco_ray.english.symmetry.grammar.quantified import Quantified, read_quantified
from loco_ray.english.symmetry.grammar.words import FINITE, Words, has, has_tag, positions, spell

_CONNECTS_BACK = word_set("also and but hence however moreover nevertheless or so then therefore thus yet")


@dataclass(frozen=True)
class Sentence:
    words: Words
    converses: Converses

    @cached_property
    def is_statement(self) -> bool:
        """Whether this is exactly one declarative sentence."""
        words = self.words
        if not words or words[0].key in _CONNECTS_BACK or words[0].tag in FINITE | {"VB", "WP", "WRB", "WDT"}:
            return False
        if has(words, {".", "?", "!", ";", ":", "..."}) or words[-1].text == ",":
            return False
        if re.search(r"[a-z]{2}\.[A-Z]", spell(words)):
            return False
        if self.conditional or self.compound:
            return True
        roots = [word for word in words if word.dep == "ROOT"]
        if len(roots) != 1:
            return False
        dependents = tuple(word for word in words if word.head == roots[0].index)
        has_subject = any(word.dep in ("nsubj", "nsubjpass", "csubj", "expl") for word in dependents)
        return has_subject and has_tag(dependents, FINITE)

    @cached_property
    def conditional(self) -> Conditional | None:
        return read_conditional(self.words)

    @cached_property
    def compound(self) -> Compound | None:
        return None if has(self.words, {"if", "unless"}) else read_compound(self.words)

    @cached_property
    def clause(self) -> Clause | None:
        return self.compound.clauses[0] if self.compound and len(self.compound.clauses) == 1 else None

    @cached_property
    def quantified(self) -> Quantified | None:
        return read_quantified(self.clause) if self.clause else None

    def free_clauses(self) -> list[Clause]:
        """Clauses of one predicate, whose subject and object can change places without capturing a pronoun."""
        sides = self.conditional.sides if self.conditional else (self.compound,) if self.compound else ()
        if not sides and (framed := self._after_fronted_phrase()):
            sides = (framed,)
        free = []
        for clause in (clause for side in sides for clause in side.clauses):
            if not clause.said.only or has(self.words[clause.subject.words[0].index :], ANAPHORS):
                continue
            if clause.subject.kind is Kind.DEFINITE or clause is self.clause:
                free.append(clause)
        return free

    def _after_fronted_phrase(self) -> Compound | None:
        """The main clause of "In 2020, Anna beat Ben"."""
        commas = positions(self.words, {","})
        if len(commas) != 1 or self.words[0].key not in ("at", "during", "in", "on"):
            return None
        return None if has_tag(self.words[: commas[0]], FINITE) else read_compound(self.words[commas[0] + 1 :])

    def with_clause(self, clause: Clause, text: str) -> str:
        """The sentence with `text` in the place of one of its clauses."""
        start, last = clause.subject.words[0].index, clause.said.words[-1]
        before = "".join(word.text + word.space for word in self.words[:start])
        return f"{before}{text}{last.space}{spell(self.words[last.index + 1 :])}".strip()
