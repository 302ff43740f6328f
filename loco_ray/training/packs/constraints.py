"""The constraints that each objective makes of a case's ground rules and facts."""

import random
from collections.abc import Callable, Collection, Iterable, Iterator
from copy import copy
from functools import partial
from typing import NamedTuple

from loco_ray.config.sections import PackingConfig
from loco_ray.logic.formula import (
    FALSE,
    TRUE,
    Formula,
    as_implication,
    components,
    conjoin,
    conjuncts,
    literal,
    rename,
    shape_of,
    substitute,
    variables,
)
from loco_ray.records import Atom, Case, Constraint, Statement
from loco_ray.rules.grounding import GroundRules, ground
from loco_ray.rules.rulebase import Rule, RuleBase
from loco_ray.training.packs.rule_objectives import (
    RULE_OBJECTIVES,
    Known,
    affirmed,
    opposites,
    with_facts,
    without_negations,
)

Template = tuple[str, list[tuple[str, bool]]]
"""A shape, and the (predicate, negated) in each slot."""

COMPONENT = "the component of "
"""Starts the origin of a constraint that joins several rules, and so can be taken apart."""


_OPPOSITES = shape_of(opposites("any"))[0]


class _Draft(NamedTuple):
    """A constraint, before it is put to a case."""

    template: Template
    origin: str | Atom
    weight: float = 1.0
    optional: bool = False
    share: float = 1.0


