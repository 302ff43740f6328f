"""The `exact` corrector's answers alone, as array work, for when there are many cases and no reasons are wanted."""

from typing import NamedTuple

import numpy as np

from loco_ray.correction.parts import Part, Parts
from loco_ray.correction.verdicts import SETTLED, TIE_BREAK
from loco_ray.logic.cache import CircuitCache
from loco_ray.logic.inference import log_of_likelier
from loco_ray.rules.grounding import ANY_SUBJECT, ground
from loco_ray.rules.rulebase import RuleBase


class Decoded(NamedTuple):
    answers: np.ndarray
    """[cases, predicates]: the most probable ones that obey the hard rules."""
    log_probability: np.ndarray
    """[cases]: of all of a case's answers together, given the rules."""


class Decoder:
    def __init__(self, rule_base: RuleBase, circuits: CircuitCache) -> None:
        numbers = {name: number for number, name in enumerate(rule_base.predicates)}
        components = rule_base.components
        parts = Parts(circuits).of([ground(component, ANY_SUBJECT) for component in components])
        self._parts: list[tuple[Part, list[str], np.ndarray]] = []
        self._is_proposition = np.array([name in rule_base.propositions for name in numbers], bool)
        self._is_free = np.ones(len(numbers), bool)
        for part, component in zip(parts, components, strict=True):
            columns = np.array([numbers[name] for name in component.predicates])
            self._parts.append((part, list(component.predicates), columns))
            self._is_free[columns] = False

    def with_propositions_settled(self, log_odds: np.ndarray) -> np.ndarray:
        """The log-odds, certain of the plain propositions' own best answers, so that all subjects get the same."""
        if not self._is_proposition.any():
            return log_odds
        settled = self(log_odds[:1] * self._is_proposition).answers
        return np.where(self._is_proposition & ~self._is_free, np.where(settled, SETTLED, -SETTLED), log_odds)

    def __call__(self, log_odds: np.ndarray) -> Decoded:
        """`log_odds` is [cases, predicates], in the rule base's order."""
        answers = log_odds > 0
        log_probability = log_of_likelier(log_odds[:, self._is_free].astype(float)).sum(1)
        for part, names, columns in self._parts:
            for start in range(0, len(log_odds), part.rows_at_once):
                rows = slice(start, start + part.rows_at_once)
                best, log_share = _decode(part, names, log_odds[rows, columns])
                answers[rows, columns] = best
                log_probability[rows] += log_share
        return Decoded(answers, log_probability.clip(max=0))


def _decode(part: Part, names: list[str], log_odds: np.ndarray) -> Decoded:
    slots, evidence = part.evidence(names, np.where(log_odds == 0, -TIE_BREAK, log_odds))
    best, inference, _ = part.solve(slots, evidence)
    given_up = np.where(best == (evidence > 0), 0, np.abs(evidence))
    log_probability = (log_of_likelier(evidence) - given_up).sum(1)
    if inference:  # With no circuit the rules are taken for certain, which understates any confidence.
        log_probability -= inference.log_probability()
    return Decoded(best[:, : len(names)], log_probability)
