"""Chooses a corrector's settings on validation subjects, without trusting a gain that other subjects do not share."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from loco_ray.errors import InputError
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
    if not (subjects := len(tally(beliefs, facts))):
        raise InputError("there is nothing to tune on: none of the validation beliefs has a fact.")
    tallies = np.zeros((len(candidates), subjects, 2))
    with Bar(f"Tuning {name}", len(candidates), "trials") as bar:
        for number, candidate in enumerate(candidates):
            tallies[number] = tally(correct(candidate), facts)
            bar.advance()

    totals = tallies.sum(1)
    chosen_by_others = f1(totals[:, None] - tallies).argmax(0)
    held_out, scores = f1(tallies[chosen_by_others, np.arange(subjects)].sum(0)), f1(totals)
    if held_out > scores[0]:
        return candidates[int(scores.argmax())]
    say(
        f"{name} keeps its given settings, which have an F1 of {scores[0]:.3f} on {subjects:,} validation "
        f"subjects. Settings chosen on the other subjects gave {held_out:.3f}."
    )
    return candidates[0]


def tally(beliefs: Sequence[Belief], facts: Facts) -> np.ndarray:
    """[subjects, 2]: the right yeses and the wrong answers of each subject that has facts, in order of name."""
    counts: dict[str, list[int]] = {}
    for belief in beliefs:
        if (truth := facts.get(belief.subject, {}).get(belief.key)) is not None:
            own = counts.setdefault(belief.subject, [0, 0])
            own[0] += truth and belief.believed
            own[1] += truth != belief.believed
    return np.array([counts[subject] for subject in sorted(counts)]).reshape(-1, 2)


def f1(tallies: np.ndarray) -> np.ndarray:
    hits, errors = tallies[..., 0], tallies[..., 1]
    return 2 * hits / np.maximum(2 * hits + errors, 1)
