"""Runs the correctors that need an NLI model in place of rules, and tunes them."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from loco_ray.config.sections import CorrectionConfig
from loco_ray.correction.concord import correct_by_maxsat
from loco_ray.correction.flip import correct_by_flipping
from loco_ray.correction.relations import Claim, Judge, claim_batches
from loco_ray.errors import InputError
from loco_ray.evaluation.metrics import f1_score
from loco_ray.progress import Bar
from loco_ray.records import Belief, Facts
from loco_ray.rules.rulebase import RuleBase

_TRIALS = 60


class _Method(NamedTuple):
    correct: Callable[[Sequence[Claim], Judge, CorrectionConfig], list[Belief]]
    draw_settings: Callable[[random.Random], dict[str, Any]]


def _between(rng: random.Random, low: float, high: float) -> float:
    return round(rng.uniform(low, high), 3)


NLI_METHODS = {
    "flip": _Method(
        correct_by_flipping,
        lambda rng: {
            "min_score": _between(rng, 0.2, 0.7),
            "max_flips": rng.randint(1, 20),
            "nli_weight": _between(rng, 0, 1),
        },
    ),
    "maxsat": _Method(
        correct_by_maxsat, lambda rng: {"beta": _between(rng, 0.05, 1), "threshold": _between(rng, 0.5, 1)}
    ),
}


def correct_by_nli(
    method: str, beliefs: Sequence[Belief], rule_base: RuleBase | None, judge: Judge, config: CorrectionConfig
) -> list[Belief]:
    batches = list(claim_batches(beliefs, rule_base, config))
    corrected: dict[tuple[str, str], Belief] = {}
    with Bar(f"Correcting ({method})", len(beliefs), "answers") as bar:
        for claims in batches:
            corrected |= {(b.subject, b.predicate): b for b in NLI_METHODS[method].correct(claims, judge, config)}
            bar.advance(len(claims))
    return [corrected[belief.subject, belief.predicate] for belief in beliefs]


def tune(
    method: str,
    beliefs: Sequence[Belief],
    facts: Facts,
    rule_base: RuleBase | None,
    judge: Judge,
    config: CorrectionConfig,
) -> CorrectionConfig:
    """Seeded random search for F1 on validation beliefs. The given settings compete too, and win ties."""
    if not any(belief.predicate in facts.get(belief.subject, {}) for belief in beliefs):
        raise InputError("there is nothing to tune on: none of the validation beliefs has a fact.")
    batches, rng, section = list(claim_batches(beliefs, rule_base, config)), random.Random(0), getattr(config, method)
    draws = (section.model_copy(update=NLI_METHODS[method].draw_settings(rng)) for _ in range(_TRIALS))
    candidates = [config, *(config.model_copy(update={method: drawn}) for drawn in draws)]

    def f1(candidate: CorrectionConfig) -> float:
        answers = [belief for claims in batches for belief in NLI_METHODS[method].correct(claims, judge, candidate)]
        labelled = ((facts.get(belief.subject, {}).get(belief.predicate), belief.believed) for belief in answers)
        bar.advance()
        return f1_score(Counter((truth, answer) for truth, answer in labelled if truth is not None)) or 0.0

    with Bar(f"Tuning {method}", len(candidates), "trials") as bar:
        return max(candidates, key=f1)
