"""The note stored with tuned weights, so that they are asked later the way they were taught."""

import shutil
from pathlib import Path
from typing import Any, NamedTuple

from loco_ray.config.data import ColumnsConfig, TextsConfig
from loco_ray.config.loading import load_section
from loco_ray.config.migrate import migrated_note
from loco_ray.config.model import ModelConfig, PromptFormat
from loco_ray.config.sections import TrainConfig
from loco_ray.errors import InputError
from loco_ray.io.files import node_copy, read_json, require_format, write_json
from loco_ray.io.storage import Location, location
from loco_ray.model.hub import are_built_alike
from loco_ray.model.prompts import find_prompt
from loco_ray.progress import warn

FORMAT_VERSION = 3
HEAD = "head.safetensors"
PREDICATE_HEAD = "predicates.safetensors"
NOTE = "loco_ray.json"


class ScorerSpec(NamedTuple):
    """Everything that decides the probability of a statement."""

    model: ModelConfig
    adapter: Location | None
    prompt: PromptFormat
    texts: TextsConfig | None = None
    """None for a model that is asked about names."""
    columns: ColumnsConfig = ColumnsConfig()
    """Those that the tuned model's items had."""

    @property
    def local_adapter(self) -> Path | None:
        return node_copy(self.adapter) if self.adapter else None

    def with_system(self, system: str | None) -> "ScorerSpec":
        """None keeps the system prompt that it has."""
        if system and self.model.readout != "ask":
            raise InputError(f"a system prompt is for a chat model, and {self.model.name} is none.")
        return self if system is None else self._replace(prompt=self.prompt.model_copy(update={"system": system}))

    def in_dtype(self, dtype: str | None) -> "ScorerSpec":
        if not dtype:
            return self
        return self._replace(model=load_section(ModelConfig, None, [], {}, self.model.model_dump() | {"dtype": dtype}))


NO_MODEL = ScorerSpec(ModelConfig(name=""), None, find_prompt("true-false"))
"""For a policy that is decided from what is known alone."""


class Note(NamedTuple):
    """How weights were tuned. It is empty for weights from elsewhere."""

    model: dict[str, Any]
    prompt: PromptFormat | None = None
    texts: TextsConfig | None = None
    columns: ColumnsConfig = ColumnsConfig()


def write_note(folder: Path, spec: ScorerSpec) -> None:
    """The last file of a folder of weights."""
    settings = spec.model.model_dump(include={"probability", "quantization", "readout", "negations"})
    note = {"format_version": FORMAT_VERSION, "model": settings, "prompt": spec.prompt.model_dump()}
    if spec.texts:
        note["texts"] = spec.texts.model_dump()
    if columns := spec.columns.model_dump(exclude_none=True):
        note["columns"] = columns
    write_json(folder / NOTE, note)
    for weights in folder.glob("*.safetensors"):  # The library leaves them readable by their owner alone.
        shutil.copymode(folder / NOTE, weights)


def require_tuned_head(weights: Location) -> None:
    """Refuses weights that were tuned with a head and have lost it. An untuned head would silently take its place."""
    if read_note(weights).model.get("readout") == "head" and not (weights / PREDICATE_HEAD).exists():
        raise InputError(f"{weights} lacks its head, {PREDICATE_HEAD}. Copy the whole folder again.")


def require_adapter(folder: Location) -> None:
    if not (folder / "adapter_config.json").exists():
        raise InputError(f"{folder}: not an adapter folder: it has no adapter_config.json.")


def require_continuable(folder: Location, model: ModelConfig, train: TrainConfig) -> None:
    """That the tuned weights mean the same under these settings as under their own."""
    method, lora = "full" if (folder / "config.json").exists() else "lora", train.lora
    if method == "lora" and not (folder / "adapter_config.json").exists():
        raise InputError(f"train.start_from: {folder} holds no weights of its own. Name a run's adapter/ or model/.")
    require_tuned_head(folder)
    readout = read_note(folder).model.get("readout", model.readout)
    if (method, readout) != (train.method, model.readout):
        raise InputError(f"{folder} was tuned with train.method={method} and model.readout={readout}. Set the same.")
    if method == "full":
        if not are_built_alike(ModelConfig(name=str(folder)), model):
            raise InputError(f"{folder} was not tuned from {model.name}. Set model.name to the model that it was.")
        return
    own = read_json(folder / "adapter_config.json")
    is_variant = any(own.get(key) for key in ("use_rslora", "use_dora", "alpha_pattern", "rank_pattern"))
    if is_variant or (own.get("r"), own.get("lora_alpha")) != (lora.rank, lora.alpha):
        raise InputError(f"{folder} is not a plain LoRA adapter of rank {lora.rank} and alpha {lora.alpha:g}.")
    if Path(base := own.get("base_model_name_or_path") or model.name).name != Path(model.name).name:
        if not any(map(_names_a_folder, (base, model.name))):  # A folder may be a copy under another name.
            raise InputError(f"{folder} was tuned on {base}, and means nothing on {model.name}. Set model.name={base}.")
        warn(f"{folder} was tuned on {base}, and is now put on {model.name}, which must hold the same weights.")


def _names_a_folder(model: str) -> bool:
    return Path(model).is_absolute() or "://" in model or Path(model).is_dir()


def read_note(folder: Location) -> Note:
    if not (path := folder / NOTE).exists():
        return Note({})
    note = migrated_note(require_format(path, read_json(path), FORMAT_VERSION))
    texts = TextsConfig(**note["texts"]) if note.get("texts") else None
    columns = ColumnsConfig(**note.get("columns", {}))
    return Note(note["model"], PromptFormat(**note["prompt"]), texts, columns)


def spec_for(model: str, adapter: Location | None, prompt: str | None) -> ScorerSpec:
    """For a model named on the command line. With no prompt named, tuned weights supply their own."""
    if adapter:
        require_adapter(adapter)
    folder = adapter or location(model)
    if (folder / HEAD).exists():
        raise InputError(f"{folder} holds a classifier of problems, which does not score statements.")
    note = read_note(folder)
    chosen = note.prompt if note.prompt and not prompt else find_prompt(prompt or "true-false")
    settings = ModelConfig(name=model, **note.model)
    return ScorerSpec(settings, adapter and adapter.absolute(), chosen, note.texts, note.columns)
