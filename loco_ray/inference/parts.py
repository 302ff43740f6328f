"""Each component of a rule base as one formula, compiled, or left to MaxSAT where it does not compile."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from loco_ray.inference.reasons import Explainer
from loco_ray.logic.cache import CircuitCache
from loco_ray.logic.formula import Formula, Op, conjoin, shape_of
from loco_ray.logic.inference import Diagram, Inference
from loco_ray.progress import warn
from loco_ray.records import Limits
from loco_ray.rules.grounding import GroundRules

if TYPE_CHECKING:
    from loco_ray.logic.maxsat import MaxSat


class Indicator(NamedTuple):
    """True exactly when a soft rule holds. Its log-odds are the rule's weight."""

    number: int
    weight: float


class Solved(NamedTuple):
    answers: np.ndarray
    """[rows, columns]: they let the rules hold."""
    inference: Inference | None
    """The source of probabilities. MaxSAT gives none."""
    is_optimal: bool = True


class Part:
    def __init__(self, ground_rules: GroundRules, limits: Limits) -> None:
        self._limits = limits
        self.rules: list[tuple[str, Formula]] = []
        for number, rule in enumerate(ground_rules.rules):
            formula = rule.formula
            if rule.weight is not None:
                formula = Op("<->", (Indicator(number, rule.weight), formula))
            self.rules.append((rule.name, formula))
        self.formula = conjoin(formula for _, formula in self.rules)
        self.shape, self.slots = shape_of(self.formula)
        self.numbers = {slot: number for number, slot in enumerate(self.slots)}
        self.indicators = [slot for slot in self.slots if isinstance(slot, Indicator)]
        self.diagram: Diagram | None = None

    @property
    def rows_at_once(self) -> int:
        return self.diagram.rows_at_once if self.diagram else 1

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.rules, self._limits)

    def slots_of(self, atoms: Sequence[object]) -> np.ndarray:
        """The slots of these atoms, and then those of the `indicators`."""
        return np.array([self.numbers[slot] for slot in (*atoms, *self.indicators)])

    def inference(self, columns: np.ndarray, log_odds: np.ndarray) -> Inference:
        assert self.diagram
        return Inference(self.diagram, columns, log_odds)

    def solve(self, columns: np.ndarray, log_odds: np.ndarray) -> Solved:
        """The most probable values of these slots, for up to `rows_at_once` rows. All other slots are free."""
        if self.diagram:
            inference = self.inference(columns, log_odds)
            return Solved(inference.most_probable(), inference)
        (row,) = log_odds
        answers, is_optimal = self._maxsat.best(columns, row)
        if not is_optimal:
            warn(
                f"MaxSAT reached the time limit of {self._limits.seconds:g} s on {self}. Its answers obey the hard "
                "rules, and may not be the most probable ones. Raise compiler.seconds to search for longer."
            )
        return Solved(answers[None], None, is_optimal)

    def __str__(self) -> str:
        return f"the {len(self.rules)} rules connected to {self.rules[0][0]!r}"

    @cached_property
    def _maxsat(self) -> "MaxSat":
        from loco_ray.logic.maxsat import MaxSat  # SciPy's optimisers are slow to import.

        return MaxSat(self.formula, self.slots, self._limits)


class Parts:
    """Makes and compiles each part once, when it is first needed."""

    def __init__(self, circuits: CircuitCache) -> None:
        self._circuits = circuits
        self._made: WeakKeyDictionary[GroundRules, Part] = WeakKeyDictionary()

    def of(self, components: Sequence[GroundRules]) -> list[Part]:
        if new := {rules: Part(rules, self._circuits.limits) for rules in components if rules not in self._made}:
            self._compile(list(new.values()))
            self._made |= new
        return [self._made[rules] for rules in components]

    def _compile(self, parts: list[Part]) -> None:
        compiled = self._circuits.fetch(part.shape for part in parts)
        diagrams = {shape: Diagram(circuit) for shape, circuit in compiled.circuits.items()}
        for part in parts:
            part.diagram = diagrams.get(part.shape)
            if failure := compiled.failures.get(part.shape):
                warn(
                    f"{part} did not compile: {failure.cause}. "
                    "MaxSAT corrects their answers instead, with no posteriors and no abstention."
                )
