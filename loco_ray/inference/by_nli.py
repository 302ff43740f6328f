"""What the correctors that need an NLI model in place of rules have in common: batches, vetting and tuning."""

import random
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, ClassVar

from loco_ray.config.correction import CorrectionConfig
from loco_ray.inference.claims import Claim, Judge, claim_batches
from loco_ray.inference.corrector import Corrector, Resources, choose, f1, tally
from loco_ray.progress import Bar, warn
from loco_ray.records import Belief, Facts

_TRIALS = 60


class NliCorrector(Corrector):
    uses_nli = True
    section: ClassVar[str]
    """Its part of the correction config."""
    idle_settings: ClassVar[Mapping[str, Any]]
    """Those under which it changes no answer."""

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        assert resources.judge
        self._judge = resources.judge()

    @abstractmethod
    def correct_batch(self, claims: Sequence[Claim], judge: Judge, config: CorrectionConfig) -> list[Belief]: ...

    @staticmethod
    @abstractmethod
    def draw_settings(rng: random.Random) -> dict[str, Any]: ...

    @property
    def settings(self) -> dict[str, Any]:
        return getattr(self.config, self.section).model_dump(exclude_none=True)

    def __call__(self, beliefs: Sequence[Belief]) -> list[Belief]:
        corrected = []
        batches = self._batches(beliefs)
        with Bar(f"Correcting ({self.section})", len(beliefs), "answers") as bar:
            for claims in batches:
                corrected += self._corrected([claims], self.config)
                bar.advance(len(claims))
        by_row = {belief.row: belief for belief in corrected}
        return [by_row[belief.row] for belief in beliefs]

    def vet(self, beliefs: Sequence[Belief], facts: Facts) -> None:
        """Turns the correction off if it makes these validation answers worse. Without facts it stays on."""
        self._judge_settings(self._batches(beliefs), facts)
        self._warn_if_withheld()

    def tune(self, beliefs: Sequence[Belief], facts: Facts) -> None:
        """Seeded random search, which must beat both the given settings and no correction."""
        batches, rng = self._batches(beliefs), random.Random(0)
        others = [self._with(self.draw_settings(rng)) for _ in range(_TRIALS)]
        self._judge_settings(batches, facts)
        candidates = [self.config, self._with(self.idle_settings), *others]
        chosen = choose(self.section, candidates, partial(self._corrected, batches), beliefs, facts)
        if chosen != self.config:
            self.config = chosen
            self._judge_settings(batches, facts)
        self._warn_if_withheld()

    def _judge_settings(self, batches: list[list[Claim]], facts: Facts) -> None:
        idle = self._with(self.idle_settings)
        if not (subjects := len(uncorrected := tally(self._corrected(batches, idle), facts))):
            return
        before, after = uncorrected.sum(0), tally(self._corrected(batches, self.config), facts).sum(0)
        # Where no fact is true, every F1 is 0, and only the errors tell.
        is_worse = bool((f1(after), -after[1]) < (f1(before), -before[1]))
        self.validation = {
            "subjects": subjects,
            "f1_uncorrected": float(f1(before)),
            "f1_corrected": float(f1(after)),
            "withheld": is_worse,
        }
        if is_worse:
            self.config = idle

    def _warn_if_withheld(self) -> None:
        if self.validation and self.validation["withheld"]:
            warn(
                "{method} changes no answer, because it did worse than no correction on {subjects:,} validation "
                "subjects: F1 {f1_corrected:.3f} against {f1_uncorrected:.3f}.".format(
                    method=self.section, **self.validation
                )
            )

    def _corrected(self, batches: list[list[Claim]], config: CorrectionConfig) -> list[Belief]:
        if self.idle_settings.items() <= dict(getattr(config, self.section)).items():  # Spares the NLI model.
            return [claim.answered(claim.leaning, "") for claims in batches for claim in claims]
        return [belief for claims in batches for belief in self.correct_batch(claims, self._judge, config)]

    def _with(self, settings: Mapping[str, Any]) -> CorrectionConfig:
        section = getattr(self.config, self.section).model_copy(update=settings)
        return self.config.model_copy(update={self.section: section})

    def _batches(self, beliefs: Sequence[Belief]) -> list[list[Claim]]:
        return list(claim_batches(beliefs, self.resources.rule_base, self.config))


def between(rng: random.Random, low: float, high: float) -> float:
    return round(rng.uniform(low, high), 3)
