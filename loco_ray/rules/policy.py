"""`Policy`: a rule base's fields, the comparisons that are made on them, and its decisions.

Comparisons and decisions are atoms as predicates are, but no model is asked about them.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from functools import cached_property
from itertools import pairwise, product
from typing import Any, NamedTuple

from loco_ray.logic.formula import Formula, Op, disjoin, literal, negate, render
from loco_ray.records import Facts

KINDS = ("number", "date", "boolean")

Term = tuple[str, str]
"""A field, and the field that is taken from it or else nothing."""

_WORDS = {"<=": ("at most", "more than"), "<": ("less than", "at least"), "=": ("", "not")}
_DATE_WORDS = {"<=": ("on or before", "after"), "<": ("before", "on or after"), "=": ("", "not")}


class Comparison(NamedTuple):
    """`field - other` against a constant. The other signs are the negations of these."""

    field: str
    sign: str = ""
    """`<`, `<=` or `=`. A boolean field stands alone."""
    constant: str = ""
    """Empty where the field is compared with the other itself."""
    other: str = ""

    @property
    def term(self) -> Term:
        return self.field, self.other

    @property
    def name(self) -> str:
        left = f"{self.field} - {self.other}" if self.other and self.constant else self.field
        return f"{left} {self.sign} {self.constant or self.other}" if self.sign else left


class Gap(NamedTuple):
    """The claim that `high - low` is at most `most`, or less if it `is_strict`. A field with no name is 0."""

    high: str
    low: str
    most: Decimal
    is_strict: bool


@dataclass(frozen=True)
class Policy:
    fields: dict[str, str | list[str]] = field(default_factory=dict)
    """Each one's kind, or its values."""
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    decisions: dict[str, Formula] = field(default_factory=dict)
    """Each one's formula, in which any other decision is spelt out."""

    def __bool__(self) -> bool:
        return bool(self.fields or self.decisions)

    def __contains__(self, name: object) -> bool:
        return name in self.comparisons or name in self.decisions

    @property
    def is_used(self) -> bool:
        """Whether there is a decision, or a rule that compares a field."""
        return bool(self.comparisons or self.decisions)

    @cached_property
    def columns(self) -> list[str]:
        """What is written of each decision."""
        return [name + end for name in self.decisions for end in ("", "_because", "_needs")]

    def atom(self, comparison: Comparison) -> str:
        """The comparison's name. It is added to the policy, with those that its meaning rests on."""
        kind, wanted = self.fields[comparison.field], [comparison]
        if isinstance(kind, list):
            wanted = [comparison._replace(constant=value) for value in kind]
        elif comparison.sign == "=":
            wanted += [comparison._replace(sign=sign) for sign in ("<", "<=")]
        self.comparisons.update((each.name, each) for each in wanted)
        return comparison.name

    def input_of(self, atom: str) -> tuple[str, ...]:
        """What has to be told to settle an atom: its fields, or the predicate itself."""
        return tuple(filter(None, self.comparisons[atom].term)) if atom in self.comparisons else (atom,)

    def known_in(self, facts: Mapping[Any, bool]) -> dict[str, bool]:
        """The facts of a case that its fields gave. The others are labels."""
        return {name: facts[name] for name in self.comparisons if name in facts}

    def labels_in(self, facts: Mapping[Any, bool]) -> Mapping[Any, bool]:
        return {name: value for name, value in facts.items() if name not in self.comparisons} if self.fields else facts

    def labels_of(self, facts: Facts) -> Facts:
        return {subject: self.labels_in(own) for subject, own in facts.items()} if self.fields else facts

    def has_outcome(self, facts: Mapping[Any, bool]) -> bool:
        return any(name in facts for name in self.decisions)

    @cached_property
    def terms(self) -> dict[Term, list[Comparison]]:
        terms: dict[Term, list[Comparison]] = {}
        for comparison in self.comparisons.values():
            terms.setdefault(comparison.term, []).append(comparison)
        return terms

    def bound(self, comparison: Comparison) -> Any:
        """The constant as a cell is read: a number, a day's number, a listed value, or True."""
        kind = self.fields[comparison.field]
        if kind not in ("number", "date"):
            return comparison.constant or True
        if kind == "date" and not comparison.other:
            return date.fromisoformat(comparison.constant).toordinal()
        return Decimal(comparison.constant or 0)

    def gap(self, comparison: Comparison, holds: bool) -> Gap:
        """What a `<` or `<=` says, or its negation. Dates are whole days."""
        high, low = comparison.term if holds else comparison.term[::-1]
        most, is_strict = self.bound(comparison) * (1 if holds else -1), (comparison.sign == "<") == holds
        if self.fields[comparison.field] == "date":
            most, is_strict = math.ceil(most) - 1 if is_strict else math.floor(most), False
        return Gap(high, low, Decimal(most), is_strict)

    def sentences(self, name: str) -> tuple[str, str]:
        """The sentence of a comparison or a decision, and that of its negation."""
        if name in self.decisions or not self.comparisons[name].sign:
            return f"{name} is yes.", f"{name} is no."
        left, sign, constant, other = self.comparisons[name]
        is_date = self.fields[left] == "date"
        words = (_DATE_WORDS if is_date and not (other and constant) else _WORDS)[sign]
        if other and constant:
            left, constant = f"{left} minus {other}", f"{constant} days" if is_date else constant
        said, denied = (" ".join(filter(None, (left, "is", each, constant or other))) for each in words)
        return f"{said}.", f"{denied}."

    @cached_property
    def rules(self) -> dict[str, Formula]:
        """The rules that define each decision, and those that hold between the comparisons, by name."""
        definitions = {f"the decision {name}": Op("<->", (name, formula)) for name, formula in self.decisions.items()}
        return definitions | {f"by their meaning, {render(each)}": each for each in self.arithmetic}

    @cached_property
    def arithmetic(self) -> list[Formula]:
        formulas: list[Formula] = []
        for term, comparisons in self.terms.items():
            if isinstance(self.fields[term[0]], list):
                formulas.append(Op("exactly_one", tuple(each.name for each in comparisons)))
                continue
            cuts = [(self.gap(each, True), each.name) for each in self._cuts(term)]
            ordered = sorted(((gap.most, not gap.is_strict), name) for gap, name in cuts)
            formulas += [Op("<->" if a == b else "->", (lower, upper)) for (a, lower), (b, upper) in pairwise(ordered)]
            for equal in (each for each in comparisons if each.sign == "="):
                below, up_to = (equal._replace(sign=sign).name for sign in ("<", "<="))
                formulas.append(Op("<->", (equal.name, Op("&", (up_to, negate(below))))))
        return formulas + list(self._across_terms())

    def _cuts(self, term: Term) -> list[Comparison]:
        return [each for each in self.terms[term] if each.sign in ("<", "<=")]

    def _across_terms(self) -> Iterator[Formula]:
        """Gaps that lead round in a ring add up to 0, so they cannot all hold if their bounds add up to less."""
        steps = [(term, holds) for term in self.terms if self._cuts(term) for holds in (True, False)]
        for ring in _rings(steps):
            for chosen in product(*([(each, holds) for each in self._cuts(term)] for term, holds in ring)):
                gaps = [self.gap(*each) for each in chosen]
                if (sum(gap.most for gap in gaps), not any(gap.is_strict for gap in gaps)) < (0, True):
                    yield disjoin(literal(each.name, not holds) for each, holds in chosen)


def _rings(steps: list[tuple[Term, bool]]) -> Iterator[list[tuple[Term, bool]]]:
    """Each way round from a field to itself over several terms, each taken forwards (True) or backwards."""
    paths = [[step] for step in steps]
    while paths:
        path = paths.pop()
        fields = [term[holds] for term, holds in path]
        if fields[-1] == path[0][0][not path[0][1]]:
            yield path
            continue
        for term, holds in steps:
            is_new = term > path[0][0] and term[holds] not in fields
            paths += [[*path, (term, holds)]] if is_new and term[not holds] == fields[-1] else []
