"""Opens a head for reading, on ONNX Runtime or on torch. It imports only the one that it uses."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from loco_ray.io.files import atomic, require_place, write_text
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.onnx.files import graph_folder, runs_on_onnx
from loco_ray.model.onnx.running import OnnxHead
from loco_ray.progress import say, warn

if TYPE_CHECKING:
    from loco_ray.model.head import PredicateHead


def open_head(spec: ScorerSpec, wordings: Mapping[str, str], on_onnx: bool = False) -> "OnnxHead | PredicateHead":
    """`on_onnx` asks for ONNX Runtime where the spec alone does not, as for the float32 twin of a model in int8."""
    if (on_onnx or runs_on_onnx(spec.model)) and (folder := _converted(spec, wordings)):
        return OnnxHead(spec, wordings, folder)
    from loco_ray.model.head import load_head

    return load_head(spec, wordings)


def _converted(spec: ScorerSpec, wordings: Mapping[str, str]) -> Path | None:
    """The folder of its graph, which is made if need be. None for a model that cannot be converted."""
    if (folder := graph_folder(spec)).exists():
        return folder
    if (failure := folder.with_suffix(".failed")).exists():
        return None
    from loco_ray.model.onnx.converting import Unconvertible, convert

    require_place(failure)  # It words the error of a cache that cannot be written.
    say("Converting the model for ONNX Runtime. The result is kept in the cache.")
    try:
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                with atomic(folder) as draft:
                    convert(spec, wordings, draft)
    except Unconvertible as error:
        warn(f"torch runs the model in place of ONNX Runtime, which may be slower: {error}")
        write_text(failure, f"{error}\n")  # Trying takes many seconds.
        return None
    return folder
