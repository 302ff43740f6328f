"""Chooses a corrector's settings on validation subjects, without trusting a gain that other subjects do not share."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from loco_ray.errors import InputError
from loco_ray.evaluation.metrics import with_truth
from loco_ray.progress import Bar, say
from loco_ray.records import Belief, Facts

Settings = TypeVar("Settings")


def choose(
    name: str,
    candidates: Sequence[Settings],
    correct: Callable[[Settings], Sequence[Belief]],
    beliefs: Sequence[Belief],
    facts: Facts,
) -> Settings:
    """The candidate with the best F1, or the first, unless choosing beats it on subjects that had no say in it.

    Each subject in turn is answered with the candidate that is best on all the others.
    """
    subjects = dict.fromkeys(belief.subject for belief, _ in with_truth(facts, beliefs))
    if not subjects:
        raise InputError("there is nothing to tune on: none of the validation beliefs has a fact.")
    places = {subject: place for place, subject in enumerate(subjects)}
    hits, errors = np.zeros((2, len(candidates), len(subjects)))
    with Bar(f"Tuning {name}", len(candidates), "trials") as bar:
        for number, candidate in enumerate(candidates):
            for belief, truth in with_truth(facts, correct(candidate)):
                hits[number, places[belief.subject]] += truth and belief.believed
                errors[number, places[belief.subject]] += truth != belief.believed
            bar.advance()

    all_hits, all_errors = hits.sum(1), errors.sum(1)
    chosen_by_others = _f1(all_hits[:, None] - hits, all_errors[:, None] - errors).argmax(0), np.arange(len(subjects))
    held_out, scores = _f1(hits[chosen_by_others].sum(), errors[chosen_by_others].sum()), _f1(all_hits, all_errors)
    if held_out > scores[0]:
        return candidates[int(scores.argmax())]
    say(
        f"{name} keeps its given settings, which have an F1 of {scores[0]:.3f} on {len(subjects):,} validation "
        f"subjects. Settings chosen on the other subjects gave {held_out:.3f}."
    )
    return candidates[0]


def _f1(hits: np.ndarray, errors: np.ndarray) -> np.ndarray:
    return 2 * hits / np.maximum(2 * hits + errors, 1)
