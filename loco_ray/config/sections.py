"""A job's config as a whole, and its sections. `make docs` writes the config reference from the descriptions."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)
from pydantic import field_validator as validates

from loco_ray.config.base import Dtype, Files, Folder, Names, Section, Share, absolute_folder
from loco_ray.config.correction import CorrectionConfig
from loco_ray.config.data import DataConfig, TextsConfig
from loco_ray.config.model import HostedConfig, ModelConfig, PromptsConfig, Readout
from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.io.files import default_cache_dir, lasting_directory
from loco_ray.io.storage import STORAGE_VARIABLE, location
from loco_ray.records import HEAD_OBJECTIVES, INVARIANCE_OBJECTIVES, Limits

TOKEN_VARIABLE = "LOCO_RAY_TOKEN"
# These decide how a result is computed, and not what it is. A job that is continued may change them.
MANNER_KEYS = (
    *("model.batch_tokens", "model.fast"),
    *("train.checkpoint_steps", "train.checkpoint_seconds", "train.gradient_checkpointing", "train.packs_per_batch"),
)


class ProblemsConfig(Section):
    train: Names = Field([], description="One file of problems or several.")
    test: dict[str, str] = Field({}, description="A file, or files by name. Each is reported apart.")
    generate: NonNegativeInt = Field(0, description="This many generated problems are added to `train`.")
    test_share: Share = Field(0.2, description="Stories held out for testing, where there is no test file.")
    validation_share: Share = Field(0.0, description="Stories held out for validation.")
    train_size: PositiveInt | None = Field(None, description="Train on a seeded sample of this many.")
    test_size: PositiveInt | None = Field(None, description="Test and validate on seeded samples of this many.")
    max_tokens: PositiveInt | None = Field(None, description="Skip longer problems. Unset: the model's limit.")
    form: Literal["problem", "sentence"] = Field("problem", description="`sentence` pairs lone sentences.")
    pairs_per_problem: PositiveInt = Field(1, description="Training pairs from each problem.")
    sentences_per_pair: PositiveInt | Literal["all"] = Field(1, description="Sentences rewritten in each pair.")
    train_pairs: PositiveInt | None = Field(None, description="Train on this many pairs, drawn evenly from all.")
    test_pairs: PositiveInt | None = Field(None, description="Test on this many pairs, drawn evenly from all.")
    pairs_per_pack: PositiveInt = Field(8, description="Pairs in one pack.")
    consistency_weight: NonNegativeFloat = Field(0.4, description="The weight of the cosine term in `cct`.")

    @validates("test", mode="before")
    @classmethod
    def _named_after_the_file(cls, value: Any) -> Any:
        return {Path(value).stem: value} if isinstance(value, str) else value


class SymmetryConfig(Section):
    rules: Names | None = Field(None, description="The rewrite rules to use. Unset: all six.")
    held_out: Names = Field([], description="Rewrite rules kept out of training, and still evaluated.")
    converses: dict[str, str] = Field({}, description="More converse relations, such as `{owns: belongs to}`.")


class PackingConfig(Section):
    statements: PositiveInt = Field(16, description="Distinct sentences in a pack.")
    ground: Literal["known", "all"] = Field("known", description="`known`: only rules that mention a known fact.")
    sample_vacuous: bool = Field(False, description="Only sample the rules whose antecedent is known to be false.")
    factorise: bool = Field(False, description="Pack each rule's independent factors apart.")
    residual_budget: NonNegativeFloat = Field(0.1, description="Sampled packs for each pack seen in every epoch.")
    negatives: PositiveInt | None = Field(None, description="Train on at most this many false facts of a subject.")
    partial_weight: NonNegativeFloat = Field(1.0, description="The weight of a subject whose facts leave some open.")
    unlabelled_weight: NonNegativeFloat = Field(0.15, description="The weight of an item with no label.")
    largest_component: PositiveInt = Field(256, description="`joint` trains a larger component rule by rule.")


class CompilerConfig(Section):
    seconds: PositiveFloat = Field(60, description="The most time for one shape, or one search by a solver.")
    memory_mb: PositiveInt = Field(2048, description="The most resident memory for one compiler.")
    actors: PositiveInt = Field(2, description="Compilers that work side by side.")

    @property
    def limits(self) -> Limits:
        return Limits(self.seconds, self.memory_mb)


class LoraConfig(Section):
    rank: PositiveInt = Field(16, description="The rank of the adapter's matrices.")
    alpha: PositiveFloat = Field(32, description="The adapter's output is scaled by `alpha / rank`.")
    dropout: Annotated[float, Field(ge=0, lt=1)] = Field(0.0, description="Dropout on the adapter's input.")
    targets: Literal["all-linear"] | list[str] = Field("all-linear", description="The names of the modules to adapt.")


class AnchorConfig(Section):
    text: str = Field(description="A text file on which the model should stay as it was.")
    weight: PositiveFloat = Field(1, description="The weight of the KL divergence from the base model.")
    tokens: Annotated[int, Field(ge=2)] = Field(128, description="The length of the passage drawn at each step.")


class TrainConfig(Section):
    method: Literal["lora", "full"] = Field("lora", description="`full` needs a much lower learning rate.")
    lora: LoraConfig = Field(LoraConfig(), description="The adapter that `method: lora` trains.")
    start_from: str | None = Field(None, description="Another run's `adapter/` or `model/`, to tune further.")
    epochs: PositiveInt | PositiveFloat = Field(4, description="Passes over the training packs, such as 2.5.")
    max_steps: PositiveInt | None = Field(None, description="End after this many steps, if epochs remain.")
    learning_rate: PositiveFloat = Field(1e-3, description="AdamW's peak learning rate.")
    head_learning_rate: PositiveFloat = Field(3e-3, description="The same for the predicates' vectors of a head.")
    frozen_layers: Annotated[float, Field(ge=0, lt=1)] = Field(
        0.0, description="For a head: the share of the encoder's layers, from the lowest, that is not tuned."
    )
    warmup: NonNegativeFloat = Field(20, description="Warm-up steps, or if under 1 a share of all steps.")
    schedule: Literal["linear", "cosine", "constant"] = Field("linear", description="The rate after the warm-up.")
    weight_decay: NonNegativeFloat = Field(0.01, description="AdamW's weight decay.")
    clip: PositiveFloat | None = Field(1.0, description="The largest gradient norm; `null` for no limit.")
    packs_per_step: PositiveInt = Field(2, description="Packs in one update, over all workers.")
    packs_per_batch: PositiveInt = Field(2, description="Packs that a worker holds in memory at once.")
    gradient_checkpointing: bool = Field(False, description="Recompute activations to save memory.")
    checkpoint_steps: PositiveInt = Field(200, description="The most steps between checkpoints.")
    checkpoint_seconds: PositiveFloat = Field(
        300, description="A step that ends this long after the last is saved too."
    )
    keep: Literal["last", "best"] = Field("last", description="`best`: the epoch of the lowest validation loss.")
    self_training: bool = Field(True, description="Also learn from the surest answers about what has no label.")
    hold_out: Share = Field(0.1, description="With no validation split: the labels that may go to `confidence`.")
    label_weight: NonNegativeFloat = Field(0.1, description="The weight of the loss that teaches writing a label.")
    anchor: AnchorConfig | None = Field(None, description="Keeps the model close to the base model on other text.")
    chat_anchor: NonNegativeFloat = Field(1, description="Where chat is trained: the weight that keeps other chats.")


class EvaluationConfig(Section):
    split: Literal["test", "validation", "train"] = Field("test", description="Use `validation` to choose settings.")
    subjects: PositiveInt | None = Field(None, description="Evaluate a seeded sample of this many subjects.")
    facts_per_subject: PositiveInt | None = Field(None, description="Evaluate a seeded sample of this many facts.")
    adapter: str | None = Field(None, description="For `evaluate`: another run's `adapter/` or `model/`.")
    base: bool = Field(True, description="False skips the base model where there is a tuned one.")
    answers: Literal["probability", "greedy", "sampled"] = Field("probability", description="How an answer is read.")
    new_tokens: PositiveInt = Field(4, description="The most tokens in a written answer.")
    temperature: PositiveFloat = Field(1, description="The temperature of `sampled` answers.")
    rules_in_prompt: NonNegativeInt = Field(0, description="Put up to this many relevant rules ahead of each prompt.")
    unlabelled: NonNegativeInt = Field(10_000, description="Beside facts: the most statements with no fact to ask.")
    held_out: NonNegativeInt = Field(192, description="Statements to ask again in forms kept out of training.")


class PerplexityConfig(Section):
    text: str = Field(description="The text file to measure on.")
    window: Annotated[int, Field(ge=2)] = Field(512, description="Tokens in one window.")
    stride: PositiveInt | None = Field(None, description="Tokens between windows' starts. Unset: half a window.")
    max_tokens: Annotated[int, Field(ge=2)] | None = Field(None, description="Measure only this much of the text.")

    @model_validator(mode="after")
    def _overlapping(self) -> Self:
        if (self.stride or 0) >= self.window:
            raise ValueError("stride must be below window, or tokens would be left out.")
        return self


class GateConfig(Section):
    min_f1: Share | None = Field(None, description="The lowest `f1` that passes.")
    min_consistency: Share | None = Field(None, description="The lowest `neg` and `rules` that pass.")
    max_perplexity_rise: NonNegativeFloat | None = Field(None, description="The largest rise, as a share, that passes.")
    at_least: dict[str, Share] = Field({}, description="The lowest value of each named metric.")
    stage: Literal["base", "tuned", "corrected"] | None = Field(None, description="Unset: `tuned`, else `base`.")

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not self.at_least and {self.min_f1, self.min_consistency, self.max_perplexity_rise} == {None}:
            raise ValueError("set min_f1, min_consistency, max_perplexity_rise or at_least.")
        return self


class ResourcesConfig(Section):
    workers: PositiveInt = Field(1, description="Training workers.")
    replicas: PositiveInt = Field(1, description="Copies of the model that score statements.")
    cpus: PositiveInt | None = Field(None, description="Processors for each worker or replica. Unset: an even share.")
    gpu: bool | None = Field(None, description="A GPU for each worker or replica. Unset: where there is one.")
    restarts: NonNegativeInt = Field(3, description="Restarts of training, and resends of a lost replica's work.")
    wait_seconds: PositiveFloat = Field(1800, description="How long a stage waits for room on a cluster.")
    shared_disk: bool = Field(False, description="Every node has the local paths that the config names.")


class TrackingConfig(Section):
    uri: str | None = Field(None, description="MLflow's store. Unset: `MLFLOW_TRACKING_URI`, else `mlflow.db`.")
    experiment: str = Field("loco-ray", description="The MLflow experiment's name.")


class ServeConfig(Section):
    run: str | None = Field(None, description="A run folder or an export, which brings its model and its rules.")
    model: str | None = Field(None, description="In place of `run`: a Hugging Face name or a folder.")
    adapter: str | None = Field(None, description="A run's `adapter/` or `model/`.")
    prompt: str | None = Field(None, description="The prompt format. Unset: the one that was tuned.")
    system: str | None = Field(None, description="A chat model's system prompt. Unset: the one that was tuned.")
    readout: Readout | None = Field(None, description="As `model.readout`, for an untuned `model`.")
    rules: Files | None = Field(None, description="One rule file or several, for `/answer` and `/predict`.")
    taxonomy: TaxonomyConfig = Field(TaxonomyConfig(), description="What holds for every class of a taxonomy.")
    abstain_below: Share = Field(0.0, description="Give no answer whose posterior is lower.")
    negation_weight: Share | None = Field(None, description="As `correction.negation_weight`. Unset: the run's own.")
    dtype: Dtype | None = Field(None, description="As `model.dtype`. Unset: a LoRA run's own, or else `auto`.")
    top_down: bool = Field(False, description="Ask about a class only where those above it may be true.")
    min_replicas: NonNegativeInt = Field(1, description="The fewest copies of the model.")
    max_replicas: PositiveInt = Field(1, description="The most copies of the model. They divide the processors.")
    upscale_seconds: NonNegativeFloat = Field(10, description="How long load must last before a replica is added.")
    cpus: PositiveInt | None = Field(None, description="Processors for each replica. Unset: an even share.")
    gpu: bool | None = Field(None, description="A GPU for each replica. Unset: where there is one.")
    max_body_bytes: PositiveInt = Field(2**20, description="A larger request gets status 413.")
    max_characters: PositiveInt = Field(2000, description="A longer statement or name gets status 422.")
    max_statements: PositiveInt = Field(256, description="A request with more statements or predicates gets 422.")
    max_items: PositiveInt = Field(
        1024, description="A request to `/predict` with more items, pairs or questions gets 422."
    )
    max_queue: PositiveInt = Field(256, description="With more requests in progress, the next gets status 503.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError("min_replicas is above max_replicas.")
        lacks_model = not self.model and (self.adapter or self.prompt or not (self.run or self.rules))
        if (self.run and self.model) or lacks_model:
            raise ValueError("give either a run, or a model with its adapter and prompt.")
        return self


class CorrectCommandConfig(Section):
    """The keys that `loco-ray correct` takes."""

    cache_dir: Folder = Field(default_factory=default_cache_dir, description="Holds circuits and NLI judgements.")
    compiler: CompilerConfig = Field(CompilerConfig(), description="Limits on compiling rules into circuits.")
    correction: CorrectionConfig = Field(CorrectionConfig(), description="How answers are corrected.")


class PredictCorrectionConfig(Section):
    negation_weight: Share | None = Field(None, description="Unset: the run's own, or else from the data.")


class PredictModelConfig(Section):
    readout: Readout | None = Field(None, description="For an untuned model. Unset: by the kind of model.")


class PredictCommandConfig(Section):
    """The keys that `loco-ray predict` takes."""

    model: PredictModelConfig = Field(PredictModelConfig(), description="How the model is read.")
    correction: PredictCorrectionConfig = Field(PredictCorrectionConfig(), description="How answers are corrected.")
    resources: ResourcesConfig = Field(ResourcesConfig(), description="What the model's replicas take.")


class GridRow(Section):
    config: str | None = Field(None, description="Another config, beside the grid's.")
    command: Literal["run", "evaluate"] = Field("run", description="The command that the row runs.")
    set: Names = Field([], description="Overrides. They win over the grid's, and the command line's over them.")
    adapter_of: str | None = Field(None, description="Evaluate the adapter of an earlier `ROW` or `GRID/ROW`.")
    after: str | None = Field(None, description="Tune the adapter of an earlier `ROW` or `GRID/ROW` further.")
    stages: Names = Field([], description="A line of the table for each. Unset: `tuned`, else `base`.")


class GridConfig(Section):
    """Rows of jobs, each a config with overrides, and the metrics that their table shows."""

    config: str = Field(description="The jobs' config, beside the grid file.")
    set: Names = Field([], description="Overrides for every row.")
    seeds: list[NonNegativeInt] = Field([0], min_length=1, description="Each row is run with each seed.")
    columns: Names = Field(
        ["f1", "f1_t1", "f1_t2", "imp", "rev", "neg", "self_imp", "self_rev"], description="Metrics to show."
    )
    rows: dict[str, GridRow] = Field(min_length=1, description="The jobs, by a name that is also their folder's.")

    @validates("rows")
    @classmethod
    def _named_for_folders(cls, rows: dict[str, GridRow]) -> dict[str, GridRow]:
        if odd := [name for name in rows if not re.fullmatch(r"\w[\w+-]*", name)]:
            raise ValueError(f"{odd[0]!r} names a folder, so it may hold only letters, digits, _, + and -.")
        return rows


def under_the_storage(values: dict[str, Any]) -> dict[str, Any]:
    """A job's settings, with its run folder and its cache placed in its storage."""
    storage = values.get("storage") or os.environ.get(STORAGE_VARIABLE)
    root = absolute_folder(storage or lasting_directory())
    placed = {"cache_dir": root / "cache"} | values | {"storage": root} if storage else dict(values)
    if isinstance(chosen := values.get("output_dir"), str | Path):
        output = location(chosen)
        placed["output_dir"] = root / output if isinstance(output, Path) and not output.is_absolute() else output
    return placed


