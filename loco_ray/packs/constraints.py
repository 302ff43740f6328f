"""The constraints that each objective makes of a case's ground rules and facts."""

from collections.abc import Callable, Collection, Iterator
from functools import partial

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
from loco_ray.packs.rule_objectives import RULE_OBJECTIVES, Known, affirmed, opposites, with_facts
from loco_ray.records import Atom, Case, Constraint, Statement
from loco_ray.rules.grounding import GroundRules, ground
from loco_ray.rules.rulebase import Rule, RuleBase

Template = tuple[str, list[tuple[str, bool]]]
"""A shape, and the (predicate, negated) in each slot."""

COMPONENT = "the component of "
"""Starts the origin of a constraint that joins several rules, and so can be taken apart."""


class ConstraintMaker:
    def __init__(self, rule_base: RuleBase, packing: PackingConfig, too_hard: Collection[str] = ()) -> None:
        """`too_hard` holds the shapes of components that did not compile, which fall back to their separate rules."""
        self._rule_base, self._packing, self._too_hard = rule_base, packing, too_hard
        self._templates: dict[tuple, list[Template]] = {}
        self.taken_apart: set[str] = set()

    def constraints(self, objective: str, case: Case) -> Iterator[Constraint]:
        rules = ground(self._rule_base, case)
        return OBJECTIVES[objective](self, partial(_constraint, objective, case), rules, case.facts)

    def _factors(self, objective: str, rule: Rule, known: Known) -> list[Template]:
        """None at all where the facts settle the matter: they can break only a soft rule."""
        key = (objective, rule.name, *map(known.get, rule.predicates))
        if key not in self._templates:
            own = {name: known[name] for name in rule.predicates if name in known}
            formula = RULE_OBJECTIVES[objective](rule.formula, own)
            factors = _independent(formula) if self._packing.factorise else [formula]
            self._templates[key] = [] if formula in (TRUE, FALSE) else list(map(shape_of, factors))
        return self._templates[key]

    def _rule_by_rule(self, make: "_Make", rules: GroundRules, known: Known, objective: str) -> Iterator[Constraint]:
        for rule in rules.rules if self._packing.ground == "all" else rules.touching(known):
            factors = self._factors(objective, rule, known)
            is_sampled = self._packing.sample_vacuous and _is_vacuous(rule, known)
            for factor in factors:
                is_fact = self._packing.factorise and all(name in known for name, _ in factor[1])
                yield make(factor, rule.name, rule.weight or 1.0, is_sampled and not is_fact, 1 / len(factors))

    def _labelled(self, make: "_Make", rules: GroundRules, known: Known) -> Iterator[Constraint]:
        for name, value in known.items():
            yield make(shape_of(literal((name, False), value)), name)

    def _joint(self, make: "_Make", rules: GroundRules, known: Known) -> Iterator[Constraint]:
        """Facts, hard rules and negation pairs as one formula, in its independent factors; then the soft rules."""
        forced = rules.theory.forced(known)
        for name, value in forced.items():
            yield make(shape_of(with_facts(opposites(name), {name: value})), name)

        open_rules = [(rule, rest) for rule in rules.hard if (rest := substitute(rule.formula, forced)) != TRUE]
        settled = set(forced)
        for indices in components([rest for _, rest in open_rules]):
            members = [open_rules[index] for index in indices]
            settled.update(name for _, rest in members for name in variables(rest))
            yield from self._component(make, members)
        for name in self._rule_base.predicates:
            if name not in settled:
                yield make((_OPPOSITES, [(name, False), (name, True)]), name, optional=True)

        for rule in rules.soft:
            if (rest := substitute(rule.formula, forced)) not in (TRUE, FALSE):
                informed = any(name in forced for name in rule.predicates)
                yield make(_with_opposites(rest), rule.name, rule.weight, optional=not informed)

    def _component(self, make: "_Make", members: list[tuple[Rule, Formula]]) -> Iterator[Constraint]:
        whole = _with_opposites(conjoin(rest for _, rest in members))
        name = members[0][0].name
        if len(members) == 1:
            yield make(whole, name, optional=True)
        elif len(whole[1]) <= self._packing.largest_component and whole[0] not in self._too_hard:
            yield make(whole, COMPONENT + name, optional=True)
        else:
            self.taken_apart.add(name)
            for rule, rest in members:
                yield make(_with_opposites(rest), rule.name, optional=True)


_Make = Callable[..., Constraint]
_OPPOSITES = shape_of(opposites("any"))[0]


def _is_vacuous(rule: Rule, known: Known) -> bool:
    sides = as_implication(rule.formula)
    return sides is not None and substitute(sides[0], known) == FALSE


def _independent(formula: Formula) -> list[Formula]:
    """Its factors that share no predicate. Their losses add up to its own, and many rules have the same ones."""
    parts = conjuncts(formula)
    groups = components([rename(part, lambda variable: variable[0]) for part in parts])
    return [conjoin(parts[index] for index in group) for group in groups]


def _with_opposites(formula: Formula) -> Template:
    return shape_of(conjoin([affirmed(formula), opposites(formula)]))


def _constraint(
    objective: str,
    case: Case,
    template: Template,
    origin: str,
    weight: float = 1.0,
    optional: bool = False,
    share: float = 1.0,
) -> Constraint:
    shape, slots = template
    statements = tuple(Statement(Atom(predicate, (case.id,)), negated) for predicate, negated in slots)
    return Constraint(objective, shape, statements, weight, origin, optional, share)


OBJECTIVES: dict[str, Callable[[ConstraintMaker, _Make, GroundRules, Known], Iterator[Constraint]]] = {
    **{name: partial(ConstraintMaker._rule_by_rule, objective=name) for name in RULE_OBJECTIVES},
    "xent": ConstraintMaker._labelled,
    "joint": ConstraintMaker._joint,
}
