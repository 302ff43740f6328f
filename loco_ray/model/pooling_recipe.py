"""How an encoder's token states become one vector, as its own files say. No weights are loaded."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict
from safetensors import safe_open

from loco_ray.config.model import ModelConfig
from loco_ray.errors import InputError
from loco_ray.io.files import read_json
from loco_ray.io.storage import Location, on_disk
from loco_ray.model.adapters import PREDICATE_HEAD
from loco_ray.model.hub import explaining, listed_modules, model_file

Encoded = dict[str, list[int]]

RECIPE_KEY = "pooling"
"""In the metadata of a stored head."""

# Older files have a flag for each mode. Several are joined in this order.
_MODES_BY_FLAG = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}
_WAY_OUT = "model.pooling=mean takes the mean of its last states instead"


class Dense(BaseModel):
    """A linear layer after the pooling, under sentence-transformers' names."""

    model_config = ConfigDict(frozen=True)

    folder: str
    in_features: int
    out_features: int
    bias: bool = True
    activation_function: str = "torch.nn.Tanh"
    use_residual: bool = False


class Recipe(BaseModel):
    """By default, the mean of all the tokens' states."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    prompt: str = ""
    """It goes ahead of every text."""
    lower_case: bool = False
    include_prompt: bool = True
    modes: tuple[Literal["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"], ...] = ("mean",)
    layers: tuple[Dense | Literal["normalize"], ...] = ()

    def as_read(self, text: str) -> str:
        return (self.prompt + text).lower() if self.lower_case else self.prompt + text

    def encode(self, tokenizer: Any, texts: Sequence[str], context: int) -> list[Encoded]:
        """The tokens of each text. One that has none, or more than `context`, is refused."""
        if not texts:
            return []
        read = list(map(self.as_read, texts))
        rows = tokenizer(read, return_attention_mask=False, return_token_type_ids=False, verbose=False)["input_ids"]
        for text, ids in zip(texts, rows, strict=True):
            if not 0 < len(ids) <= context:
                raise InputError(f"the text {text[:40]!r}... takes {len(ids)} tokens; the model reads {context}.")
        return [{"input_ids": ids} for ids in rows]


def stored_head(model: ModelConfig, adapter: Location | None) -> Location | None:
    """A head lies beside the adapter, or beside the weights of a fully tuned model. An untuned model has none."""
    if not adapter:
        return model_file(model, PREDICATE_HEAD)
    return adapter / PREDICATE_HEAD if (adapter / PREDICATE_HEAD).exists() else None


def find_recipe(model: ModelConfig, adapter: Location | None = None) -> Recipe:
    """The one that a stored head was tuned with, or else the one in the model's files."""
    with explaining(f"cannot read how {model.name} is pooled"):
        if head := stored_head(model, adapter):
            with on_disk(head) as local, safe_open(local, "numpy") as stored:
                return Recipe.model_validate_json(stored.metadata().get(RECIPE_KEY, "{}"))
        return Recipe() if model.pooling == "mean" else _own_recipe(model)


def module_file(model: ModelConfig, folder: str, *names: str) -> Location:
    """The first of these files that a module has."""
    if folder.startswith("/") or ".." in folder.split("/"):
        raise InputError(f"{model.name}: modules.json names {folder}, which lies outside the model's folder.")
    for name in names:
        if path := model_file(model, f"{folder}/{name}"):
            return path
    raise InputError(
        f"{model.name} is pooled as its {folder}/{names[0]} says, which is not at hand. Copy it with the model, or "
        f"for a model of the Hub run once with a network. {_WAY_OUT}."
    )


def _own_recipe(model: ModelConfig) -> Recipe:
    settings: dict[str, Any] = {}
    layers: list[Dense | str] = []
    for module in listed_modules(model):
        is_standard, folder = module["type"].startswith("sentence_transformers."), module.get("path", "")
        match module["type"].rpartition(".")[2] if is_standard else None:
            case "Transformer" | "Dropout":
                pass
            case "Pooling":
                settings = _pooling_settings(read_json(module_file(model, folder, "config.json")))
            case "Dense" if settings:
                layer = read_json(module_file(model, folder, "config.json"))
                layers.append(Dense.model_validate(layer | {"folder": folder}))
            case "Normalize":
                layers.append("normalize")
            case _:
                raise InputError(f"{model.name} has a {module['type']} module, which loco-ray lacks. {_WAY_OUT}.")
    if not settings:
        return Recipe()
    if layers[-1:] == ["normalize"]:  # Only a vector's direction is ever used.
        layers.pop()
    general = _optional_settings(model, "config_sentence_transformers.json")
    settings["prompt"] = (general.get("prompts") or {}).get(general.get("default_prompt_name")) or ""
    settings["lower_case"] = bool(_optional_settings(model, "sentence_bert_config.json").get("do_lower_case"))
    return Recipe.model_validate(settings | {"layers": layers})


def _pooling_settings(config: dict[str, Any]) -> dict[str, Any]:
    modes = config.get("pooling_mode") or [mode for flag, mode in _MODES_BY_FLAG.items() if config.get(flag)] or "mean"
    return {"modes": [modes] if isinstance(modes, str) else modes, "include_prompt": config.get("include_prompt", True)}


def _optional_settings(model: ModelConfig, name: str) -> dict[str, Any]:
    path = model_file(model, name)
    return read_json(path) if path else {}
