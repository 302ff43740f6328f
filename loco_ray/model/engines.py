"""Models behind one small interface, so that a server can batch requests to any of them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from loco_ray.config import ModelConfig
from loco_ray.model.adapters import Reading
from loco_ray.progress import warn

if TYPE_CHECKING:
    from loco_ray.model.encoding import Question

_LOW_LABEL_MASS = 0.1


def warn_of_low_label_mass(who: str, mass: float) -> None:
    if mass < _LOW_LABEL_MASS:
        warn(
            f"{who} puts only {mass:.2%} of its probability on the two labels. Its answers here are its preference "
            "between them; left to itself, it would write something else."
        )


class Engine(Protocol):
    def encode(self, items: Sequence[Any]) -> list[Any]:
        """Cheap, and raises InputError for a bad item, so that a bad request never joins a batch."""

    def compute(self, encoded: Sequence[Any]) -> list[Any]:
        """One result for each."""


class StatementEngine:
    """A statement in; its probability and the labels' mass out."""

    def __init__(self, reading: Reading) -> None:
        from loco_ray.model.loading import load_scorer

        self._scorer, self._prompt = load_scorer(reading.model, reading.local_adapter), reading.prompt

    def encode(self, items: Sequence[str]) -> list["Question"]:
        return self._scorer.encoder.encode(items, [self._prompt] * len(items))

    def compute(self, encoded: Sequence["Question"]) -> list[tuple[float, float]]:
        return list(zip(*self._scorer.score_questions(encoded), strict=True))


class ClassifierEngine:
    """A problem's text in; the probability of each label out."""

    def __init__(self, reading: Reading) -> None:
        from loco_ray.model.classifier import load_classifier

        self._classifier = load_classifier(reading.model, reading.local_adapter)

    def encode(self, items: Sequence[str]) -> list[Any]:
        return self._classifier.encode(items)

    def compute(self, encoded: Sequence[Any]) -> list[list[float]]:
        return self._classifier.probabilities(encoded)


class NliEngine:
    """A premise and a hypothesis in; the probabilities of entailment and contradiction out."""

    def __init__(self, model: ModelConfig) -> None:
        from loco_ray.model.nli import NliModel

        self._model = NliModel(model)

    def encode(self, items: Sequence[tuple[str, str]]) -> list[Any]:
        return self._model.encode(items)

    def compute(self, encoded: Sequence[Any]) -> list[list[float]]:
        return self._model.judge(encoded).tolist()