class ConstraintMaker:
    def __init__(
        self, rule_base: RuleBase, packing: PackingConfig, too_hard: Collection[str] = (), asks_negations: bool = True
    ) -> None:
        """`too_hard` holds the shapes of components that did not compile, which fall back to their separate rules."""
        self._rule_base, self._packing, self._too_hard = rule_base, packing, too_hard
        self._asks_negations = asks_negations
        self._templates: dict[tuple, list[Template]] = {}
        self.taken_apart: set[str] = set()

    def constraints(
        self, objectives: Iterable[str], case: Case, rules: GroundRules | None = None
    ) -> Iterator[Constraint]:
        """The case's constraints under each objective.

        A group comes with its ground `rules`, and its facts and statements are over their local atoms.
        """
        rules = rules or ground(self._rule_base, case)
        weight, policy = self._weight_of(case, rules), self._rule_base.policy
        is_leading = policy.has_outcome(case.facts)  # An outcome is all that such a case has to teach.
        for objective in objectives if weight else ():
            for (shape, slots), origin, factor, optional, share in OBJECTIVES[objective](self, rules, case):
                if slots and not (policy and any(name in policy for name, _ in slots)):
                    statements = tuple(Statement(_atom(case, name), negated) for name, negated in slots)
                    is_sampled = optional and not is_leading
                    yield Constraint(objective, shape, statements, weight * factor, str(origin), is_sampled, share)

    def within(self, atoms: int) -> "ConstraintMaker":
        """A maker that takes larger components apart too. It shares its templates, and `taken_apart`, with this one."""
        narrower, largest = copy(self), min(self._packing.largest_component, atoms * (1 + self._asks_negations))
        narrower._packing = self._packing.model_copy(update={"largest_component": largest})
        return narrower

    def _weight_of(self, case: Case, rules: GroundRules) -> float:
        policy = self._rule_base.policy
        if policy.has_outcome(case.facts):
            return 1.0
        if not (labels := policy.labels_in(case.facts)):
            return self._packing.unlabelled_weight
        return self._packing.partial_weight if len(labels) < len(rules.atoms) else 1.0

    def _template(self, formula: Formula) -> Template:
        return shape_of(formula if self._asks_negations else without_negations(formula))

    def _with_opposites(self, formula: Formula) -> Template:
        return self._template(conjoin([affirmed(formula), opposites(formula)]))

    def _factors(self, objective: str, rule: Rule, known: Known) -> list[Template]:
        """The templates of one rule under an objective. None where the facts settle it, as they may a soft rule."""
        key = (objective, rule.formula if rule.relates else rule.name, *map(known.get, rule.predicates))
        if key not in self._templates:
            own = {name: known[name] for name in rule.predicates if name in known}
            formula = RULE_OBJECTIVES[objective](rule.formula, own)
            factors = _independent(formula) if self._packing.factorise else [formula]
            self._templates[key] = [] if formula in (TRUE, FALSE) else list(map(self._template, factors))
        return self._templates[key]

    def _rule_by_rule(self, rules: GroundRules, case: Case, objective: str) -> Iterator[_Draft]:
        known = case.facts
        for rule in rules.rules if self._packing.ground == "all" else rules.touching(known):
            factors = self._factors(objective, rule, known)
            is_sampled = self._packing.sample_vacuous and _is_vacuous(rule, known)
            for factor in factors:
                is_fact = self._packing.factorise and all(name in known for name, _ in factor[1])
                yield _Draft(factor, rule.name, rule.weight or 1.0, is_sampled and not is_fact, 1 / len(factors))

    def _labelled(self, rules: GroundRules, case: Case) -> Iterator[_Draft]:
        for name, value in self._taught(rules, case.id, case.facts):
            yield _Draft(shape_of(literal((name, False), value)), name)

    def _joint(self, rules: GroundRules, case: Case) -> Iterator[_Draft]:
        """Facts, hard rules and negation pairs as one formula, in its independent factors; then the soft rules."""
        forced = dict(case.facts.items())
        is_complete = all(map(forced.__contains__, rules.atoms))
        if not is_complete:
            forced = rules.theory.forced(forced)
        for name, value in self._taught(rules, case.id, forced):
            yield _Draft(self._settled(name, value), name)
        if is_complete:
            return

        open_rules = [(rule, rest) for rule in rules.hard if (rest := substitute(rule.formula, forced)) != TRUE]
        if policy := self._rule_base.policy:  # No model answers for an empty field, or for a decision itself.
            open_rules = [each for each in open_rules if not any(name in policy for name in variables(each[1]))]
        settled = set(forced)
        for indices in components([rest for _, rest in open_rules]):
            members = [open_rules[index] for index in indices]
            settled.update(name for _, rest in members for name in variables(rest))
            yield from self._component(members)
        for name in rules.atoms if self._asks_negations else ():
            if name not in settled:
                yield _Draft((_OPPOSITES, [(name, False), (name, True)]), name, optional=True)

        for rule in rules.soft:
            if (rest := substitute(rule.formula, forced)) not in (TRUE, FALSE):
                informed = any(name in forced for name in rule.predicates)
                yield _Draft(self._with_opposites(rest), rule.name, rule.weight or 1.0, optional=not informed)

    def _settled(self, name: str, value: bool) -> Template:
        if (name, value) not in self._templates:
            self._templates[name, value] = [self._template(with_facts(opposites(name), {name: value}))]
        return self._templates[name, value][0]

    def _taught(self, rules: GroundRules, subject: str, known: Known) -> Iterable[tuple[str, bool]]:
        """All that is true, and `packing.negatives` of what is false. Half of those share a rule with a true one."""
        most, policy = self._packing.negatives, self._rule_base.policy
        known = {name: value for name, value in known.items() if name not in policy} if policy else known
        false = [name for name, value in known.items() if not value]
        if most is None or len(false) <= most:
            return known.items()
        true = [name for name, value in known.items() if value]
        neighbours = {name for rule in rules.touching(true) for name in rule.predicates}
        rng = random.Random(subject)
        near = [name for name in false if name in neighbours]
        chosen = rng.sample(near, min(len(near), most // 2))
        taken = set(chosen)
        chosen += rng.sample([name for name in false if name not in taken], most - len(chosen))
        return [(name, known[name]) for name in true + chosen]

    def _component(self, members: list[tuple[Rule, Formula]]) -> Iterator[_Draft]:
        whole = self._with_opposites(conjoin(rest for _, rest in members))
        name = members[0][0].name
        if len(members) == 1:
            yield _Draft(whole, name, optional=True)
        elif len(whole[1]) <= self._packing.largest_component and whole[0] not in self._too_hard:
            yield _Draft(whole, COMPONENT + name, optional=True)
        else:
            self.taken_apart.add(name)
            for rule, rest in members:
                yield _Draft(self._with_opposites(rest), rule.name, optional=True)


def _atom(case: Case, name: str | Atom) -> Atom:
    return name if isinstance(name, Atom) else Atom(name, (case.id,))


def _is_vacuous(rule: Rule, known: Known) -> bool:
    sides = as_implication(rule.formula)
    return sides is not None and substitute(sides[0], known) == FALSE


def _independent(formula: Formula) -> list[Formula]:
    """The formula's factors that share no predicate. Their losses add up to its own, and many rules share them."""
    parts = conjuncts(formula)
    groups = components([rename(part, lambda variable: variable[0]) for part in parts])
    return [conjoin(parts[index] for index in group) for group in groups]


OBJECTIVES: dict[str, Callable[[ConstraintMaker, GroundRules, Case], Iterator[_Draft]]] = {
    **{name: partial(ConstraintMaker._rule_by_rule, objective=name) for name in RULE_OBJECTIVES},
    "xent": ConstraintMaker._labelled,
    "joint": ConstraintMaker._joint,
}
