"""Each component of a rule base as one formula, compiled, or left to MaxSAT where it does not compile."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from loco_ray.correction.reasons import Explainer
from loco_ray.logic.cache import CircuitCache
from loco_ray.logic.formula import Formula, Op, conjoin, shape_of
from loco_ray.logic.maxsat import best_assignment
from loco_ray.progress import warn
from loco_ray.rules.grounding import GroundRules

if TYPE_CHECKING:
    from loco_ray.logic.evaluator import Evaluator

_ROWS_AT_ONCE = 256


class Indicator(NamedTuple):
    """True exactly when a soft rule holds. Its log-odds are the rule's weight."""

    number: int
    weight: float


class Part:
    """Its methods take log-odds [rows, slots]."""

    def __init__(self, ground_rules: GroundRules) -> None:
        self.rules: list[tuple[str, Formula]] = []
        for number, rule in enumerate(ground_rules.rules):
            formula = rule.formula
            if rule.weight is not None:
                formula = Op("<->", (Indicator(number, rule.weight), formula))
            self.rules.append((rule.name, formula))
        self.formula = conjoin(formula for _, formula in self.rules)
        self.shape, self.slots = shape_of(self.formula)
        self.priors = [slot.weight if isinstance(slot, Indicator) else 0.0 for slot in self.slots]
        """The log-odds of each slot where nothing is believed of it."""
        self.evaluator: Evaluator | None = None

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.rules)

    def best(self, log_odds: np.ndarray) -> np.ndarray:
        """[rows, slots]: the most probable assignment."""
        if self.evaluator:
            return self._evaluate("most_probable", log_odds)
        rows = []
        for row in log_odds.tolist():
            values = best_assignment(dict(zip(self.slots, row, strict=True)), [self.formula])
            rows.append([values[slot] for slot in self.slots])
        return np.array(rows)

    def marginals(self, log_odds: np.ndarray) -> np.ndarray | None:
        """[rows, slots]. MaxSAT gives none."""
        return self._evaluate("marginals", log_odds) if self.evaluator else None

    def log_probability(self, log_odds: np.ndarray) -> np.ndarray:
        """[rows]: that the rules hold. With no circuit it is taken for certain, which understates any confidence."""
        return self._evaluate("log_probability", log_odds) if self.evaluator else np.zeros(len(log_odds))

    def _evaluate(self, method: str, log_odds: np.ndarray) -> np.ndarray:
        import torch

        chunks = torch.from_numpy(log_odds).double().split(_ROWS_AT_ONCE)
        return torch.cat([getattr(self.evaluator, method)(chunk) for chunk in chunks]).numpy()


class Parts:
    """Makes and compiles each part once, when it is first needed."""

    def __init__(self, circuits: CircuitCache) -> None:
        self._circuits = circuits
        self._made: dict[GroundRules, Part] = {}

    def of(self, components: Sequence[GroundRules]) -> list[Part]:
        if new := {rules: Part(rules) for rules in components if rules not in self._made}:
            self._compile(list(new.values()))
            self._made |= new
        return [self._made[rules] for rules in components]

    def _compile(self, parts: list[Part]) -> None:
        from loco_ray.logic.evaluator import Evaluator

        compiled = self._circuits.fetch(part.shape for part in parts)
        for part in parts:
            if failure := compiled.failures.get(part.shape):
                warn(
                    f"the {len(part.rules)} rules connected to {part.rules[0][0]!r} did not compile: "
                    f"{failure.cause}. MaxSAT corrects their answers instead, with no posteriors and no abstention."
                )
            else:
                part.evaluator = Evaluator(compiled.circuits[part.shape])
