"""Scores a question's options as claims: by the CCT paper's head, or by a language model's answers to statements."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from loco_ray.model.askings import Asking
from loco_ray.model.engines import ModelPool
from loco_ray.records import LABELS


def claim_texts(asking: Asking, has_head: bool) -> list[str]:
    """A head reads one text for a conclusion, or one for each option, with the claim on the last line.

    With no head, a claim is two statements: that it follows, and that it is ruled out. Unknown is neither.
    """
    premises = " ".join(asking.context.splitlines())
    claims = [asking.text] if asking.is_claim else [f"{asking.text} {option}" for option in asking.options]
    claims = [" ".join(claim.split()) for claim in claims]
    if has_head:
        return [f"{premises}\n{claim}" for claim in claims]
    return [
        f"{premises} Claim: {claim} The claim {verdict}.".lstrip()
        for claim in claims
        for verdict in ("follows", "is ruled out")
    ]


@dataclass
class AsClaims:
    """Askings in; the probability of each option out, as a language model gives it when the options are listed."""

    model: ModelPool
    has_head: bool

    def map(self, items: Sequence[Any], title: str = "", unit: str = "", per_request: int = 0) -> list[Any]:
        texts = [claim_texts(asking, self.has_head) for asking in items]
        distinct = sorted({text for own in texts for text in own})
        outputs = dict(zip(distinct, self.model.map(distinct, title, "texts", per_request), strict=True))
        return [self._shares(asking, [outputs[text] for text in own]) for asking, own in zip(items, texts, strict=True)]

    def _shares(self, asking: Asking, verdicts: list[Any]) -> list[float]:
        if not self.has_head:
            statements = zip(verdicts[::2], verdicts[1::2], strict=True)
            verdicts = [
                _scaled([yes * (1 - no), no * (1 - yes), (1 - yes) * (1 - no)]) for (yes, _), (no, _) in statements
            ]
        if asking.is_claim:
            return [verdicts[0][LABELS.index(option)] for option in asking.options]
        return _scaled([true for true, *_ in verdicts])


def _scaled(weights: list[float]) -> list[float]:
    return [weight / (sum(weights) or 1) for weight in weights]
