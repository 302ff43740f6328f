"""The method of Agarwal, Tew and Tzen: flip the answer that its neighbours support least, and repeat."""

import random
from collections.abc import Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from loco_ray.config.correction import CorrectionConfig, FlipConfig
from loco_ray.inference.by_nli import NliCorrector, between
from loco_ray.inference.claims import Claim, Judge, relation_matrix
from loco_ray.records import Belief

POSTER_SETTINGS = {
    "max": {"min_score": 0.573, "max_flips": 9, "nli_weight": 0.422},
    "average": {"min_score": 0.543, "max_flips": 6, "nli_weight": 0.519},
    "weighted": {"min_score": 0.367, "max_flips": 7, "nli_weight": 0.832},
}


def scores(
    confidence: np.ndarray, relations: np.ndarray, kind: str, nli_weight: float, bears_on: np.ndarray | bool = True
) -> np.ndarray:
    """Each statement's score, from the model's confidence in it and its relations [premise, hypothesis, 2].

    Only the premises that `bears_on` [premise, hypothesis] marks are pooled.
    """
    counted = bears_on & ~np.eye(len(confidence), dtype=bool)
    evidence = (confidence[:, None] * counted)[..., None] * relations
    if kind == "max":
        pooled = evidence.max(0)
    else:
        total = confidence @ counted if kind == "weighted" else counted.sum(0)
        # Where the premises weigh nothing there is no evidence either way.
        pooled = evidence.sum(0) / np.where(total > 0, total, np.inf)[:, None]
    support = 0.5 * pooled[:, 0] + 0.5 * (1 - pooled[:, 1])
    return nli_weight * support + (1 - nli_weight) * confidence


def between_answers(affirmative: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """The relations between the answers, from those between their affirmative sentences."""
    premise, hypothesis = answers[:, None], answers[None, :]
    # That b entails a is also that not-a entails not-b. Nothing else follows from a denial.
    from_denial = affirmative[..., 0].T
    gives_true = np.where(premise, affirmative[..., 0], 0)
    gives_false = np.where(premise, affirmative[..., 1], from_denial)
    return np.stack([np.where(hypothesis, gives_true, gives_false), np.where(hypothesis, gives_false, gives_true)], -1)


def correct_by_flipping(claims: Sequence[Claim], judge: Judge, config: CorrectionConfig) -> list[Belief]:
    settings = _settings(config.flip)
    affirmative = relation_matrix(judge, claims)
    answers = np.array([claim.leaning for claim in claims])
    confidence = 1 / (1 + np.exp(-np.abs([claim.log_odds for claim in claims])))
    known = [index for index, claim in enumerate(claims) if claim.belief.known]
    reasons: dict[int, str] = {}
    # A lone statement has nothing to contradict. A flipped one stays flipped, so that none can swing to and fro.
    while len(claims) > 1 and len(reasons) < min(settings["max_flips"], len(claims)):
        relations = between_answers(affirmative, answers)
        # A "no" says something only about the sentences that entail it. Averaged in, the many others drown the rest.
        bears_on = answers[:, None] | (affirmative[..., 0].T > 0.5)
        current = scores(confidence, relations, config.flip.score, settings["nli_weight"], bears_on)
        current[[*known, *reasons]] = np.inf
        worst = int(current.argmin())
        if current[worst] >= settings["min_score"]:
            break
        against = confidence * relations[:, worst, 1] * bears_on[:, worst]
        rival = int(against.argmax())
        said = "yes" if answers[rival] else "no"
        at_odds = f" Most at odds with {said} to: {claims[rival].sentence}" if against[rival] > 0 else ""
        reasons[worst] = f"Its score, {current[worst]:.3f}, was under {settings['min_score']:g}.{at_odds}"
        answers[worst], confidence[worst] = not answers[worst], 1 - confidence[worst]
    return [claim.answered(bool(answers[index]), reasons.get(index, "")) for index, claim in enumerate(claims)]


def _settings(config: FlipConfig) -> dict[str, float]:
    return POSTER_SETTINGS[config.score] | config.model_dump(exclude={"score"}, exclude_none=True)


class FlipCorrector(NliCorrector):
    section = "flip"
    idle_settings = MappingProxyType({"max_flips": 0})
    correct_batch = staticmethod(correct_by_flipping)

    @staticmethod
    def draw_settings(rng: random.Random) -> dict[str, Any]:
        return {"min_score": between(rng, 0.2, 0.7), "max_flips": rng.randint(1, 20), "nli_weight": between(rng, 0, 1)}
