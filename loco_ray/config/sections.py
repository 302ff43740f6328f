"""The sections of a job's config. docs/config.md describes each key."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from pydantic import field_validator as validates

from loco_ray.io.files import default_cache_dir, lasting_directory, working_directory
from loco_ray.io.storage import STORAGE_VARIABLE, Location, StorePath, location
from loco_ray.records import HEAD_OBJECTIVES, Limits

TOKEN_VARIABLE = "LOCO_RAY_TOKEN"
# These decide how a result is computed, and not what it is. A job that is continued may change them.
MANNER_KEYS = (
    *("model.batch_tokens", "model.prefix_tree", "model.fast"),
    *("train.checkpoint_steps", "train.gradient_checkpointing", "train.packs_per_batch"),
)


def _folder(value: Any) -> Location:
    """Absolute, because Ray's workers do not share the driver's working directory."""
    if not isinstance(value, str | Path | StorePath):
        raise ValueError("expected a path or a URI.")
    path = location(value)
    return working_directory() / path if isinstance(path, Path) else path


Share = Annotated[float, Field(ge=0, le=1)]
Folder = Annotated[Location, PlainValidator(_folder), PlainSerializer(str, when_used="json")]
Names = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class DataConfig(Section):
    rules: str
    facts: str
    test_facts: str | None = None
    train_on: Literal["all", "t1"] = "all"
    train_share: Share = 1.0
    validation_subjects: Share | list[str] = 0.0
    test_subjects: Share | list[str] = 0.2
    negatives: NonNegativeFloat = 0
    implied_test_facts: bool = False
    proof_depth: PositiveInt | None = None


class ProblemsConfig(Section):
    train: Names = []
    test: dict[str, str] = {}
    generate: NonNegativeInt = 0
    test_share: Share = 0.2
    validation_share: Share = 0.0
    train_size: PositiveInt | None = None
    test_size: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    form: Literal["problem", "sentence"] = "problem"
    pairs_per_problem: PositiveInt = 1
    sentences_per_pair: PositiveInt = 1
    pairs_per_pack: PositiveInt = 8
    consistency_weight: NonNegativeFloat = 0.4

    @validates("test", mode="before")
    @classmethod
    def _named_after_the_file(cls, value: Any) -> Any:
        return {Path(value).stem: value} if isinstance(value, str) else value


class SymmetryConfig(Section):
    rules: Names | None = None
    held_out: Names = []
    converses: dict[str, str] = {}


class HostedConfig(Section):
    url: str
    model: str
    key_variable: str = "OPENAI_API_KEY"
    concurrency: PositiveInt = 4
    retries: NonNegativeInt = 5


class ModelConfig(Section):
    name: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    revision: str | None = None
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    attention: Literal["sdpa", "eager"] | None = None
    probability: Literal["normalised", "raw"] = "normalised"
    chat_template: bool = False
    quantization: Literal["nf4"] | None = None
    fast: bool = True
    prefix_tree: bool = True
    batch_tokens: PositiveInt | None = None


class PromptFormat(Section):
    template: str
    positive: str
    negative: str


class PromptsConfig(Section):
    train: Names = Field(default=["true-false"], min_length=1)
    evaluate: str | None = None
    also_evaluate: Names = []
    custom: dict[str, PromptFormat] = {}


class PackingConfig(Section):
    statements: PositiveInt = 16
    ground: Literal["known", "all"] = "known"
    sample_vacuous: bool = False
    factorise: bool = False
    residual_budget: NonNegativeFloat = 0.1
    largest_component: PositiveInt = 256


class CompilerConfig(Section):
    seconds: PositiveFloat = 60
    memory_mb: PositiveInt = 2048
    actors: PositiveInt = 2

    @property
    def limits(self) -> Limits:
        return Limits(self.seconds, self.memory_mb)


class LoraConfig(Section):
    rank: PositiveInt = 16
    alpha: PositiveFloat = 32
    dropout: Annotated[float, Field(ge=0, lt=1)] = 0.0
    targets: Literal["all-linear"] | list[str] = "all-linear"


class AnchorConfig(Section):
    text: str
    weight: PositiveFloat = 1
    tokens: Annotated[int, Field(ge=2)] = 128


class TrainConfig(Section):
    method: Literal["lora", "full"] = "lora"
    lora: LoraConfig = LoraConfig()
    epochs: PositiveInt = 4
    max_steps: PositiveInt | None = None
    learning_rate: PositiveFloat = 1e-3
    warmup: NonNegativeFloat = 20
    schedule: Literal["linear", "cosine", "constant"] = "linear"
    weight_decay: NonNegativeFloat = 0.01
    clip: PositiveFloat | None = 1.0
    packs_per_step: PositiveInt = 2
    packs_per_batch: PositiveInt = 2
    gradient_checkpointing: bool = False
    checkpoint_steps: PositiveInt = 200
    label_weight: NonNegativeFloat = 0.1
    anchor: AnchorConfig | None = None


class EvaluationConfig(Section):
    split: Literal["test", "validation", "train"] = "test"
    subjects: PositiveInt | None = None
    facts_per_subject: PositiveInt | None = None
    adapter: str | None = None
    base: bool = True
    answers: Literal["probability", "greedy", "sampled"] = "probability"
    new_tokens: PositiveInt = 4
    temperature: PositiveFloat = 1
    rules_in_prompt: NonNegativeInt = 0


class PerplexityConfig(Section):
    text: str
    window: Annotated[int, Field(ge=2)] = 512
    stride: PositiveInt | None = None
    max_tokens: Annotated[int, Field(ge=2)] | None = None

    @model_validator(mode="after")
    def _overlapping(self) -> Self:
        if (self.stride or 0) >= self.window:
            raise ValueError("stride must be below window, or tokens would be left out.")
        return self


class GateConfig(Section):
    min_f1: Share | None = None
    min_consistency: Share | None = None
    max_perplexity_rise: NonNegativeFloat | None = None
    at_least: dict[str, Share] = {}
    stage: Literal["base", "tuned", "corrected"] | None = None

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not self.at_least and {self.min_f1, self.min_consistency, self.max_perplexity_rise} == {None}:
            raise ValueError("set min_f1, min_consistency, max_perplexity_rise or at_least.")
        return self


class FlipConfig(Section):
    """Unset values are the poster's for the chosen score."""

    score: Literal["max", "average", "weighted"] = "weighted"
    min_score: Share | None = None
    max_flips: NonNegativeInt | None = None
    nli_weight: Share | None = None


