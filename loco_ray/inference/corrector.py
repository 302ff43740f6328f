"""What a corrector is given, what it must do, and how its settings are chosen on validation subjects."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np

from loco_ray.config.correction import CorrectionConfig
from loco_ray.errors import InputError
from loco_ray.inference.claims import Judge
from loco_ray.logic.cache import CircuitCache
from loco_ray.progress import Bar, say
from loco_ray.records import Belief, Facts
from loco_ray.rules.rulebase import RuleBase


class Resources(NamedTuple):
    """What a corrector is given. None of it costs anything until it is used."""

    rule_base: RuleBase | None
    circuits: CircuitCache
    config: CorrectionConfig = CorrectionConfig()
    judge: Callable[[], Judge] | None = None


class Corrector(ABC):
    uses_nli: ClassVar[bool] = False
    """One that does not needs the rule base."""

    validation: dict[str, Any] | None = None
    """How it did on validation data, where it was vetted there."""

    def __init__(self, resources: Resources) -> None:
        self.resources, self.config = resources, resources.config

    @abstractmethod
    def __call__(self, beliefs: Sequence[Belief]) -> Sequence[Belief]:
        """The same beliefs in the same order, each with its answer."""

    def vet(self, beliefs: Sequence[Belief], facts: Facts) -> None:  # noqa: B027 (rules need no vetting)
        """Turns the correction off if it makes these validation answers worse."""

    def tune(self, beliefs: Sequence[Belief], facts: Facts) -> None:  # noqa: B027 (most have nothing to choose)
        """Choose settings on validation data."""

    @property
    def settings(self) -> dict[str, Any]:
        """The settings that a run's results name."""
        return {}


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
