"""The `exact` corrector's answers alone, as array work, for when there are many cases and no reasons are wanted."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from loco_ray.correction.exact import TIE_BREAK
from loco_ray.correction.parts import Parts
from loco_ray.logic.cache import CircuitCache
from loco_ray.rules.grounding import ANY_SUBJECT, ground
from loco_ray.rules.rulebase import RuleBase


class Decoded(NamedTuple):
    answers: np.ndarray
    """[cases, predicates]: the most probable ones that obey the hard rules."""
    log_probability: np.ndarray
    """[cases]: of all of a case's answers together, given the rules."""


class Decoder:
    def __init__(self, rule_base: RuleBase, circuits: CircuitCache) -> None:
        self._columns = {name: number for number, name in enumerate(rule_base.predicates)}
        self._parts = Parts(circuits).of([ground(component, ANY_SUBJECT) for component in rule_base.components])

    def __call__(self, log_odds: np.ndarray) -> Decoded:
        """`log_odds` is [cases, predicates], in the rule base's order."""
        log_odds = np.where(log_odds == 0, -TIE_BREAK, log_odds)
        answers = log_odds > 0
        log_probability = np.zeros(len(log_odds))
        is_free = np.ones(len(self._columns), bool)
        for part in self._parts:
            slots = [number for number, slot in enumerate(part.slots) if slot in self._columns]
            columns = [self._columns[part.slots[number]] for number in slots]
            evidence = np.tile(part.priors, (len(log_odds), 1))
            evidence[:, slots] = log_odds[:, columns]
            best = part.best(evidence)
            answers[:, columns] = best[:, slots]
            log_probability += log_expit(np.where(best, evidence, -evidence)).sum(1) - part.log_probability(evidence)
            is_free[columns] = False
        log_probability += log_expit(np.abs(log_odds[:, is_free])).sum(1)
        return Decoded(answers, log_probability.clip(max=0))
