"""Finds a model's files, and says plainly why not. It loads no weights, so it can run before the slow work."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from loco_ray.config.model import ModelConfig
from loco_ray.errors import InputError
from loco_ray.io.files import default_cache_dir, folder_signature, node_copy, read_json, write_json
from loco_ray.io.storage import Location, location
from loco_ray.progress import say, warn

ONNX_NOTE = "onnx.json"
"""It marks a folder whose weights are a graph of ours."""
_BUILD_KEYS = ("model_type", "vocab_size", "hidden_size", "d_model", "num_hidden_layers", "num_layers")
_COUNTS_OF_EXPERTS = ("num_experts", "num_local_experts", "n_routed_experts")
_WRITING_KINDS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
_BARE_EMBEDDINGS = "embed_tokens.weight"
_LISTING_SECONDS = 10


def resolve_model(model: ModelConfig) -> tuple[ModelConfig, str]:
    """The config with its folder made absolute or its commit pinned, and a string that identifies the weights."""
    folder = location(model.name)
    if folder.is_dir() or not isinstance(folder, Path):
        _require_model_folder(folder)
        return model.model_copy(update={"name": str(folder.absolute())}), folder_signature(folder)
    commit = _snapshot(model).name
    return model.model_copy(update={"revision": commit}), commit


def with_readout(model: ModelConfig) -> ModelConfig:
    """The config with its readout. Unless it names one, a model that cannot write gets a head."""
    if "readout" in model.model_fields_set:
        return model
    writes = is_language_model(model) and not _is_made_to_embed(model)
    return model.model_copy(update={"readout": "ask" if writes else "head"})


def is_nli_model(model: ModelConfig) -> bool:
    labels = " ".join(map(str, (_stored_config(model).get("id2label") or {}).values())).lower()
    return "entail" in labels and "contradict" in labels


def _is_made_to_embed(model: ModelConfig) -> bool:
    """Whether a language model was turned into an encoder: it is pooled, reads both ways, or has no output layer."""
    config = _stored_config(model)
    is_bare = not any(kind.endswith(_WRITING_KINDS) for kind in config.get("architectures") or _WRITING_KINDS)
    return (
        config.get("use_bidirectional_attention") is True
        or config.get("is_causal") is False
        or (is_bare and config.get("tie_word_embeddings") is False)
        or (_may_list_modules(model) and any(module["type"].endswith(".Pooling") for module in listed_modules(model)))
    )


def _may_list_modules(model: ModelConfig) -> bool:
    """False for a downloaded language model that was saved whole, so that the Hub is not asked about it.

    Plain transformers downloads no modules.json. Such an encoder shows in its weights, which are the bare body's.
    """
    if location(model.name).is_dir():
        return True
    folder = _snapshot(model)
    if (folder / "modules.json").exists() or not _is_complete(folder):
        return True
    if (index := folder / "model.safetensors.index.json").exists():
        return _BARE_EMBEDDINGS in read_json(index)["weight_map"]
    if not (weights := folder / "model.safetensors").exists():
        return False
    with safe_open(weights, "numpy") as stored:
        return _BARE_EMBEDDINGS in set(stored.keys())


def listed_modules(model: ModelConfig) -> list[dict[str, str]]:
    """The steps from a text to its vector, as sentence-transformers lists them. Other models have none."""
    path = model_file(model, "modules.json")
    modules = read_json(path) if path else []
    if not isinstance(modules, list) or not all(isinstance(each, dict) and "type" in each for each in modules):
        raise InputError(f"{path}: expected a list of modules, each with a type.")
    return modules


def is_language_model(model: ModelConfig) -> bool:
    """Whether it is built as one, whatever it was then trained for."""
    config = _stored_config(model)
    kinds = config.get("architectures") or _WRITING_KINDS
    if any(kind.endswith(_WRITING_KINDS) for kind in kinds):
        return True
    from transformers.models.auto import modeling_auto as families

    # A language model may have been saved as its bare body. Encoders such as BERT are on both lists.
    family = config.get("model_type")
    if config.get("is_encoder_decoder"):
        return not kinds[0].endswith("EncoderModel")
    return family in families.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.keys() - families.MODEL_FOR_MASKED_LM_MAPPING_NAMES


def hidden_width(model: ModelConfig) -> int | None:
    return _stored_config(model).get("hidden_size")


def are_built_alike(one: ModelConfig, other: ModelConfig) -> bool:
    """Whether they are of one family and size, as a model is with one that was tuned from it."""
    first, second = (config.get("text_config", config) for config in map(_stored_config, (one, other)))
    return all(first[key] == second[key] for key in _BUILD_KEYS if key in first and key in second)


def warn_of_unquantised_experts(model: ModelConfig) -> None:
    config = _stored_config(model)
    if model.quantization and any(config.get("text_config", config).get(key) for key in _COUNTS_OF_EXPERTS):
        warn(
            f"{model.name} is a mixture of experts. nf4 leaves the experts whole, and they are most of its weights, "
            "so it saves little memory."
        )


def _stored_config(model: ModelConfig) -> dict[str, Any]:
    folder = location(model.name)
    return read_json((folder if folder.is_dir() else _snapshot(model)) / "config.json")


def model_file(model: ModelConfig, name: str) -> Location | None:
    """One of the model's files, fetched if need be, or None where it has none of that name."""
    is_own = location(model.name).is_dir()
    folder = location(model.name) if is_own else _snapshot(model)
    if (folder / name).exists():
        return folder / name
    if is_own or name not in _files_on_hub(model.name, folder):
        return None
    from huggingface_hub import hf_hub_download

    with explaining(f"cannot download {name} of {model.name!r}"):
        return Path(hf_hub_download(model.name, name, revision=folder.name))