class Config(Section):
    storage: Folder | None = Field(None, description="Holds runs, cache and data. Unset: `LOCO_RAY_STORAGE`.")
    output_dir: Folder = Field(description="The run folder. Unset: a new one under `runs/`.")
    data_dir: Folder = Field(description="Where data files are looked for first. Unset: the config's folder.")
    cache_dir: Folder = Field(default_factory=default_cache_dir, description="Holds circuits and NLI judgements.")
    backend: Literal["ray", "local"] = Field("ray", description="`local` runs in one process, with no Ray.")
    name: str | None = Field(None, description="The MLflow run's name. Unset: the config's file name.")
    seed: NonNegativeInt = Field(0, description="Decides splits, packing, order, initial weights and dropout.")
    data: DataConfig | None = Field(None, description="A rule base, its facts and their splits.")
    texts: TextsConfig = Field(TextsConfig(), description="How the texts of items reach the model.")
    problems: ProblemsConfig | None = Field(None, description="Reasoning problems and their splits.")
    symmetry: SymmetryConfig = Field(SymmetryConfig(), description="How sentences are rewritten.")
    hosted: HostedConfig | None = Field(None, description="A model behind an endpoint, to evaluate.")
    model: ModelConfig = Field(ModelConfig(), description="The model and how it is run. A name alone will do.")
    prompts: PromptsConfig = Field(PromptsConfig(), description="How a statement is put to the model.")
    objectives: dict[str, PositiveFloat] = Field({"joint": 1.0}, min_length=1, description="Names, or their weights.")
    packing: PackingConfig = Field(PackingConfig(), description="How rules are grouped for training.")
    compiler: CompilerConfig = Field(CompilerConfig(), description="Limits on compiling rules into circuits.")
    train: TrainConfig = Field(TrainConfig(), description="How the model is tuned.")
    evaluation: EvaluationConfig = Field(EvaluationConfig(), description="What is asked, and of which model.")
    correction: CorrectionConfig = Field(CorrectionConfig(), description="How answers are corrected.")
    perplexity: PerplexityConfig | None = Field(None, description="Measures drift on ordinary text.")
    gate: GateConfig | None = Field(None, description="Limits that a job must meet to exit 0.")
    resources: ResourcesConfig = Field(ResourcesConfig(), description="What a job asks of Ray.")
    tracking: TrackingConfig = Field(TrackingConfig(), description="Where MLflow records the job.")

    @property
    def asks_questions(self) -> bool:
        return bool(self.data and self.data.questions)

    @property
    def trains_head(self) -> bool:
        return not self.asks_questions and any(name in HEAD_OBJECTIVES for name in self.objectives)

    @property
    def invariance_objectives(self) -> list[str]:
        return [name for name in self.objectives if name in INVARIANCE_OBJECTIVES]

    @model_validator(mode="before")
    @classmethod
    def _under_the_storage(cls, values: dict[str, Any]) -> dict[str, Any]:
        return under_the_storage(values)

    @model_validator(mode="before")
    @classmethod
    def _objectives_that_suit_the_data(cls, values: dict[str, Any]) -> dict[str, Any]:
        if isinstance(data := values.get("data"), dict) and data.get("questions"):
            return {"objectives": ["augmented", "agree"]} | values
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
