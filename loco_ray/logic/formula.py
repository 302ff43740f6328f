"""Propositional formulas, and what can be done to them without a solver."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

Formula: TypeAlias = Hashable
"""An `Op`, or any other hashable value, which is a variable."""


@dataclass(frozen=True, slots=True)
class Op:
    kind: str
    args: tuple[Formula, ...]


TRUE = Op("&", ())
FALSE = Op("|", ())


def negate(formula: Formula) -> Formula:
    if formula == TRUE:
        return FALSE
    if formula == FALSE:
        return TRUE
    if isinstance(formula, Op) and formula.kind == "~":
        return formula.args[0]
    return Op("~", (formula,))


def literal(variable: Formula, value: bool) -> Formula:
    return variable if value else negate(variable)


def as_literal(formula: Formula) -> tuple[Any, bool] | None:
    """The variable and its sign, where the formula is a variable or its complement."""
    if not isinstance(formula, Op):
        return formula, True
    if formula.kind == "~" and not isinstance(formula.args[0], Op):
        return formula.args[0], False
    return None


def as_implication(formula: Formula) -> tuple[Formula, Formula] | None:
    return (formula.args[0], formula.args[1]) if isinstance(formula, Op) and formula.kind == "->" else None


def conjoin(formulas: Iterable[Formula]) -> Formula:
    return _join("&", formulas, absorbing=FALSE)


def disjoin(formulas: Iterable[Formula]) -> Formula:
    return _join("|", formulas, absorbing=TRUE)


def conjuncts(formula: Formula) -> tuple[Formula, ...]:
    return formula.args if isinstance(formula, Op) and formula.kind == "&" else (formula,)


def variables(formula: Formula) -> list[Any]:
    """The formula's variables, in order of first appearance."""
    if not isinstance(formula, Op):
        return [formula]
    found: list[Any] = []
    for arg in formula.args:
        found += variables(arg) if isinstance(arg, Op) else [arg]
    return list(dict.fromkeys(found))


def rename(formula: Formula, new_name: Callable[[Any], Formula]) -> Formula:
    if not isinstance(formula, Op):
        return new_name(formula)
    return Op(formula.kind, tuple(rename(arg, new_name) for arg in formula.args))


def substitute(formula: Formula, known: Mapping[Any, bool]) -> Formula:
    """Put known values in and simplify. The result is TRUE, FALSE, or holds neither."""
    if not isinstance(formula, Op):
        value = known.get(formula)
        return formula if value is None else TRUE if value else FALSE
    return _SIMPLIFIERS[formula.kind]([substitute(arg, known) for arg in formula.args])


def holds(formula: Formula, values: Mapping[Any, bool]) -> bool:
    """Whether the values, which may leave variables out, make the formula true."""
    return substitute(formula, values) == TRUE


def render(formula: Formula) -> str:
    if not isinstance(formula, Op):
        return str(formula)
    if formula.kind.isidentifier():
        return f"{formula.kind}({', '.join(map(render, formula.args))})"
    parts = [f"({render(arg)})" if _is_infix(arg) else render(arg) for arg in formula.args]
    return f"~{parts[0]}" if formula.kind == "~" else f" {formula.kind} ".join(parts)


def shape_of(formula: Formula) -> tuple[str, list[Any]]:
    """The formula's text over slots v0, v1, ..., and the variable in each slot."""
    slots = variables(formula)
    names = {variable: f"v{index}" for index, variable in enumerate(slots)}
    return render(rename(formula, names.__getitem__)), slots


def components(formulas: Sequence[Formula]) -> list[list[int]]:
    """The formulas' indices, grouped so that no two groups share a variable."""
    return overlapping(list(map(variables, formulas)))


def overlapping(sets: Sequence[Iterable[Any]]) -> list[list[int]]:
    """The sets' indices, grouped so that no two groups share a member."""
    leader = list(range(len(sets)))

    def find(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    first_use: dict[Any, int] = {}
    for index, members in enumerate(sets):
        for member in members:
            if (first := first_use.setdefault(member, index)) != index:
                leader[find(index)] = find(first)
    groups: dict[int, list[int]] = {}
    for index in range(len(sets)):
        groups.setdefault(find(index), []).append(index)
    return list(groups.values())


def _is_infix(formula: Formula) -> bool:
    return isinstance(formula, Op) and formula.kind != "~" and not formula.kind.isidentifier()


def _join(kind: str, formulas: Iterable[Formula], absorbing: Op) -> Formula:
    parts: dict[Formula, None] = {}
    for formula in formulas:
        if formula == absorbing:
            return absorbing
        parts.update(dict.fromkeys(formula.args if isinstance(formula, Op) and formula.kind == kind else (formula,)))
    return next(iter(parts)) if len(parts) == 1 else Op(kind, tuple(parts))


def _undecided(args: list[Formula]) -> list[Formula]:
    return [arg for arg in args if arg not in (TRUE, FALSE)]


def _parity(args: list[Formula]) -> Formula:
    rest = _undecided(args)
    odd = FALSE if not rest else rest[0] if len(rest) == 1 else Op("^", tuple(rest))
    return negate(odd) if args.count(TRUE) % 2 else odd


def _implication(args: list[Formula]) -> Formula:
    return Op("->", tuple(args)) if len(_undecided(args)) == 2 else disjoin([negate(args[0]), args[1]])


def _equivalence(args: list[Formula]) -> Formula:
    return Op("<->", tuple(args)) if len(_undecided(args)) == 2 else negate(_parity(args))


def _one_of(kind: str, args: list[Formula]) -> Formula:
    rest = _undecided(args)
    if TRUE in args:
        return conjoin(map(negate, rest)) if args.count(TRUE) == 1 else FALSE
    if len(rest) > 1:
        return Op(kind, tuple(rest))
    return TRUE if kind == "at_most_one" else disjoin(rest)


_SIMPLIFIERS: dict[str, Callable[[list[Formula]], Formula]] = {
    "~": lambda args: negate(args[0]),
    "&": conjoin,
    "|": disjoin,
    "^": _parity,
    "->": _implication,
    "<->": _equivalence,
    "exactly_one": lambda args: _one_of("exactly_one", args),
    "at_most_one": lambda args: _one_of("at_most_one", args),
}
