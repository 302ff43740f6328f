"""The note stored with tuned weights, so that they are asked later the way they were taught."""

from pathlib import Path
from typing import NamedTuple

from loco_ray.config import ModelConfig, PromptFormat
from loco_ray.errors import InputError
from loco_ray.files import read_json, require_format, write_json
from loco_ray.model.prompts import find_prompt

FORMAT_VERSION = 1
HEAD = "head.safetensors"
_NOTE = "loco_ray.json"


class Reading(NamedTuple):
    """Everything that decides the probability of a statement."""

    model: ModelConfig
    adapter: Path | None
    prompt: PromptFormat


def write_note(folder: Path, model: ModelConfig, prompt: PromptFormat) -> None:
    settings = model.model_dump(include={"probability", "chat_template", "quantization"})
    write_json(folder / _NOTE, {"format_version": FORMAT_VERSION, "model": settings, "prompt": prompt.model_dump()})


def require_adapter(folder: Path) -> None:
    if not (folder / "adapter_config.json").exists():
        raise InputError(f"{folder}: not an adapter folder: it has no adapter_config.json.")


def reading_for(model: str, adapter: Path | None, prompt: str | None) -> Reading:
    """For a model named on the command line. With no prompt named, tuned weights supply their own."""
    if adapter:
        require_adapter(adapter)
    path = (adapter or Path(model)) / _NOTE
    if path.with_name(HEAD).exists():
        raise InputError(f"{path.parent} holds a classifier of problems, which does not score statements.")
    note = require_format(path, read_json(path), FORMAT_VERSION) if path.exists() else {}
    chosen = PromptFormat(**note["prompt"]) if note and not prompt else find_prompt(prompt or "true-false")
    return Reading(ModelConfig(name=model, **note.get("model", {})), adapter and adapter.absolute(), chosen)
