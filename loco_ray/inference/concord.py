"""ConCoRD (Mitchell et al., 2022): MaxSAT over the model's answers and the NLI relations between their sentences."""

import random
from collections.abc import Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from loco_ray.config.correction import CorrectionConfig, MaxSatConfig
from loco_ray.inference.by_nli import NliCorrector, between
from loco_ray.inference.claims import Claim, Judge, relation_matrix
from loco_ray.logic.maxsat import best_values
from loco_ray.records import Belief, Limits


def correct_by_maxsat(claims: Sequence[Claim], judge: Judge, config: CorrectionConfig, limits: Limits) -> list[Belief]:
    """Variable i says that sentence i is true."""
    implies, excludes = _clause_weights(relation_matrix(judge, claims), config.maxsat)
    # ConCoRD's entailment correction. Without it, "false" keeps every entailment for nothing.
    support = (implies.sum(0) + implies.sum(1)) / 2
    gains = config.maxsat.beta * np.array([claim.log_odds for claim in claims]) + support
    given = np.array([claim.leaning for claim in claims])
    known = np.array([claim.belief.known for claim in claims])

    def worth_of_true(true: np.ndarray, false: np.ndarray) -> np.ndarray:
        """What each sentence gains by being true, given that these others are true and these false."""
        return gains + (implies.T - excludes) @ true - implies @ false

    # A known answer is no variable: its clauses become gains and losses of the others.
    values, free = given.copy(), np.ix_(~known, ~known)
    free_gains = worth_of_true(known & given, known & ~given)[~known]
    values[~known] = best_values(free_gains, implies[free], np.triu(excludes[free]), limits)
    # Where both values are worth the same, the model's answer stands, whatever the solver chose.
    for index in np.flatnonzero(values != given):
        if abs(worth_of_true(values, ~values)[index]) < 1e-9:
            values[index] = given[index]

    def reason(index: int) -> str:
        if not values[index]:
            pulls = {"contradicts": excludes[index] * values, "entails one that was rejected": implies[index] * ~values}
        elif (premises := implies[:, index] * values).any():
            pulls = {"is entailed by": premises}
        else:
            pulls = {"is part of an entailment with": implies[index] + implies[:, index]}
        relation, weights = max(pulls.items(), key=lambda pull: pull[1].max())
        return f"The sentence {relation}: {claims[weights.argmax()].sentence}"

    return [
        claim.answered(bool(values[index]), "" if values[index] == given[index] else reason(index))
        for index, claim in enumerate(claims)
    ]


def _clause_weights(relations: np.ndarray, config: MaxSatConfig) -> tuple[np.ndarray, np.ndarray]:
    """The weights of "i implies j", and of "not both i and j". A pair has only the stronger of the two."""
    entails, contradicts = relations[..., 0], relations[..., 1]
    likely = np.where(contradicts > 0.5, contradicts, np.inf)
    contradicts = np.nan_to_num(np.minimum(likely, likely.T), posinf=0)
    is_contradiction = contradicts > np.maximum(entails, entails.T)

    def weights(probability: np.ndarray) -> np.ndarray:
        surprise = -np.log(np.maximum(1 - probability, 1e-12))
        return np.where(probability > config.threshold, (1 - config.beta) * surprise, 0)

    return weights(entails * ~is_contradiction), weights(contradicts * is_contradiction)


class ConcordCorrector(NliCorrector):
    section = "maxsat"
    idle_settings = MappingProxyType({"beta": 1.0})

    def correct_batch(self, claims: Sequence[Claim], judge: Judge, config: CorrectionConfig) -> list[Belief]:
        return correct_by_maxsat(claims, judge, config, self.resources.circuits.limits)

    @staticmethod
    def draw_settings(rng: random.Random) -> dict[str, Any]:
        return {"beta": between(rng, 0.05, 1), "threshold": between(rng, 0.5, 1)}
