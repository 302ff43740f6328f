"""Decides a policy from what is settled: yes, no or unknown, with a smallest reason or with what is still needed."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from math import prod
from typing import NamedTuple

from loco_ray.logic.formula import Formula, Op, components, conjoin, disjoin, negate, rename, substitute, variables
from loco_ray.logic.sat import Theory
from loco_ray.rules.cases import speaking_of_texts
from loco_ray.rules.grounding import ANY_SUBJECT, ground
from loco_ray.rules.rulebase import RuleBase

Literals = tuple[tuple[str, bool], ...]

_PATTERNS_KEPT = 2**16
_WORDS = {True: "yes", False: "no", None: "unknown"}


class Verdict(NamedTuple):
    value: bool | None
    because: Literals = ()
    """The fewest of the settled atoms that give this value."""
    needs: tuple[str, ...] = ()
    """With no value: the open fields and predicates that can still change it, the most useful first."""


class Decider:
    def __init__(self, rule_base: RuleBase, called: str = "this text") -> None:
        """`called` stands for `{x}` where there is no name."""
        self._rule_base = speaking_of_texts(rule_base, [""], called)
        self._cells = lru_cache(_PATTERNS_KEPT)(self._in_words)
        self._decisions = {name: _Decision(rule_base, name) for name in rule_base.policy.decisions}
        self._clash = lru_cache(_PATTERNS_KEPT)(self._find_clash)

    def verdicts(self, settled: Mapping[str, bool]) -> dict[str, Verdict]:
        """Each decision's verdict. What is `settled` must have no `clash`, and may name the fields that are filled."""
        return {name: each.verdict(tuple(map(settled.get, each.watched))) for name, each in self._decisions.items()}

    def cells(self, settled: Mapping[str, bool], name: str = "") -> tuple[str, ...]:
        """The verdicts as they are written, under the policy's `columns`."""
        return self._cells(tuple(settled.items()), name)

    def clash(self, settled: Mapping[str, bool]) -> str:
        """In sentences, how these values break the hard rules. Empty if they do not."""
        return self._clash(tuple(settled.items()))

    def _in_words(self, settled: Literals, name: str) -> tuple[str, ...]:
        cells: list[str] = []
        for value, because, needs in self.verdicts(dict(settled)).values():
            reason = " ".join(self._rule_base.say(name, *each) for each in because)
            cells += [
                _WORDS[value],
                reason or ("" if value is None else "The rules allow nothing else."),
                "; ".join(needs),
            ]
        return tuple(cells)

    def _find_clash(self, settled: Literals) -> str:
        rules, values = ground(self._rule_base, ANY_SUBJECT), dict(settled)
        if not (conflict := rules.theory.conflict(values)):
            return ""
        broken = " and ".join(repr(rules.hard[number].name) for number in conflict.formulas)
        facts = (self._rule_base.say("", name, values[name]) for name in conflict.variables)
        return f"what is known breaks {broken}: {' '.join(facts)}"