class MaxSatConfig(Section):
    beta: Share = 0.753
    threshold: Share = 0.855


class CorrectionConfig(Section):
    methods: list[str] = ["exact"]
    abstain_below: Share = 0.0
    nli_model: str = "cross-encoder/nli-deberta-v3-xsmall"
    batch: Annotated[int, Field(ge=2)] = 100
    across_subjects: bool = False
    tune: bool = False
    flip: FlipConfig = FlipConfig()
    maxsat: MaxSatConfig = MaxSatConfig()

    @validates("methods", mode="before")
    @classmethod
    def _none_one_or_several(cls, value: Any) -> Any:
        return [] if value is None else [value] if isinstance(value, str) else value


class ResourcesConfig(Section):
    workers: PositiveInt = 1
    replicas: PositiveInt = 1
    cpus: PositiveInt | None = None
    gpu: bool | None = None
    restarts: NonNegativeInt = 3
    wait_seconds: PositiveFloat = 1800
    shared_disk: bool = False


class TrackingConfig(Section):
    uri: str | None = None
    experiment: str = "loco-ray"


class ServeConfig(Section):
    model: str
    adapter: str | None = None
    prompt: str | None = None
    rules: str | None = None
    abstain_below: Share = 0.0
    min_replicas: NonNegativeInt = 1
    max_replicas: PositiveInt = 1
    upscale_seconds: NonNegativeFloat = 10
    cpus: PositiveInt | None = None
    gpu: bool | None = None
    max_body_bytes: PositiveInt = 2**20
    max_characters: PositiveInt = 2000
    max_statements: PositiveInt = 256
    max_queue: PositiveInt = 256

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError("min_replicas is above max_replicas.")
        return self


