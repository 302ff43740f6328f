"""The corrector that gives the most probable answers that obey the hard rules."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from loco_ray.data.tables import ABSTAINED, Beliefs
from loco_ray.inference.corrector import Corrector, Resources, choose
from loco_ray.inference.negation_weight import weight_for
from loco_ray.inference.reasons import NEGATION_OUTWEIGHS, too_doubtful
from loco_ray.inference.solution import Solution
from loco_ray.inference.solver import Solver
from loco_ray.progress import warn
from loco_ray.records import Belief, Facts

_NEGATION_WEIGHTS = (1.0, 0.75, 0.5, 0.25, 0.0)


class ExactCorrector(Corrector):
    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        assert resources.rule_base
        self._solver = Solver(resources.rule_base, resources.circuits)
        self._last_weight = self.config.negation_weight

    @property
    def settings(self) -> dict[str, Any]:
        return {"abstain_below": self.config.abstain_below, "negation_weight": self._last_weight}

    def tune(self, beliefs: Sequence[Belief], facts: Facts) -> None:
        table = Beliefs.of(beliefs)
        if np.isnan(table.p_negated).all():
            return

        def correct(weight: float) -> Beliefs:
            return with_answers(table, self._solver.solve(table, weight, explains=False))

        weights = list(dict.fromkeys([weight_for(table, self.config.negation_weight), *_NEGATION_WEIGHTS]))
        self._last_weight = choose("exact", weights, correct, table, facts)
        if self._last_weight != weights[0]:  # Or the table that is corrected, which may be larger, has the say.
            self.config = self.config.model_copy(update={"negation_weight": self._last_weight})

    def __call__(self, beliefs: Sequence[Belief]) -> Beliefs:
        table = Beliefs.of(beliefs)
        self._last_weight = weight_for(table, self.config.negation_weight)
        return with_answers(table, self._solver.solve(table, self._last_weight), self.config.abstain_below)


def with_answers(beliefs: Beliefs, solution: Solution, abstain_below: float = 0) -> Beliefs:
    """The beliefs with the solution's answers, and its posteriors and reasons if it has them."""
    answers = solution.answers.astype(np.int8)
    if not solution.explains:
        return replace(beliefs, answer=answers)
    outweighed = np.flatnonzero((solution.answers != solution.own) & (solution.reasons.codes == 0))
    solution.give_reasons(outweighed, [NEGATION_OUTWEIGHS] * len(outweighed))
    confidences = np.where(solution.answers, solution.posteriors, 1 - solution.posteriors)
    doubtful = np.flatnonzero((confidences < abstain_below) & ~beliefs.known)
    solution.give_reasons(doubtful, list(map(too_doubtful, solution.answers[doubtful].tolist(), confidences[doubtful])))
    answers[doubtful] = ABSTAINED
    if abstain_below and (kept := np.isnan(confidences).sum()):
        warn(f"{kept:,} answers were found by a search, and have no posterior to abstain by.")
    return replace(beliefs, answer=answers, posterior=solution.posteriors, reason=solution.reasons)
