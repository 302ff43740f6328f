"""ConCoRD (Mitchell et al., 2022): MaxSAT over the model's answers and the NLI relations between them."""

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from loco_ray.config.sections import CorrectionConfig
from loco_ray.correction.by_nli import NliCorrector, between
from loco_ray.correction.relations import Claim, Judge, relation_matrix
from loco_ray.logic.pairwise import best_values
from loco_ray.records import Belief, Limits

_ENTAILS = 0


def correct_by_maxsat(claims: Sequence[Claim], judge: Judge, config: CorrectionConfig, limits: Limits) -> list[Belief]:
    """Variable i says that the model's answer i stands."""
    beta, threshold = config.maxsat.beta, config.maxsat.threshold
    sentences = [claim.sentences[claim.leaning] for claim in claims]
    relations = relation_matrix(judge, sentences)
    weights = np.where(relations > threshold, (1 - beta) * -np.log(np.maximum(1 - relations, 1e-12)), 0)
    gains = np.array([beta * abs(claim.belief.log_odds) for claim in claims])
    values = best_values(gains, weights[..., _ENTAILS], weights[..., 1], limits)
    # An answer that nothing weighs on is left alone, whatever the solver set it to.
    stands = np.array([values[i] or not (weights[i].any() or weights[:, i].any()) for i in range(len(claims))])

    def reason(index: int) -> str:
        clashes = (weights[index, :, 1] + weights[:, index, 1]) * stands
        lost_consequences = weights[index, :, _ENTAILS] * ~stands
        if not (clashes.any() or lost_consequences.any()):
            return "Both answers weigh the same."
        if clashes.max() >= lost_consequences.max():
            return f"The model's answer contradicts: {sentences[clashes.argmax()]}"
        return f"The model's answer entails one that was rejected: {sentences[lost_consequences.argmax()]}"

    return [
        claim.answered(claim.leaning == bool(stands[i]), "" if stands[i] else reason(i))
        for i, claim in enumerate(claims)
    ]


class ConcordCorrector(NliCorrector):
    section = "maxsat"

    def correct_batch(self, claims: Sequence[Claim], judge: Judge, config: CorrectionConfig) -> list[Belief]:
        return correct_by_maxsat(claims, judge, config, self.resources.circuits.limits)

    @staticmethod
    def draw_settings(rng: random.Random) -> dict[str, Any]:
        return {"beta": between(rng, 0.05, 1), "threshold": between(rng, 0.5, 1)}
