"""A rule base in memory: predicates with their sentences, and rules over them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from loco_ray.english import templates
from loco_ray.errors import located, suggest
from loco_ray.io.cells import name_key
from loco_ray.logic.formula import Formula, as_implication, components, variables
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


@dataclass(frozen=True, eq=False)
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
    def propositions(self) -> frozenset[str]:
        """The predicates that speak of no subject."""
        return frozenset(name for name, predicate in self.predicates.items() if not predicate.has_subject)

    @cached_property
    def t2_predicates(self) -> frozenset[str]:
        """Those that are a consequent and never an antecedent."""
        sides = [pair for rule in self.rules if (pair := as_implication(rule.formula))]
        antecedents = {name for antecedent, _ in sides for name in variables(antecedent)}
        return frozenset(name for _, consequent in sides for name in variables(consequent)) - antecedents

    @cached_property
    def components(self) -> list["RuleBase"]:
        """The parts that no rule joins to each other, each with its own predicates."""
        parts = []
        for numbers in components([rule.formula for rule in self.rules]):
            rules = [self.rules[number] for number in numbers]
            predicates = {name: self.predicates[name] for rule in rules for name in rule.predicates}
            parts.append(RuleBase(self.source, predicates, rules))
        return parts

    def connected(self, name: str) -> tuple[str, ...]:
        """The predicate and all that the rules connect it to, in the same order whichever of them is named."""
        return self._connected.get(name, (name,))

    @cached_property
    def _connected(self) -> dict[str, tuple[str, ...]]:
        connected: dict[str, tuple[str, ...]] = {}
        for component in self.components:
            names = tuple(component.predicates)
            connected |= dict.fromkeys(names, names)
        return connected

    def find(self, name: str) -> Predicate | None:
        return self.predicates.get(name) or (self.derive(name) if self.derive else None)

    def resolve(self, written: str) -> str | None:
        """The predicate that a table means, whatever its case and spacing, where only one fits."""
        if self.find(written):
            return written
        return self.aliases.get(written) or self._by_key.get(name_key(written))

    @cached_property
    def _by_key(self) -> dict[str, str | None]:
        found: dict[str, str | None] = {}
        for written, name in (self.aliases | {name: name for name in self.predicates}).items():
            key = name_key(written)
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
