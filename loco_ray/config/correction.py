"""The config's section on correcting answers."""

from typing import Annotated, Any, Literal

from pydantic import (
    Field,
    NonNegativeInt,
)
from pydantic import field_validator as validates

from loco_ray.config.base import Section, Share


class FlipConfig(Section):
    """Unset values are the poster's for the chosen score."""

    score: Literal["max", "average", "weighted"] = Field("weighted", description="How the evidence is pooled.")
    min_score: Share | None = Field(None, description="Only an answer that scores lower is flipped.")
    max_flips: NonNegativeInt | None = Field(None, description="The most flips in a batch.")
    nli_weight: Share | None = Field(None, description="The evidence's weight against the model's confidence.")


class MaxSatConfig(Section):
    beta: Share = Field(0.753, description="The answers' weight against the NLI model's relations.")
    threshold: Share = Field(0.855, description="Less probable relations are ignored.")


class CorrectionConfig(Section):
    methods: list[str] = Field(["exact"], description="Any of `exact`, `flip` and `maxsat`; `null` for none.")
    abstain_below: Share = Field(0.0, description="For `exact`: give no answer whose posterior is lower.")
    negation_weight: Share | None = Field(None, description="For `exact`: a negation's weight. Unset: from the data.")
    nli_model: str = Field("cross-encoder/nli-deberta-v3-xsmall", description="The NLI model of `flip` and `maxsat`.")
    batch: Annotated[int, Field(ge=2)] = Field(100, description="The most answers compared with each other.")
    across_subjects: bool = Field(False, description="Compare answers about different subjects too.")
    tune: bool = Field(False, description="Choose the correctors' settings on the validation split.")
    flip: FlipConfig = Field(FlipConfig(), description="The greedy corrector. Unset values depend on `score`.")
    maxsat: MaxSatConfig = Field(MaxSatConfig(), description="The corrector that solves for the best compromise.")

    @validates("methods", mode="before")
    @classmethod
    def _none_one_or_several(cls, value: Any) -> Any:
        return [] if value is None else [value] if isinstance(value, str) else value
