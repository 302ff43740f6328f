"""Correctors revise beliefs so that they contradict less. This table is light to import, and they are not."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from loco_ray.errors import InputError, suggest

if TYPE_CHECKING:
    from loco_ray.inference.corrector import Corrector

CORRECTORS = {
    "exact": "loco_ray.inference.exact:ExactCorrector",
    "flip": "loco_ray.inference.flip:FlipCorrector",
    "maxsat": "loco_ray.inference.concord:ConcordCorrector",
}


def find_corrector(method: str) -> "type[Corrector]":
    if method not in CORRECTORS:
        raise InputError(f"unknown corrector {method!r}.{suggest(method, CORRECTORS)} Known: {', '.join(CORRECTORS)}.")
    return resolve_name(CORRECTORS[method])
