"""Scores a problem's options as claims: by the CCT paper's head, or by a language model's answers to statements."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from loco_ray.data.questions.problem_rows import problem_wording
from loco_ray.io.storage import location
from loco_ray.model.adapters import HEAD, ScorerSpec
from loco_ray.model.askings import Asking
from loco_ray.model.engines import ModelPool
from loco_ray.records import LABELS


class Claims(NamedTuple):
    """How a model that is tuned on problems reads them."""

    has_head: bool

    def texts(self, asking: Asking) -> list[str]:
        """What the model reads. A head reads one text for each claim, with the claim on the last line.

        With no head, a claim is two statements: that it follows, and that it is ruled out. Unknown is neither.
        """
        premises = " ".join(asking.context.splitlines())
        claims = [asking.text] if asking.is_claim else [f"{asking.text} {option}" for option in asking.options]
        claims = [" ".join(claim.split()) for claim in claims]
        if self.has_head:
            return [f"{premises}\n{claim}" for claim in claims]
        return [
            f"{premises} Claim: {claim} The claim {verdict}.".lstrip()
            for claim in claims
            for verdict in ("follows", "is ruled out")
        ]

    def ask(self, model: ModelPool, askings: Sequence[Asking], title: str = "") -> list[list[float]]:
        """For each asking, the probability of each of its options."""
        problems = list(map(_as_problem, askings))
        texts = [self.texts(problem) for problem, _ in problems]
        distinct = sorted({text for own in texts for text in own})
        outputs = dict(zip(distinct, model.map(distinct, title, "texts"), strict=True))
        found = []
        for asking, (problem, names), own in zip(askings, problems, texts, strict=True):
            weights = dict(zip(names, self._weights(problem, [outputs[text] for text in own]), strict=True))
            found.append(_scaled([weights.get(option, 0) for option in asking.options]))
        return found

    def _weights(self, problem: Asking, verdicts: list[Any]) -> list[float]:
        if not self.has_head:
            statements = zip(verdicts[::2], verdicts[1::2], strict=True)
            verdicts = [
                _scaled([yes * (1 - no), no * (1 - yes), (1 - yes) * (1 - no)]) for (yes, _), (no, _) in statements
            ]
        return verdicts[0] if problem.is_claim else [true for true, *_ in verdicts]


def has_classifier(spec: ScorerSpec) -> bool:
    """Whether the weights hold the CCT paper's head."""
    return ((spec.adapter or location(spec.model.name)) / HEAD).exists()


def _as_problem(asking: Asking) -> tuple[Asking, Sequence[str]]:
    """The asking as a file of problems would give it, and its own word for each option: "Uncertain" for unknown."""
    if not asking.context:
        return asking, LABELS
    wording = problem_wording(asking.text, asking.context, asking.options, asking.options)
    return wording.asking, LABELS if asking.is_claim else wording.labels


def _scaled(weights: list[float]) -> list[float]:
    return [weight / (sum(weights) or 1) for weight in weights]