class _Decision:
    """One decision, with only the hard rules that bear on it, so that many rows look alike to it."""

    def __init__(self, rule_base: RuleBase, name: str) -> None:
        self._policy, self._name = rule_base.policy, name
        self._formula = self._policy.decisions[name]
        self._rules = _bearing_on(rule_base, name)
        self._theory = Theory(self._rules, rule_base.limits)
        self._atoms = atoms = variables(Op("&", (self._formula, *self._rules)))
        self._inputs = list(dict.fromkeys(each for atom in atoms for each in self._inputs_of(atom)))
        # Of two reasons of one size, the one with the earlier atoms is given: fields before a model's answers.
        self.watched = sorted(
            dict.fromkeys(atoms + self._inputs), key=lambda each: each not in self._policy.comparisons
        )
        self._twins = Theory(self._two_worlds(), rule_base.limits)
        self._listed = {
            atom for atom in atoms if isinstance(self._policy.fields.get(self._policy.input_of(atom)[0]), list)
        }
        self.verdict = lru_cache(_PATTERNS_KEPT)(self._verdict)

    def _verdict(self, values: tuple[bool | None, ...]) -> Verdict:
        settled = {atom: value for atom, value in zip(self.watched, values, strict=True) if value is not None}
        if self._name in settled:
            return Verdict(settled[self._name], ((self._name, settled[self._name]),))
        told = {self._policy.input_of(atom) for atom in self._listed if settled.get(atom)}
        # That a field has one value says more than that it lacks another.
        facts = {atom: value for atom, value in settled.items() if value or self._policy.input_of(atom) not in told}
        for value in (True, False):
            if (reason := self._theory.smallest_clash({self._name: not value}, facts)) is not None:
                return Verdict(value, tuple((atom, facts[atom]) for atom in reason))
        return Verdict(None, needs=self._needs(settled))

    def _needs(self, settled: dict[str, bool]) -> tuple[str, ...]:
        """An input is needed if two worlds that differ in it alone are decided differently."""
        unsettled = {each for atom in self._atoms if atom not in settled for each in self._inputs_of(atom)}
        inputs = [each for each in self._inputs if each in unsettled and each not in settled]
        both = settled | {("twin", atom): value for atom, value in settled.items()}

        def can_differ(alike: Iterable[str]) -> bool:
            return self._twins.allows(both | {("alike", each): True for each in alike})

        fixed = [each for each in self._inputs if each not in inputs]
        needed = [each for each in inputs if can_differ([*fixed, *(other for other in inputs if other != each)])]
        rest = substitute(self._formula, settled)
        if can_differ([*fixed, *needed]):  # The rules tie some inputs together, so that none can change alone.
            named = {each for atom in variables(rest) for each in self._inputs_of(atom)}
            needed = [each for each in inputs if each in needed or each in named]
        sway = dict.fromkeys(needed, 0.0)
        for atom in variables(rest):
            change = abs(_chance(substitute(rest, {atom: True})) - _chance(substitute(rest, {atom: False})))
            sway |= {each: sway[each] + change for each in self._inputs_of(atom) if each in sway}
        return tuple(sorted(needed, key=lambda each: -round(sway[each], 9)))

    def _inputs_of(self, atom: str) -> tuple[str, ...]:
        return () if atom in self._policy.decisions else self._policy.input_of(atom)

    def _two_worlds(self) -> list[Formula]:
        """The rules twice over, with the decision differing, and for each input a switch that keeps it alike."""
        formulas = [*self._rules, *(rename(rule, lambda atom: ("twin", atom)) for rule in self._rules)]
        for atom in self._atoms:
            if inputs := self._inputs_of(atom):
                switches = conjoin(("alike", each) for each in inputs)
                formulas.append(disjoin([negate(switches), Op("<->", (atom, ("twin", atom)))]))
        return [*formulas, self._name, negate(("twin", self._name))]


def _bearing_on(rule_base: RuleBase, name: str) -> list[Formula]:
    """The hard rules that are tied to a decision. Another decision's definition matters only if a rule speaks of it."""
    policy = rule_base.policy
    written = [rule.formula for rule in rule_base.written_rules if rule.weight is None]
    ruled = {name, *(atom for formula in written for atom in variables(formula))}
    definitions = [Op("<->", (each, formula)) for each, formula in policy.decisions.items() if each in ruled]
    formulas = [*definitions, *written, *policy.arithmetic]
    groups = ([formulas[index] for index in group] for group in components(formulas))
    return next(group for group in groups if Op("<->", (name, policy.decisions[name])) in group)


def _chance(formula: Formula) -> float:
    """Roughly how likely it is if each atom is a coin's toss. It only puts the needs in order."""
    if not isinstance(formula, Op):
        return 0.5
    chances = list(map(_chance, formula.args))
    if formula.kind == "->":
        return 1 - chances[0] * (1 - chances[1])
    none = prod(1 - each for each in chances)
    return {"&": prod(chances), "|": 1 - none, "~": none}.get(formula.kind, 0.5)
