"""A rule base in memory: predicates with their sentences, and rules over them."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from loco_ray.english import templates
from loco_ray.english.phrasing import AS_WRITTEN, Phrasing
from loco_ray.english.templates import Wording
from loco_ray.errors import InputError, located, suggest
from loco_ray.io.cells import name_key
from loco_ray.logic.deadline import DEFAULT_LIMITS
from loco_ray.logic.formula import Formula, as_implication, overlapping, variables
from loco_ray.records import EVERY_SUBJECT, Atom, Limits, Statement
from loco_ray.rules.policy import Policy

_PATH_STEP = re.compile(r"(?<![-=<])>")
_SAVED_AS_FRACTION = re.compile(r"(?<=\d)\.0$")


class Predicate(NamedTuple):
    text: str
    negated: str
    others: tuple[Wording, ...] = ()
    """More ways to say it, from the user."""

    @property
    def has_subject(self) -> bool:
        return templates.SUBJECT in self.text

    @property
    def arity(self) -> int:
        """0 for a plain proposition, and 2 for a relation."""
        return self.has_subject + (templates.OBJECT in self.text)

    @property
    def wordings(self) -> tuple[Wording, ...]:
        return (Wording(self.text, self.negated), *self.others)

    def as_dict(self) -> dict[str, Any]:
        others = {"wordings": [wording._asdict() for wording in self.others]} if self.others else {}
        return {"text": self.text, "negated": self.negated, **others}


class Derived(Predicate):
    """The sentences of a comparison or a decision. Each subject has its own, though they name none."""

    @property
    def has_subject(self) -> bool:
        return True


class Class(NamedTuple):
    """A predicate's place in a taxonomy."""

    label: str
    """Other classes may have it too."""
    ids: list[str]
    parents: list[str]
    """Their predicates."""


@dataclass(frozen=True)
class Rule:
    name: str
    formula: Formula
    weight: float | None = None
    """None for a hard rule."""
    line: int | None = None
    source: str = field(default="", kw_only=True)
    """The file of that line, where the rule base has several."""

    @cached_property
    def predicates(self) -> list[Any]:
        """Its atoms. In a rule about one subject, these are the predicates' names."""
        return variables(self.formula)

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(map(predicate_of, self.predicates))) if self.relates else self.predicates

    @cached_property
    def relates(self) -> bool:
        """Whether it speaks of several entities."""
        return Atom in map(type, self.predicates)

    @cached_property
    def variables(self) -> set[str]:
        """The names of its variables. Empty for a rule about one subject."""
        return {name for atom in self.predicates if isinstance(atom, Atom) for name in atom.arguments}


def predicate_of(atom: str | Atom) -> str:
    return atom.predicate if isinstance(atom, Atom) else atom


