"""Reads a policy as a reviewer would, with no data. Each remark comes with a row that shows it."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from itertools import combinations
from typing import Any, NamedTuple

from loco_ray.logic.formula import Formula, Op, as_literal, negate, variables
from loco_ray.logic.sat import Theory
from loco_ray.rules.policy import Gap, Policy
from loco_ray.rules.rulebase import Rule, RuleBase

_SOME_DAY = date(2026, 1, 1).toordinal()
_FINEST_PLACE = 40


class Remark(NamedTuple):
    kind: str
    """`never`, `always`, `redundant` or `clash`."""
    about: list[str]
    """The names of its decisions and rules."""
    text: str
    example: dict[str, Any]

    def __str__(self) -> str:
        cells = (
            f"{name}: {str(cell).lower() if isinstance(cell, bool) else cell}" for name, cell in self.example.items()
        )
        return f"{self.kind}: {self.text}\n  for example: {', '.join(cells)}"


def review(rule_base: RuleBase) -> list[Remark]:
    """The remarks on a policy. Its hard rules must be able to hold together."""
    if not rule_base.policy:
        return []
    reviewer = _Reviewer(rule_base)
    return [
        *reviewer.constant_decisions(),
        *reviewer.redundant_rules(),
        *reviewer.overruled_decisions(),
        *reviewer.clashes(),
    ]


class _Reviewer:
    """Each written rule, each one's negation and each premise is switched on only where a question wants it."""

    def __init__(self, rule_base: RuleBase) -> None:
        self._policy = policy = rule_base.policy
        touched = [each for each in rule_base.components if any(name in policy for name in each.predicates)]
        self._names = {name for each in touched for name in each.predicates}
        self._predicates = [name for name in rule_base.predicates if name in self._names]
        self._rules = [rule for rule in rule_base.written_rules if rule.weight is None and rule.names[0] in self._names]
        self._premises = [(rule, *sides) for rule in self._rules for sides in _implications(rule.formula)]
        switched = {("keeps", rule.name): rule.formula for rule in self._rules}
        switched |= {("breaks", rule.name): negate(rule.formula) for rule in self._rules}
        switched |= {("premise", str(number)): each[1] for number, each in enumerate(self._premises)}
        self._off = dict.fromkeys(switched, False)
        self._theory = Theory(
            [*policy.rules.values(), *(Op("->", each) for each in switched.items())], rule_base.limits
        )

    def constant_decisions(self) -> Iterator[Remark]:
        kept = _keeping(self._rules)
        for name in self._policy.decisions:
            for value, kind in ((True, "never"), (False, "always")):
                if not self._theory.allows(kept | {name: value}):
                    yield Remark(kind, [name], f"the decision {name} is {kind} yes.", self._row(kept))

    def redundant_rules(self) -> Iterator[Remark]:
        """A remark on each rule that follows from the others. Of two that say the same, it is the later one."""
        left = _keeping(self._rules)
        for rule in reversed(self._rules):
            others = {switch: True for switch in left if switch != ("keeps", rule.name)}
            broken = {("breaks", rule.name): True}
            if (enough := self._theory.clash(broken, others)) is not None:
                left, names = others, [name for _, name in enough]
                why = (
                    f"a row that breaks it breaks {' or '.join(map(repr, names))} too"
                    if names
                    else "no row can break it"
                )
                text = f"the rule {rule.name!r} adds nothing: {why}."
                yield Remark("redundant", [rule.name, *names], text, self._row(broken if names else left))

    def overruled_decisions(self) -> Iterator[Remark]:
        """A rule about decisions that their own formulas can break."""
        about = {rule.name: [name for name in rule.names if name in self._policy.decisions] for rule in self._rules}
        of_inputs = _keeping(rule for rule in self._rules if not about[rule.name])
        for name, decisions in about.items():
            if decisions and self._theory.allows(broken := of_inputs | {("breaks", name): True}):
                text = f"the formula of {' and '.join(decisions)} can break the rule {name!r}."
                yield Remark("clash", [name, *decisions], text, self._row(broken))

    def clashes(self) -> Iterator[Remark]:
        """Two rules whose premises can hold at once, and whose conclusions cannot."""
        seen = set()
        for (i, (first, _, one)), (j, (second, _, other)) in combinations(enumerate(self._premises), 2):
            if (
                first is second
                or (first.name, second.name) in seen
                or self._inputs(one).isdisjoint(self._inputs(other))
            ):
                continue
            rest = _keeping(rule for rule in self._rules if rule is not first and rule is not second)
            both = rest | {("premise", str(i)): True, ("premise", str(j)): True}
            alone = (self._theory.allows(both | _keeping([rule])) for rule in (first, second))
            if not self._theory.allows(both | _keeping([first, second])) and all(alone):
                seen.add((first.name, second.name))
                text = f"the rules {first.name!r} and {second.name!r} cannot both hold for some rows."
                concluded = self._inputs(one) & self._inputs(other)
                row = {name: cell for name, cell in self._row(both).items() if name not in concluded}
                yield Remark("clash", [first.name, second.name], text, row)

    def _inputs(self, formula: Formula) -> set[str]:
        return {name for atom in variables(formula) for name in self._policy.input_of(atom)}

    def _row(self, switches: Mapping[Any, bool]) -> dict[str, Any]:
        world = self._theory.near({}, {**self._off, **switches})
        return fields_for(self._policy, world) | {name: world.get(name, False) for name in self._predicates}


def _keeping(rules: Iterable[Rule]) -> dict[Any, bool]:
    return {("keeps", rule.name): True for rule in rules}


def _implications(formula: Formula) -> list[tuple[Formula, Formula]]:
    """Each premise with its conclusion. A definition such as `a <-> b & c` has two."""
    if not isinstance(formula, Op) or formula.kind not in ("->", "<->"):
        return []
    left, right = formula.args
    if formula.kind == "->":
        return [(left, right)]
    return [(right, left), (negate(right), negate(left))] if as_literal(left) else []


def fields_for(policy: Policy, world: Mapping[Any, bool]) -> dict[str, Any]:
    """A value for each field that is compared, such that the comparisons come out as in the world."""
    row: dict[str, Any] = {}
    gaps: dict[str, list[Gap]] = {"number": [], "date": []}
    for name, comparison in policy.comparisons.items():
        kind, holds = policy.fields[comparison.field], world.get(name, False)
        if comparison.sign in ("<", "<="):
            gaps[str(kind)].append(policy.gap(comparison, holds))
        elif kind == "boolean" or (holds and isinstance(kind, list)):
            row[comparison.field] = comparison.constant or holds
    row |= {name: int(each) if each % 1 == 0 else float(each) for name, each in _within(gaps["number"], 0).items()}
    row |= {name: date.fromordinal(int(each)).isoformat() for name, each in _within(gaps["date"], _SOME_DAY).items()}
    return {name: row[name] for name in policy.fields if name in row}


def _within(gaps: list[Gap], start: int) -> dict[str, Decimal]:
    """Values that keep every gap, by Bellman and Ford. A strict one is kept by as round a margin as fits."""
    for place in range(_FINEST_PLACE):
        values = {name: Decimal(start) for gap in gaps for name in (gap.high, gap.low)} | {"": Decimal(0)}
        for _ in range(len(values) + 1):
            before = dict(values)
            for high, low, most, is_strict in gaps:
                values[high] = min(values[high], values[low] + most - is_strict * Decimal(10) ** -place)
        if before == values:
            break
    return {name: value - values[""] for name, value in values.items() if name}
