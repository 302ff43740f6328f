"""Where a head's ONNX files are, in an export or in the cache, and their tokenizer."""

from collections.abc import Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from loco_ray.config.model import ModelConfig
from loco_ray.errors import InputError
from loco_ray.io.files import default_cache_dir, folder_signature, hash_json, node_copy, read_json, require_format
from loco_ray.io.storage import location
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.hub import ONNX_NOTE, explaining, resolve_model

FORMAT_VERSION = 1
FLOAT32, INT8, TOKENIZER = "model.onnx", "model.int8.onnx", "tokenizer.json"
TO_RUN, TO_CONVERT = ("onnxruntime",), ("onnxruntime", "onnx", "onnxscript")


def is_onnx_export(model: ModelConfig) -> bool:
    return bool(model.name) and (location(model.name) / ONNX_NOTE).exists()


def runs_on_onnx(model: ModelConfig) -> bool:
    """Whether ONNX Runtime runs the model: an ONNX export, or any head in int8 where the extra is installed."""
    if model.readout != "head":
        return False
    return is_onnx_export(model) or (model.dtype == "int8" and model.fast and all(map(find_spec, TO_CONVERT)))


def require_installed(packages: Sequence[str]) -> None:
    if missing := [name for name in packages if not find_spec(name)]:
        raise InputError(f"ONNX models need {', '.join(missing)}. Install them with `pip install '.[onnx]'`.")


def graph_folder(spec: ScorerSpec) -> Path:
    """The export on this node's disk, or else the model's place in the cache, which exists once it is converted."""
    if is_onnx_export(spec.model):
        if spec.adapter:
            raise InputError(f"{spec.model.name} is an ONNX export, which takes no adapter.")
        return node_copy(location(spec.model.name))
    weights = [resolve_model(spec.model)[1], spec.adapter and folder_signature(spec.adapter)]
    makers = [FORMAT_VERSION, version("torch"), version("transformers")]
    key = [spec.model.name, str(spec.adapter), weights, spec.model.pooling, makers]
    return default_cache_dir() / "onnx" / hash_json(key)[:16]


class PlainTokenizer:
    """Answers the few calls that a head makes of transformers' tokenizer, which takes seconds to import."""

    def __init__(self, folder: Path) -> None:
        from tokenizers import Tokenizer

        note = require_format(folder / ONNX_NOTE, read_json(folder / ONNX_NOTE), FORMAT_VERSION)
        self.model_max_length: int = note["max_tokens"]
        with explaining(f"cannot read {folder / TOKENIZER}"):
            self._tokenizer = Tokenizer.from_buffer((folder / TOKENIZER).read_bytes())

    def __call__(self, texts: str | list[str], add_special_tokens: bool = True, **_: Any) -> dict[str, list[Any]]:
        if isinstance(texts, str):
            tokens = self._tokenizer.encode(texts, add_special_tokens=add_special_tokens)
            return {"input_ids": tokens.ids, "offset_mapping": tokens.offsets}
        rows = self._tokenizer.encode_batch_fast(texts, add_special_tokens=add_special_tokens)
        return {"input_ids": [row.ids for row in rows]}
