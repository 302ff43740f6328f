"""The note stored with tuned weights, so that they are asked later the way they were taught."""

from pathlib import Path
from typing import Any, NamedTuple

from loco_ray.config.sections import ModelConfig, PromptFormat
from loco_ray.errors import InputError
from loco_ray.io.files import node_copy, read_json, require_format, write_json
from loco_ray.io.storage import Location, location
from loco_ray.model.prompts import find_prompt

FORMAT_VERSION = 1
HEAD = "head.safetensors"
NOTE = "loco_ray.json"


class ScorerSpec(NamedTuple):
    """Everything that decides the probability of a statement."""

    model: ModelConfig
    adapter: Location | None
    prompt: PromptFormat

    @property
    def local_adapter(self) -> Path | None:
        return node_copy(self.adapter) if self.adapter else None


def write_note(folder: Path, model: ModelConfig, prompt: PromptFormat) -> None:
    settings = model.model_dump(include={"probability", "chat_template", "quantization"})
    write_json(folder / NOTE, {"format_version": FORMAT_VERSION, "model": settings, "prompt": prompt.model_dump()})


def require_adapter(folder: Location) -> None:
    if not (folder / "adapter_config.json").exists():
        raise InputError(f"{folder}: not an adapter folder: it has no adapter_config.json.")


def read_note(folder: Location) -> tuple[dict[str, Any], PromptFormat | None]:
    """The model settings and the prompt that weights were tuned with; nothing for weights from elsewhere."""
    if not (path := folder / NOTE).exists():
        return {}, None
    note = require_format(path, read_json(path), FORMAT_VERSION)
    return note["model"], PromptFormat(**note["prompt"])


def spec_for(model: str, adapter: Location | None, prompt: str | None) -> ScorerSpec:
    """For a model named on the command line. With no prompt named, tuned weights supply their own."""
    if adapter:
        require_adapter(adapter)
    folder = adapter or location(model)
    if (folder / HEAD).exists():
        raise InputError(f"{folder} holds a classifier of problems, which does not score statements.")
    settings, own = read_note(folder)
    chosen = own if own and not prompt else find_prompt(prompt or "true-false")
    return ScorerSpec(ModelConfig(name=model, **settings), adapter and adapter.absolute(), chosen)
