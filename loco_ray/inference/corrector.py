"""What a corrector is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

from loco_ray.config.correction import CorrectionConfig
from loco_ray.inference.claims import Judge
from loco_ray.logic.cache import CircuitCache
from loco_ray.records import Belief, Facts
from loco_ray.rules.rulebase import RuleBase


class Resources(NamedTuple):
    """None of these costs anything until it is used."""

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
        """Those that a run's results name."""
        return {}