class CorrectCommandConfig(Section):
    """The keys that `loco-ray correct` takes."""

    cache_dir: Folder = Field(default_factory=default_cache_dir)
    compiler: CompilerConfig = CompilerConfig()
    correction: CorrectionConfig = CorrectionConfig()


class GridRow(Section):
    config: str | None = None
    command: Literal["run", "evaluate"] = "run"
    set: Names = []
    adapter_of: str | None = None
    stages: Names = []


class GridConfig(Section):
    """Rows of jobs, each a config with overrides, and the metrics that their table shows."""

    config: str
    set: Names = []
    seeds: list[NonNegativeInt] = Field(default=[0], min_length=1)
    columns: Names = ["f1", "f1_t1", "f1_t2", "imp", "rev", "neg", "self_imp", "self_rev"]
    rows: dict[str, GridRow] = Field(min_length=1)

    @validates("rows")
    @classmethod
    def _named_for_folders(cls, rows: dict[str, GridRow]) -> dict[str, GridRow]:
        if odd := [name for name in rows if not re.fullmatch(r"\w[\w+-]*", name)]:
            raise ValueError(f"{odd[0]!r} names a folder, so it may hold only letters, digits, _, + and -.")
        return rows


class Config(Section):
    storage: Folder | None = None
    output_dir: Folder
    data_dir: Folder
    cache_dir: Folder = Field(default_factory=default_cache_dir)
    backend: Literal["ray", "local"] = "ray"
    name: str | None = None
    seed: NonNegativeInt = 0
    data: DataConfig | None = None
    problems: ProblemsConfig | None = None
    symmetry: SymmetryConfig = SymmetryConfig()
    hosted: HostedConfig | None = None
    model: ModelConfig = ModelConfig()
    prompts: PromptsConfig = PromptsConfig()
    objectives: dict[str, PositiveFloat] = Field(default={"joint": 1.0}, min_length=1)
    packing: PackingConfig = PackingConfig()
    compiler: CompilerConfig = CompilerConfig()
    train: TrainConfig = TrainConfig()
    evaluation: EvaluationConfig = EvaluationConfig()
    correction: CorrectionConfig = CorrectionConfig()
    perplexity: PerplexityConfig | None = None
    gate: GateConfig | None = None
    resources: ResourcesConfig = ResourcesConfig()
    tracking: TrackingConfig = TrackingConfig()

    @property
    def trains_head(self) -> bool:
        return any(name in HEAD_OBJECTIVES for name in self.objectives)

    @model_validator(mode="before")
    @classmethod
    def _under_the_storage(cls, values: dict[str, Any]) -> dict[str, Any]:
        storage = values.get("storage") or os.environ.get(STORAGE_VARIABLE)
        root = _folder(storage or lasting_directory())
        placed = {"cache_dir": root / "cache"} | values | {"storage": root} if storage else dict(values)
        if isinstance(chosen := values.get("output_dir"), str | Path):
            output = location(chosen)
            placed["output_dir"] = root / output if isinstance(output, Path) and not output.is_absolute() else output
        return placed

    @model_validator(mode="before")
    @classmethod
    def _cct_for_problems_alone(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"objectives": "cct"} | values if values.get("problems") and not values.get("data") else values

    @validates("objectives", mode="before")
    @classmethod
    def _equal_weights(cls, value: Any) -> Any:
        names = [value] if isinstance(value, str) else value
        return dict.fromkeys(map(str, names), 1.0) if isinstance(names, list) else value

    @validates("model", mode="before")
    @classmethod
    def _name_alone(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value
