"""The config's sections on the model and its prompts."""

from typing import Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    model_validator,
)

from loco_ray.config.base import Dtype, Names, Section

Readout = Literal["ask", "head", "nli"]


class HostedConfig(Section):
    url: str = Field(description="An OpenAI-compatible endpoint, up to and including `/v1`.")
    model: str = Field(description="The model's name at that endpoint.")
    key_variable: str = Field("OPENAI_API_KEY", description="The environment variable that holds the key.")
    concurrency: PositiveInt = Field(4, description="Requests in progress at once.")
    retries: NonNegativeInt = Field(5, description="How often a failed request is sent again, a rate limit aside.")


class ModelConfig(Section):
    name: str = Field("HuggingFaceTB/SmolLM2-135M-Instruct", description="A Hugging Face name or a folder.")
    revision: str | None = Field(None, description="A branch, tag or commit. Unset: cached, else the latest.")
    readout: Readout = Field("ask", description="A sentence each, or one pass (encoders: `head`), or an NLI model.")
    pooling: Literal["own", "mean"] = Field("own", description="For a new head. `own`: as the encoder's files say.")
    dtype: Dtype = Field("auto", description="`auto`: bfloat16 if the GPU has it. `int8` trains in float32.")
    attention: Literal["sdpa", "eager"] | None = Field(None, description="Unset: the model's own attention code.")
    probability: Literal["normalised", "raw"] = Field("normalised", description="`raw` ignores the negative label.")
    negations: bool = Field(True, description="False neither asks nor trains negated sentences: half the cost.")
    quantization: Literal["nf4"] | None = Field(None, description="Load 4-bit weights. Needs the `qlora` extra.")
    fast: bool = Field(True, description="False turns off every speed-up, to rule them out as a fault's cause.")
    batch_tokens: PositiveInt | None = Field(None, description="The most tokens in one pass. Unset: by device.")

    @model_validator(mode="after")
    def _rounded_once(self) -> Self:
        if self.dtype == "int8" and self.quantization:
            raise ValueError("choose either int8 or 4-bit weights.")
        return self


class PromptFormat(Section):
    template: str = Field(description="The prompt, with `{statement}` or `{question}` in it.")
    positive: str = Field(description="The label that means true.")
    negative: str = Field(description="The label that means false.")
    chat: bool = Field(False, description="Ask it as a user's turn of a chat.")
    # Left out of stored settings when empty, so that a run from before this key is the same run.
    system: str = Field("", exclude_if=lambda text: not text, description="A system prompt, which implies `chat`.")


class PromptsConfig(Section):
    train: Names = Field(["varied"], min_length=1, description="Formats to draw from. `varied` is a set, with chat.")
    evaluate: str | None = Field(
        None, description="The format to evaluate in. Unset: `true-false`, or the first that `train` names."
    )
    also_evaluate: Names = Field([], description="More formats, reported under `by_prompt` and `prompt_average`.")
    system: str = Field("", description="A system prompt, which the tuned model keeps.")
    custom: dict[str, PromptFormat] = Field({}, description="Your own prompt formats, by name.")
