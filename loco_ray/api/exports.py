"""Exporting a run."""

from typing import Any, Literal

from loco_ray.api.inputs import as_location
from loco_ray.api.models import Folder
from loco_ray.errors import InputError
from loco_ray.runs import export as exporting
from loco_ray.runs.runfolder import RunFolder


def export(
    folder: Folder,
    out: Folder,
    *,
    format: Literal["transformers", "onnx"] = "transformers",
    dtype: Literal["auto", "float32", "bfloat16"] = "auto",
    tolerance: float = 0.05,
    force: bool = False,
) -> dict[str, Any]:
    """The figures of the check on a new folder `out`, which holds the run's model, rules and calibration.

    A failed check or gate raises an error, and nothing is written.
    """
    if format not in ("transformers", "onnx") or dtype not in ("auto", "float32", "bfloat16"):
        raise InputError("the format is transformers or onnx, and the dtype is auto, float32 or bfloat16.")
    return exporting.export(RunFolder(as_location(folder)), as_location(out), dtype, tolerance, force, format == "onnx")
