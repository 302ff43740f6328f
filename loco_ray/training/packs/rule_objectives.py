"""The constraint that each of the paper's objectives makes of one rule.

Variables here are (predicate, negated) pairs: a negated sentence is a variable of its own.
"""

from collections.abc import Callable, Mapping

from loco_ray.logic.formula import (
    Formula,
    Op,
    as_implication,
    conjoin,
    conjuncts,
    disjoin,
    literal,
    negate,
    rename,
    substitute,
    variables,
)

Known = Mapping[str, bool]


def affirmed(formula: Formula) -> Formula:
    return rename(formula, lambda predicate: (predicate, False))


def denied(formula: Formula) -> Formula:
    """What denies the formula, in negated sentences where it can be: b' for b, and b for ~b."""
    if not isinstance(formula, Op):
        return (formula, True)
    if formula.kind in ("&", "|"):
        return (disjoin if formula.kind == "&" else conjoin)(map(denied, formula.args))
    return affirmed(negate(formula))


def opposites(formula: Formula) -> Formula:
    """The formula that exactly one of each sentence and its negation holds."""
    return conjoin(Op("^", ((predicate, False), (predicate, True))) for predicate in variables(formula))


def without_negations(formula: Formula) -> Formula:
    """The formula with each negated sentence as the opposite of its sentence, for a model that is asked only one."""
    parts = [part for part in conjuncts(formula) if not _is_opposition(part)]
    plain = [rename(part, lambda variable: literal((variable[0], False), not variable[1])) for part in parts]
    return substitute(conjoin(plain), {})


def _is_opposition(formula: Formula) -> bool:
    first = variables(formula)[:1]
    return bool(first) and formula == opposites(first[0][0])


def with_facts(formula: Formula, known: Known) -> Formula:
    values = {(predicate, False): value for predicate, value in known.items()}
    return conjoin([*(literal(variable, value) for variable, value in values.items()), substitute(formula, values)])


def _contrapositive(rule: Formula) -> Formula:
    sides = as_implication(rule)
    return Op("->", (denied(sides[1]), denied(sides[0]))) if sides else affirmed(rule)


RULE_OBJECTIVES: dict[str, Callable[[Formula, Known], Formula]] = {
    "neg": lambda rule, known: opposites(rule),
    "imp": lambda rule, known: substitute(affirmed(rule), {}),
    "f-imp": lambda rule, known: with_facts(affirmed(rule), known),
    "rev-f-imp": lambda rule, known: with_facts(_contrapositive(rule), known),
    "super": lambda rule, known: with_facts(conjoin([affirmed(rule), opposites(rule)]), known),
}
"""Each takes a rule's formula and the known values of its own predicates."""
