"""The most probable answers that satisfy the hard rules, read off the compiled rule base."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import torch

from loco_ray.correction.reasons import NEGATION_OUTWEIGHS, Explainer
from loco_ray.logic.cache import CircuitCache
from loco_ray.logic.evaluator import Evaluator
from loco_ray.logic.formula import Formula, Op, components, conjoin, rename, shape_of
from loco_ray.logic.maxsat import best_assignment
from loco_ray.progress import warn
from loco_ray.records import EVERY_SUBJECT, Belief
from loco_ray.rules.rulebase import Rule, RuleBase

Key = tuple[str, str]
"""A subject and a predicate."""

_ROWS_AT_ONCE = 256
_TIE_BREAK = 1e-6
"""The log-odds that keep the model's own answer where its evidence is even. MaxSAT sees nothing smaller."""


class _Variable(NamedTuple):
    position: int | None
    """Which of the subjects that are solved together; None for a proposition that they share."""
    predicate: str


class _Indicator(NamedTuple):
    """True exactly when a soft rule holds. Its log-odds are the rule's weight."""

    number: int
    weight: float


class _Part:
    """One component of the rule base, grounded for `width` subjects."""

    def __init__(self, rules: list[Rule], width: int, shared: frozenset[str]) -> None:
        def ground(rule: Rule, position: int) -> Formula:
            return rename(rule.formula, lambda name: _Variable(None if name in shared else position, name))

        grounded = dict.fromkeys((rule, ground(rule, position)) for position in range(width) for rule in rules)
        self.rules = [
            (rule.name, formula if rule.weight is None else Op("<->", (_Indicator(number, rule.weight), formula)))
            for number, (rule, formula) in enumerate(grounded)
        ]
        self.formula = conjoin(formula for _, formula in self.rules)
        self.shape, self.slots = shape_of(self.formula)
        self.evaluator: Evaluator | None = None

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.rules)

    def solve(self, log_odds: list[list[float]]) -> tuple[list[list[bool]], Sequence[Sequence[float | None]]]:
        """The best assignment and the marginals of each row. MaxSAT, the fallback, has no marginals."""
        if self.evaluator:
            rows = torch.tensor(log_odds, dtype=torch.float64).split(_ROWS_AT_ONCE)
            best = torch.cat([self.evaluator.most_probable(chunk) for chunk in rows])
            return best.tolist(), torch.cat([self.evaluator.marginals(chunk) for chunk in rows]).tolist()
        solutions = [best_assignment(dict(zip(self.slots, row, strict=True)), [self.formula]) for row in log_odds]
        best_rows = [[values[slot] for slot in self.slots] for values in solutions]
        return best_rows, [[None] * len(row) for row in best_rows]


class ExactCorrector:
    def __init__(self, rule_base: RuleBase, circuits: CircuitCache, abstain_below: float = 0.0) -> None:
        self._rule_base, self._circuits, self._abstain_below = rule_base, circuits, abstain_below
        groups = components([rule.formula for rule in rule_base.rules])
        self._components = [[rule_base.rules[index] for index in group] for group in groups]
        self.scopes = [
            list(dict.fromkeys(name for rule in rules for name in rule.predicates)) for rules in self._components
        ]
        """Each component's predicates. No rule joins two components."""
        self._parts: dict[tuple[int, int, frozenset[str]], _Part] = {}

    def __call__(self, beliefs: Sequence[Belief]) -> list[Belief]:
        table = {(belief.subject, belief.predicate): belief for belief in beliefs}
        log_odds = {key: b.log_odds or (_TIE_BREAK if b.p > 0.5 else -_TIE_BREAK) for key, b in table.items()}
        verdicts: dict[Key, tuple[bool, float | None, str]] = {}
        for part, worlds in self._plan(beliefs):
            keys = [[_key(slot, world) for slot in part.slots] for world in worlds]
            priors = [slot.weight if isinstance(slot, _Indicator) else 0.0 for slot in part.slots]
            best, marginals = part.solve([list(map(log_odds.get, row, priors)) for row in keys])
            for row, answers, posteriors in zip(keys, best, marginals, strict=True):
                cells = list(zip(part.slots, row, answers, posteriors, strict=True))
                fixed = {
                    slot: answer
                    for slot, key, answer, _ in cells
                    if key in table or (answer and isinstance(slot, _Indicator))
                }
                for slot, key, answer, posterior in cells:
                    if key in table:
                        overruled = answer != (log_odds[key] > 0) and answer != (table[key].p > 0.5)
                        reason = part.explainer.why(slot, fixed) if overruled else ""
                        verdicts[key] = answer, posterior, reason
        return [self._corrected(belief, log_odds[key], verdicts.get(key)) for key, belief in table.items()]

    def _corrected(self, belief: Belief, log_odds: float, verdict: tuple[bool, float | None, str] | None) -> Belief:
        answer, posterior, reason = verdict or (log_odds > 0, 1 / (1 + math.exp(-log_odds)), "")
        if posterior is not None and (sure := posterior if answer else 1 - posterior) < self._abstain_below:
            reason = f"The best answer, {str(answer).lower()}, has a probability of only {sure:.3f}."
            return replace(belief, answer=None, abstained=True, posterior=posterior, reason=reason)
        if answer != (belief.p > 0.5) and not reason:
            reason = NEGATION_OUTWEIGHS
        return replace(belief, answer=answer, abstained=False, posterior=posterior, reason=reason)

    def _plan(self, beliefs: Sequence[Belief]) -> list[tuple[_Part, list[list[str]]]]:
        """The components that the beliefs touch, each with its worlds: the subjects that are solved together."""
        subjects = list(dict.fromkeys(b.subject for b in beliefs if b.subject != EVERY_SUBJECT)) or [EVERY_SUBJECT]
        mentioned = {belief.predicate for belief in beliefs}
        per_subject = {belief.predicate for belief in beliefs if belief.subject != EVERY_SUBJECT}
        plan, new = [], []
        for number, scope in enumerate(self.scopes):
            if mentioned.isdisjoint(scope):
                continue
            shared = frozenset(name for name in scope if not self._rule_base.predicates[name].has_subject) - per_subject
            worlds = [subjects] if shared else [[subject] for subject in subjects]
            key = (number, len(worlds[0]), shared)
            if key not in self._parts:
                self._parts[key] = _Part(self._components[number], len(worlds[0]), shared)
                new.append(self._parts[key])
            plan.append((self._parts[key], worlds))
        self._compile(new)
        return plan

    def _compile(self, parts: list[_Part]) -> None:
        compiled = self._circuits.fetch(part.shape for part in parts)
        for part in parts:
            if failure := compiled.failures.get(part.shape):
                warn(
                    f"the {len(part.rules)} rules connected to {part.rules[0][0]!r} did not compile: "
                    f"{failure.cause}. MaxSAT corrects their answers instead, with no posteriors and no abstention."
                )
            else:
                part.evaluator = Evaluator(compiled.circuits[part.shape])


def _key(slot: Any, world: list[str]) -> Key:
    if isinstance(slot, _Indicator):
        return EVERY_SUBJECT, ""
    return EVERY_SUBJECT if slot.position is None else world[slot.position], slot.predicate