@cache
def _files_on_hub(repository: str, snapshot: Location) -> list[str]:
    """Asked once for each commit. With no network, a model that was downloaded has the files that are at hand."""
    from huggingface_hub import model_info

    kept = default_cache_dir() / "hub-files" / f"{snapshot.name}.json"
    if kept.exists():
        return read_json(kept)
    try:
        info = model_info(repository, revision=snapshot.name, timeout=_LISTING_SECONDS)
    except Exception as error:  # Its HTTP library's errors share no base class with its own.
        if _is_complete(snapshot):
            return []
        raise InputError(f"cannot download {repository!r}: the Hub did not list its files.") from error
    files = [file.rfilename for file in info.siblings]
    with suppress(InputError):  # The cache may be read-only.
        write_json(kept, files)
    return files


def model_source(model: ModelConfig) -> str:
    """A local folder with the model's files, which are downloaded if they are not all in the cache."""
    if (own := location(model.name)).is_dir():
        return str(node_copy(own))
    folder = _snapshot(model)
    if not _is_complete(folder):
        say(f"Downloading {model.name}")
        with explaining(f"cannot download {model.name!r}"):
            _download(model.name, folder.name)
    return str(folder)


def settings_source(model: ModelConfig) -> str:
    """A local folder with the model's config and tokenizer. No weights are fetched from the Hub for it."""
    if location(model.name).is_dir():
        return model_source(model)
    folder = _snapshot(model)
    if not _is_complete(folder):
        with explaining(f"cannot download {model.name!r}"):
            _download(model.name, folder.name, with_weights=False)
    return str(folder)


def _download(repository: str, commit: str, with_weights: bool = True) -> None:
    from huggingface_hub import list_repo_files, snapshot_download

    files = [name for name in list_repo_files(repository, revision=commit) if "/" not in name]
    weights = [name for name in files if name.startswith("model") and name.endswith(".safetensors")]
    weights = weights or [name for name in files if name.startswith("pytorch_model")]
    # Weights come last, so that having them means having everything.
    settings = [name for name in files if name.endswith((".json", ".txt", ".model", ".jinja"))]
    for patterns in [settings, weights] if with_weights else [settings]:
        snapshot_download(repository, revision=commit, allow_patterns=patterns)


def _is_complete(folder: Location) -> bool:
    for name in ("model.safetensors", "pytorch_model.bin"):
        index = folder / f"{name}.index.json"
        shards = set(json.loads(index.read_bytes())["weight_map"].values()) if index.exists() else {name}
        if all((folder / shard).exists() for shard in shards):
            return True
    return False


def _require_model_folder(folder: Location) -> None:
    if (folder / "adapter_config.json").exists():
        raise InputError(f"{folder}: this is an adapter. Name its base model, and pass this folder as the adapter.")
    if not (folder / "config.json").exists() or not (_is_complete(folder) or (folder / ONNX_NOTE).exists()):
        raise InputError(f"{folder}: not a model folder: it needs config.json and the weights.")


def _snapshot(model: ModelConfig) -> Path:
    """The cache comes first, so that a run with its models at hand needs no network."""
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model.name, "config.json", revision=model.revision)
        found = (
            cached if isinstance(cached, str) else hf_hub_download(model.name, "config.json", revision=model.revision)
        )
    except errors.GatedRepoError:
        cause = f"it is gated. Accept its terms at https://huggingface.co/{model.name}, and set HF_TOKEN"
    except errors.RevisionNotFoundError:
        cause = f"it has no revision {model.revision!r}"
    except (errors.HFValidationError, errors.HfHubHTTPError, OSError, ValueError):
        cause = (
            "it is not a folder, and the Hugging Face Hub did not supply it. Check the name, the network and HF_TOKEN"
        )
    else:
        return Path(found).parent
    raise InputError(f"cannot load the model {model.name!r}: {cause}.")


@contextmanager
def explaining(what: str) -> Iterator[None]:
    """Word the libraries' failures to load something as the user's error."""
    try:
        yield
    except InputError:
        raise
    except (OSError, RuntimeError, SafetensorError, ValueError) as error:
        if "trust_remote_code" in str(error):
            raise InputError(f"{what}: it needs custom code of its own, which loco-ray never runs.") from error
        raise InputError(f"{what}: {' '.join(str(error).splitlines()[:2])[:300]}") from error
