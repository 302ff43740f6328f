"""What the correctors that need an NLI model in place of rules have in common: batches, and tuning."""

import random
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from loco_ray.config.correction import CorrectionConfig
from loco_ray.correction.choosing import choose
from loco_ray.correction.corrector import Corrector, Resources
from loco_ray.correction.relations import Claim, Judge, claim_batches
from loco_ray.errors import InputError
from loco_ray.progress import Bar
from loco_ray.records import Belief, Facts

_TRIALS = 60


class NliCorrector(Corrector):
    uses_nli = True
    section: ClassVar[str]
    """Its part of the correction config."""

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        if resources.rule_base and resources.rule_base.relates:
            raise InputError(f"{self.section} compares answers about one subject. With relations, use exact.")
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
        corrected: dict[tuple[str, str], Belief] = {}
        batches = self._batches(beliefs)
        with Bar(f"Correcting ({self.section})", len(beliefs), "answers") as bar:
            for claims in batches:
                for belief in self.correct_batch(claims, self._judge, self.config):
                    corrected[belief.subject, belief.predicate] = belief
                bar.advance(len(claims))
        return [corrected[belief.subject, belief.predicate] for belief in beliefs]

    def tune(self, beliefs: Sequence[Belief], facts: Facts) -> None:
        """Seeded random search, in which the given settings compete."""
        batches = self._batches(beliefs)
        rng = random.Random(0)
        candidates = [self.config]
        for _ in range(_TRIALS):
            drawn = getattr(self.config, self.section).model_copy(update=self.draw_settings(rng))
            candidates.append(self.config.model_copy(update={self.section: drawn}))

        def correct(candidate: CorrectionConfig) -> list[Belief]:
            return [belief for claims in batches for belief in self.correct_batch(claims, self._judge, candidate)]

        self.config = choose(self.section, candidates, correct, beliefs, facts)

    def _batches(self, beliefs: Sequence[Belief]) -> list[list[Claim]]:
        return list(claim_batches(beliefs, self.resources.rule_base, self.config))


def between(rng: random.Random, low: float, high: float) -> float:
    return round(rng.uniform(low, high), 3)
