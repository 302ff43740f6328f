"""The sections of a job's config. `make docs` writes the config reference from the descriptions."""

import os
import re
from operator import not_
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

from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.io.files import default_cache_dir, lasting_directory, working_directory
from loco_ray.io.storage import STORAGE_VARIABLE, Location, StorePath, location
from loco_ray.records import HEAD_OBJECTIVES, INVARIANCE_OBJECTIVES, Limits

TOKEN_VARIABLE = "LOCO_RAY_TOKEN"
# These decide how a result is computed, and not what it is. A job that is continued may change them.
MANNER_KEYS = (
    *("model.batch_tokens", "model.prefix_tree", "model.fast"),
    *("train.checkpoint_steps", "train.checkpoint_seconds", "train.gradient_checkpointing", "train.packs_per_batch"),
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
Dtype = Literal["auto", "float32", "bfloat16", "int8"]
Files = str | Annotated[list[str], Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


class ColumnsConfig(Section):
    subject: str | None = Field(None, description="The column of ids or names.")
    text: str | None = Field(None, description="The column of texts.")
    labels: str | None = Field(None, description="The column of labels.")
    split: str | None = Field(None, description="The column that says train, validation or test.")
    object: str | None = Field(None, description="With relations: the column of a pair's second entity.")
    group: str | None = Field(None, description="With relations: the column of groups.")
    context: str | None = Field(None, description="With relations: the column of a group's shared text.")


class TextsConfig(Section):
    called: str = Field("this text", min_length=1, description="What `{x}` reads as beside a text.")
    too_long: Literal["cut", "refuse"] = Field("cut", description="`cut` keeps a text's start, and counts it.")
    max_tokens: PositiveInt | None = Field(None, description="The longest text. Unset: what the model reads.")


class DataConfig(Section):
    rules: Files = Field(description="The rule base's file, or several that are combined.")
    taxonomy: TaxonomyConfig = Field(TaxonomyConfig(), description="What holds for every class of a taxonomy.")
    items: str | None = Field(None, description="A table of items, each with a text, labels, both or neither.")
    validation_items: str | None = Field(None, description="Validation items in a file of their own.")
    test_items: str | None = Field(None, description="Test items in a file of their own.")
    columns: ColumnsConfig = Field(ColumnsConfig(), description="The items' columns, where their names are unusual.")
    unlisted: Literal["false", "unknown"] = Field("false", description="What an item's labels and the rules omit.")
    facts: str | None = Field(None, description="Known facts: in place of `items`, or with relations, beside them.")
    test_facts: str | None = Field(None, description="Test facts in a file of their own.")
    unlabelled: str | None = Field(None, description="Beside `facts`: a list of names to train on by the rules alone.")
    train_on: Literal["all", "t1"] = Field("all", description="`t1` keeps T2 facts out of training.")
    train_share: Share = Field(1.0, description="The share of the eligible facts to train on.")
    validation_subjects: Share | list[str] = Field(0.0, description="A share or a list, held out for validation.")
    validation_share: Share = Field(0.0, description="The share of the facts to train on that validates instead.")
    test_subjects: Share | list[str] = Field(0.2, description="A list, or a share if the files give no test split.")
    negatives: NonNegativeFloat = Field(0, description="False facts to guess for each true one, where all are true.")
    implied_test_facts: bool = Field(False, description="Add what the rules imply to the held-out facts.")
    alike_subjects: PositiveInt | None = Field(None, description="The most test subjects that have the same facts.")
    proof_depth: PositiveInt | None = Field(None, description="For EntailmentBank: the deepest trees to keep.")

    @validates("unlisted", mode="before")
    @classmethod
    def _false_as_a_word(cls, value: Any) -> Any:
        return "false" if value is False else value

    @model_validator(mode="after")
    def _items_or_facts(self) -> Self:
        if not (self.items or self.facts):
            raise ValueError("give either data.items or data.facts.")
        if self.items and self.facts:  # Only relations allow both, and the rule base is not read yet.
            return self
        for_facts = ("test_facts", "unlabelled", "train_on", "validation_share", "negatives", "alike_subjects")
        for key in (*for_facts, "proof_depth") if self.items else ():
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"{key} goes only with data.facts.")
        if self.facts and (self.test_items or self.validation_items):
            raise ValueError("test_items and validation_items go with data.items, not data.facts.")
        return self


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


class HostedConfig(Section):
    url: str = Field(description="An OpenAI-compatible endpoint, up to and including `/v1`.")
    model: str = Field(description="The model's name at that endpoint.")
    key_variable: str = Field("OPENAI_API_KEY", description="The environment variable that holds the key.")
    concurrency: PositiveInt = Field(4, description="Requests in progress at once.")
    retries: NonNegativeInt = Field(5, description="How often a failed request is sent again, a rate limit aside.")


class ModelConfig(Section):
    name: str = Field("HuggingFaceTB/SmolLM2-135M-Instruct", description="A Hugging Face name or a folder.")
    revision: str | None = Field(None, description="A branch, tag or commit. Unset: cached, else the latest.")
    readout: Literal["ask", "head"] = Field("ask", description="A sentence each, or one pass. Encoders: `head`.")
    dtype: Dtype = Field("auto", description="`auto`: bfloat16 if the GPU has it. `int8` trains in float32.")
    attention: Literal["sdpa", "eager"] | None = Field(None, description="Unset: the model's own attention code.")
    probability: Literal["normalised", "raw"] = Field("normalised", description="`raw` ignores the negative label.")
    chat_template: bool = Field(False, description="Put every prompt in a user's turn of a chat.")
    negations: bool = Field(True, description="False neither asks nor trains negated sentences: half the cost.")
    quantization: Literal["nf4"] | None = Field(None, description="Load 4-bit weights. Needs the `qlora` extra.")
    fast: bool = Field(True, description="False turns off every speed-up, to rule them out as a fault's cause.")
    prefix_tree: bool = Field(True, description="Compute shared prefixes once. False forces padded batches.")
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
    # Left out of records where it is false, so that they stay as the first release wrote them.
    chat: bool = Field(False, exclude_if=not_, description="Ask it as a user's turn of a chat.")


class PromptsConfig(Section):
    train: Names = Field(["varied"], min_length=1, description="Formats to draw from. `varied` is a set, with chat.")
    evaluate: str | None = Field(
        None, description="The format to evaluate in. Unset: `true-false`, or the first that `train` names."
    )
    also_evaluate: Names = Field([], description="More formats, reported under `by_prompt` and `prompt_average`.")
    custom: dict[str, PromptFormat] = Field({}, description="Your own prompt formats, by name.")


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
    start_from: str | None = Field(None, description="Another run's `adapter/`, of the same shape, to tune further.")
    epochs: PositiveInt = Field(4, description="Passes over the training packs.")
    max_steps: PositiveInt | None = Field(None, description="End after this many steps, if epochs remain.")
    learning_rate: PositiveFloat = Field(1e-3, description="AdamW's peak learning rate.")
    head_learning_rate: PositiveFloat = Field(3e-3, description="The same for the predicates' vectors of a head.")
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
    negation_weight: Share = Field(1.0, description="For `exact`: how much the negated sentence's log-odds count.")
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
    rules: Files | None = Field(None, description="One rule file or several, for `/answer` and `/predict`.")
    taxonomy: TaxonomyConfig = Field(TaxonomyConfig(), description="What holds for every class of a taxonomy.")
    abstain_below: Share = Field(0.0, description="Give no answer whose posterior is lower.")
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
    max_items: PositiveInt = Field(1024, description="A request to `/predict` with more items or pairs gets 422.")
    max_queue: PositiveInt = Field(256, description="With more requests in progress, the next gets status 503.")

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_replicas > self.max_replicas:
            raise ValueError("min_replicas is above max_replicas.")
        if bool(self.run) == bool(self.model) or (self.run and (self.adapter or self.prompt)):
            raise ValueError("give either a run, or a model with its adapter and prompt.")
        return self


class CorrectCommandConfig(Section):
    """The keys that `loco-ray correct` takes."""

    cache_dir: Folder = Field(default_factory=default_cache_dir, description="Holds circuits and NLI judgements.")
    compiler: CompilerConfig = Field(CompilerConfig(), description="Limits on compiling rules into circuits.")
    correction: CorrectionConfig = Field(CorrectionConfig(), description="How answers are corrected.")


class PredictCommandConfig(Section):
    """The keys that `loco-ray predict` takes."""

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
    hosted: HostedConfig | None = Field(None, description="A model behind an endpoint, to evaluate on problems.")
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
    def trains_head(self) -> bool:
        return any(name in HEAD_OBJECTIVES for name in self.objectives)

    @property
    def invariance_objectives(self) -> list[str]:
        return [name for name in self.objectives if name in INVARIANCE_OBJECTIVES]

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


def as_list(files: str | list[str]) -> list[str]:
    return [files] if isinstance(files, str) else files
