"""A rule base in memory: predicates with their sentences, and rules over them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from loco_ray.english import templates
from loco_ray.errors import located, suggest
from loco_ray.logic.formula import Formula, as_implication, variables
from loco_ray.records import EVERY_SUBJECT, Atom, Statement


class Predicate(NamedTuple):
    text: str
    negated: str

    @property
    def has_subject(self) -> bool:
        return templates.SUBJECT in self.text


@dataclass(frozen=True)
class Rule:
    name: str
    formula: Formula
    weight: float | None = None
    """None for a hard rule."""
    line: int | None = None

    @cached_property
    def predicates(self) -> list[str]:
        return variables(self.formula)


@dataclass(frozen=True)
class RuleBase:
    source: str
    predicates: dict[str, Predicate]
    rules: list[Rule]
    wordings: dict[str, str] = field(default_factory=dict)
    """How to write the subjects for which the default article would be wrong."""
    derive: Callable[[str], Predicate | None] | None = None
    """For formats whose predicates spell out their own sentence, and so need no declaring."""
    aliases: dict[str, str] = field(default_factory=dict)
    """Other names by which a table may call a predicate, such as a class's IRI."""

    @cached_property
    def hard_rules(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.weight is None]

    @cached_property
    def soft_rules(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.weight is not None]

    @cached_property
    def t2_predicates(self) -> frozenset[str]:
        """Those that are a consequent and never an antecedent."""
        sides = [pair for rule in self.rules if (pair := as_implication(rule.formula))]
        antecedents = {name for antecedent, _ in sides for name in variables(antecedent)}
        return frozenset(name for _, consequent in sides for name in variables(consequent)) - antecedents

    @cached_property
    def _rules_by_predicate(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        for number, rule in enumerate(self.rules):
            for name in rule.predicates:
                index.setdefault(name, []).append(number)
        return index

    def touching(self, predicates: Iterable[str]) -> list[Rule]:
        """The rules that mention any of these predicates, in their own order."""
        numbers = {number for name in predicates for number in self._rules_by_predicate.get(name, ())}
        return [self.rules[number] for number in sorted(numbers)]

    def find(self, name: str) -> Predicate | None:
        return self.predicates.get(name) or (self.derive(name) if self.derive else None)

    def resolve(self, written: str) -> str | None:
        """The predicate that a table means, whatever its case and spacing, where only one fits."""
        if self.find(written):
            return written
        return self.aliases.get(written) or self._by_key.get(templates.name_key(written))

    @cached_property
    def _by_key(self) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for written, name in (self.aliases | {name: name for name in self.predicates}).items():
            key = templates.name_key(written)
            found[key] = name if found.get(key, name) == name else None
        return found

    def row_problem(self, subject: str, name: str) -> str | None:
        """Why a fact or belief about this subject and predicate is unusable, if it is."""
        predicate = self.find(name)
        if predicate is None:
            return f"the predicate {name!r} is not in {self.source}.{suggest(name, self.predicates)}"
        if subject == EVERY_SUBJECT and predicate.has_subject:
            return f"the subject is empty, but {name!r} speaks of one."
        return None

    def require_row(self, source: object, line: int | None, subject: str, written: str) -> str:
        """Gives the predicate's own name."""
        name = self.resolve(written) or written
        if problem := self.row_problem(subject, name):
            raise located(source, line, problem)
        return name

    def sentence(self, statement: Statement) -> str:
        predicate = self.find(statement.atom.predicate)
        assert predicate
        (subject,) = statement.atom.arguments
        template = predicate.negated if statement.negated else predicate.text
        return templates.fill(template, subject, self.wordings.get(subject))

    def say(self, subject: str, predicate: str, true: bool = True) -> str:
        return self.sentence(Statement(Atom(predicate, (subject,)), negated=not true))
