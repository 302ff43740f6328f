"""The most probable answers that satisfy the hard rules, read off the compiled rule base."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from loco_ray.correction.corrector import Corrector, Resources
from loco_ray.correction.parts import Indicator, Part, Parts
from loco_ray.correction.reasons import NEGATION_OUTWEIGHS
from loco_ray.records import EVERY_SUBJECT, Belief, Case, Entity
from loco_ray.rules.grounding import ground, row_of
from loco_ray.rules.rulebase import RuleBase

Key = tuple[str, str]
"""A subject and a predicate."""

TIE_BREAK = 1e-6
"""The log-odds that keep the model's own answer where its evidence is even. MaxSAT sees nothing smaller."""


class _Verdict(NamedTuple):
    answer: bool
    posterior: float | None
    reason: str = ""


class ExactCorrector(Corrector):
    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        assert resources.rule_base
        self._rule_base = resources.rule_base
        self._parts = Parts(resources.circuits)

    @property
    def settings(self) -> dict[str, Any]:
        return {"abstain_below": self.config.abstain_below}

    def __call__(self, beliefs: Sequence[Belief]) -> list[Belief]:
        table = {(belief.subject, belief.predicate): belief for belief in beliefs}
        log_odds = {key: _evidence(belief) for key, belief in table.items()}
        touched = list(_touched_components(self._rule_base, beliefs))
        parts = self._parts.of([ground(component, cases[0]) for component, cases in touched])
        verdicts: dict[Key, _Verdict] = {}
        for part, (_, cases) in zip(parts, touched, strict=True):
            verdicts.update(_solve(part, cases, table, log_odds))
        corrected = []
        for key, belief in table.items():
            verdict = verdicts.get(key) or _Verdict(log_odds[key] > 0, 1 / (1 + math.exp(-log_odds[key])))
            corrected.append(self._answered(belief, *verdict))
        return corrected

    def _answered(self, belief: Belief, answer: bool, posterior: float | None, reason: str) -> Belief:
        if posterior is not None:
            confidence = posterior if answer else 1 - posterior
            if confidence < self.config.abstain_below:
                reason = f"The best answer, {str(answer).lower()}, has a probability of only {confidence:.3f}."
                return replace(belief, answer=None, abstained=True, posterior=posterior, reason=reason)
        if answer != (belief.p > 0.5) and not reason:
            reason = NEGATION_OUTWEIGHS
        return replace(belief, answer=answer, abstained=False, posterior=posterior, reason=reason)


def _evidence(belief: Belief) -> float:
    return belief.log_odds or (TIE_BREAK if belief.p > 0.5 else -TIE_BREAK)


def _touched_components(rule_base: RuleBase, beliefs: Sequence[Belief]) -> Iterator[tuple[RuleBase, list[Case]]]:
    """Each component that the beliefs touch, with its cases. Subjects that share a proposition are one case."""
    named = [belief for belief in beliefs if belief.subject != EVERY_SUBJECT]
    subjects = list(dict.fromkeys(belief.subject for belief in named)) or [EVERY_SUBJECT]
    apart = [Case.about(subject) for subject in subjects]
    mentioned = {belief.predicate for belief in beliefs}
    given_by_subject = {belief.predicate for belief in named}
    for component in rule_base.components:
        if mentioned.isdisjoint(component.predicates):
            continue
        if shared := component.propositions - given_by_subject:
            yield component, [Case("", tuple(map(Entity, subjects)), shared=shared)]
        else:
            yield component, apart


def _solve(
    part: Part, cases: list[Case], table: dict[Key, Belief], log_odds: dict[Key, float]
) -> Iterator[tuple[Key, _Verdict]]:
    keys: list[list[Any]] = [[_key(case, slot) for slot in part.slots] for case in cases]
    evidence = np.array([list(map(log_odds.get, row, part.priors)) for row in keys])
    best = part.best(evidence).tolist()
    marginals = part.marginals(evidence)
    for number, (row, answers) in enumerate(zip(keys, best, strict=True)):
        posteriors = [None] * len(row) if marginals is None else marginals[number].tolist()
        fixed = {}  # The answers to what was asked, and the soft rules that they keep.
        for slot, key, answer in zip(part.slots, row, answers, strict=True):
            if key in table or (key is None and answer):
                fixed[slot] = answer
        for slot, key, answer, posterior in zip(part.slots, row, answers, posteriors, strict=True):
            if key in table:
                overruled = answer != (log_odds[key] > 0) and answer != (table[key].p > 0.5)
                yield key, _Verdict(answer, posterior, part.explainer.why(slot, fixed) if overruled else "")


def _key(case: Case, slot: Any) -> Key | None:
    return None if isinstance(slot, Indicator) else row_of(case, slot)
