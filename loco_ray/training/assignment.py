"""All that a training worker is told. It imports no torch, since the driver writes it."""

from dataclasses import dataclass

from loco_ray.config.sections import Config
from loco_ray.io.storage import Location
from loco_ray.model.adapters import ScorerSpec
from loco_ray.records import Circuit


@dataclass(frozen=True)
class Assignment:
    config: Config
    spec: ScorerSpec
    """How the tuned weights are to be asked."""
    packs: dict[str, list[Location]]
    circuits: dict[str, Circuit]
    anchor_text: str
    topics: dict[str, str]
    """For a head: the words from which each predicate's vector starts."""
