"""How much the negated sentence counts for `exact`, as a run or an export keeps it for predicting."""

from loco_ray.errors import located
from loco_ray.io.files import read_json, require_format, write_json
from loco_ray.io.storage import Location, remove

FILE_NAME = "correction.json"
FORMAT_VERSION = 1
FULL = 1.0


def store_negation_weight(folder: Location, weight: float) -> None:
    if weight == FULL:
        remove(folder / FILE_NAME)
    else:
        write_json(folder / FILE_NAME, {"format_version": FORMAT_VERSION, "negation_weight": weight})


def stored_negation_weight(folder: Location) -> float:
    if not (path := folder / FILE_NAME).exists():
        return FULL
    document = require_format(path, read_json(path), FORMAT_VERSION)
    try:
        return float(document["negation_weight"])
    except (KeyError, TypeError, ValueError):
        raise located(path, None, "is damaged: it lacks a negation_weight.") from None