@dataclass(frozen=True, eq=False)
class RuleBase:
    source: str
    predicates: dict[str, Predicate]
    rules: list[Rule]
    wordings: dict[str, str] = field(default_factory=dict)
    """How to write the subjects for which the default article would be wrong."""
    derive: Callable[[str], Predicate | None] | None = None
    """For formats whose predicates spell out their own sentence, and so need no declaring."""
    classes: dict[str, Class] = field(default_factory=dict)
    """The predicates that come of a taxonomy."""
    limits: Limits = DEFAULT_LIMITS
    """What one question to a solver about these rules may take."""
    phrasing: Phrasing = AS_WRITTEN
    keeps_relations: bool = False
    """Whether its relations are known to be in use, as those of a tuned model are."""
    policy: Policy = field(default_factory=Policy)
    """Its atoms are not among `predicates`, which are what a model may be asked. Its rules are among `rules`."""

    @cached_property
    def written_rules(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.name not in self.policy.rules]

    @cached_property
    def propositions(self) -> frozenset[str]:
        """The predicates that speak of no subject."""
        return frozenset(name for name, predicate in self.predicates.items() if not predicate.has_subject)

    @cached_property
    def relations(self) -> list[str]:
        return [name for name, predicate in self.predicates.items() if predicate.arity == 2]

    @cached_property
    def relates(self) -> bool:
        """Whether a sentence or a rule speaks of several entities, so that cases are groups."""
        return bool(self.relations) or any(rule.relates for rule in self.rules)

    def in_use(self, has_pairs: bool) -> "RuleBase":
        """The rule base without its relations, if no rule mentions one and the data has no pairs to ask about.

        Relations that are in use cannot stand beside a policy.
        """
        is_idle = not (has_pairs or self.keeps_relations or any(rule.relates for rule in self.rules))
        if is_idle and (self.of_one.predicates or self.policy):
            return self.of_one
        if self.policy.is_used and self.relates:
            user = "the data has pairs" if has_pairs else "a rule relates several"
            raise located(self.source, None, f"fields and decisions speak of each item by itself, and {user}.")
        return self

    @cached_property
    def of_one(self) -> "RuleBase":
        """The predicates and the rules that speak of one entity at most."""
        if not self.relates:
            return self
        predicates = {name: predicate for name, predicate in self.predicates.items() if predicate.arity < 2}
        return replace(self, predicates=predicates, rules=[rule for rule in self.rules if not rule.relates])

    def is_related(self, name: str) -> bool:
        """Whether the predicate's answer can depend on another entity's."""
        place = self.component_of.get(name)
        return name in self.relations or (place is not None and self.components[place].relates)

    def arity(self, name: str) -> int:
        predicate = self.find(name)
        return predicate.arity if predicate else 1

    @cached_property
    def t2_predicates(self) -> frozenset[str]:
        """The predicates that are a consequent and never an antecedent."""
        sides = [pair for rule in self.rules if (pair := as_implication(rule.formula))]
        antecedents = {predicate_of(atom) for antecedent, _ in sides for atom in variables(antecedent)}
        return frozenset(predicate_of(atom) for _, consequent in sides for atom in variables(consequent)) - antecedents

    @cached_property
    def components(self) -> list["RuleBase"]:
        """The parts that no rule joins to each other, each with its own predicates."""
        connected = overlapping([rule.names for rule in self.rules])
        return [self.of_rules([self.rules[number] for number in numbers]) for numbers in connected]

    def of_rules(self, rules: list[Rule]) -> "RuleBase":
        """These rules alone, with the predicates that they mention."""
        names = dict.fromkeys(name for rule in rules for name in rule.names)
        predicates = {name: self.predicates.get(name) or Derived(*self.policy.sentences(name)) for name in names}
        return RuleBase(self.source, predicates, rules, limits=self.limits)

    @cached_property
    def component_of(self) -> dict[str, int]:
        """For each predicate that a rule mentions, its place among the `components`."""
        return {name: number for number, component in enumerate(self.components) for name in component.predicates}

    @cached_property
    def has_hard_rules(self) -> bool:
        return any(rule.weight is None for rule in self.rules)

    @cached_property
    def widest_rule(self) -> int:
        """The most variables in one rule."""
        return max([1, *(len(rule.variables) for rule in self.rules)])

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
        if name in self.policy:
            return Derived(*self.policy.sentences(name))
        return self.predicates.get(name) or (self.derive(name) if self.derive else None)

    def resolve(self, written: str) -> str | None:
        """The predicate that a table means, where only one fits."""
        found = self.candidates(written)
        return found[0] if len(found) == 1 else None

    def candidates(self, written: str) -> list[str]:
        """The predicates that fit best: by their own name, else by id, else by label in any case, else by path."""
        if self.find(written):
            return [written]
        by_id = self._by_id.get(written) or self._by_id.get(_SAVED_AS_FRACTION.sub("", written))
        return by_id or self._by_key.get(name_key(written)) or self._by_path(written)

    def class_named(self, written: str) -> str | None:
        """The class that a formula means, if any. An ambiguous name is an error."""
        found = [name for name in self.candidates(written) if name in self.classes]
        if len(found) > 1:
            raise InputError(self.ambiguity(written))
        return found[0] if found else None

    def ambiguity(self, written: str) -> str:
        found = self.candidates(written)
        choices = " or ".join(map(repr, found[:10])) + (f" or {len(found) - 10:,} more" if found[10:] else "")
        return f"{written!r} could be {choices}. Write one of these, or an id."

    def split_names(self, cell: str) -> list[str]:
        """The names between a cell's semicolons, as written. A predicate's name that holds one stays whole."""
        pieces = cell.split(";")
        names = []
        while pieces:
            longest = min(len(pieces), self._most_semicolons + 1)
            sizes = (size for size in range(longest, 1, -1) if self.candidates(";".join(pieces[:size]).strip()))
            size = next(sizes, 1)
            names.append(";".join(pieces[:size]).strip())
            del pieces[:size]
        return list(filter(None, names))

    @cached_property
    def _most_semicolons(self) -> int:
        return max((name.count(";") for name in self.predicates), default=0)

    @cached_property
    def _by_id(self) -> dict[str, list[str]]:
        pairs = []
        for name, entry in self.classes.items():
            for written in entry.ids:
                pairs += [(written, name), (_SAVED_AS_FRACTION.sub("", written), name)]
        return _index(pairs)

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        pairs = [(name, name) for name in (*self.predicates, *self.policy.decisions)]
        pairs += [(entry.label, name) for name, entry in self.classes.items()]
        pairs += [(written, name) for written, names in self._by_id.items() for name in names]
        return _index((name_key(written), name) for written, name in pairs)

    def _by_path(self, written: str) -> list[str]:
        """A path may go by way of any parent, and may leave out its start. A whole one fits better."""
        *above, last = map(name_key, _PATH_STEP.split(written))
        ends = {name: {name} for name in self._by_key.get(last, ()) if above and name in self.classes}
        for step in reversed(above):
            fitting = self._by_key.get(step, ())
            for name, reached in ends.items():
                ends[name] = {parent for each in reached for parent in self.classes[each].parents if parent in fitting}
        whole = [name for name, reached in ends.items() if any(not self.classes[each].parents for each in reached)]
        return whole or [name for name, reached in ends.items() if reached]

    def row_problem(self, subject: str, name: str, other: str = "") -> str | None:
        """Why a fact or belief about this subject, predicate and object is unusable, if it is."""
        predicate = self.find(name)
        if predicate is None and len(self.candidates(name)) > 1:
            return self.ambiguity(name)
        if predicate is None:
            return f"the predicate {name!r} is not in {self.source}.{suggest(name, self.predicates)}"
        if subject == EVERY_SUBJECT and predicate.has_subject:
            return f"the subject is empty, but {name!r} speaks of one."
        if not other:
            return f"{name!r} relates two entities, and needs an 'object'." if predicate.arity == 2 else None
        if predicate.arity < 2:
            return f"the object is {other!r}, but {name!r} takes none."
        return f"{name!r} relates distinct entities, and this row has {other!r} twice." if other == subject else None

    def require_row(self, source: object, line: int | None, subject: str, written: str, other: str = "") -> str:
        """The predicate's own name. It is an error if the row does not suit the predicate."""
        name = self.resolve(written) or written
        if problem := self.row_problem(subject, name, other):
            raise located(source, line, problem)
        return name

    def sentence(self, statement: Statement) -> str:
        predicate = self.find(statement.atom.predicate)
        assert predicate
        wording = self.phrasing.of(predicate.wordings)
        template = wording.negated if statement.negated else wording.text
        if predicate.arity == 2:
            return templates.fill_pair(template, statement.atom.arguments, self.wordings)
        subject = statement.atom.arguments[0]
        return templates.fill(template, subject, self.wordings.get(subject))

    def phrased(self, phrasing: Phrasing) -> "RuleBase":
        """The same rules, whose sentences come out in other words."""
        return replace(self, phrasing=phrasing)

    def say(self, about: str | tuple[str, ...], predicate: str, true: bool = True) -> str:
        """The predicate's sentence, or its negation, `about` a subject or about all its arguments."""
        arguments = (about,) if isinstance(about, str) else about
        return self.sentence(Statement(Atom(predicate, arguments), negated=not true))


def _index(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    index: dict[str, list[str]] = {}
    for key, name in dict.fromkeys(pairs):
        index.setdefault(key, []).append(name)
    return index
