"""The numbers of a head, which turn a text's vector into log-odds, and where they start. It needs no torch."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from safetensors import safe_open

from loco_ray.io.storage import Location, on_disk

SCALE = 20.0
_FIRST_BIAS = -9.0
_UNRELATED = ("The train leaves at noon.", "green soup", "Why do volcanoes erupt?", "tax law", "I lost my old guitar")
_CROWDED = 0.3


class HeadWeights(NamedTuple):
    vectors: np.ndarray
    """[predicates, width]"""
    bias: np.ndarray
    centre: np.ndarray

    def as_arrays(self) -> list[np.ndarray]:
        """The weights, the bias and the centre: the log-odds are `unit(states - centre) @ weights.T + bias`."""
        return [SCALE * unit(self.vectors), self.bias, self.centre]


def head_weights(
    unit_states: Callable[[Sequence[str]], np.ndarray], wordings: Mapping[str, str], stored: Location | None
) -> HeadWeights:
    """The stored weights, in the order of `wordings`. A predicate that has none starts from its wording."""
    vectors: dict[str, np.ndarray] = {}
    bias: dict[str, float] = {}
    if stored:
        with on_disk(stored) as local, safe_open(local, "numpy") as file:
            names, centre = json.loads(file.metadata()["predicates"]), file.get_tensor("centre")
            vectors, bias = (dict(zip(names, file.get_tensor(key), strict=True)) for key in ("vectors", "bias"))
    new = [name for name in wordings if name not in vectors]
    states = unit_states([wordings[name] for name in new])
    if not stored:
        centre = _common_direction(unit_states(_UNRELATED), states)
    vectors |= zip(new, unit(states - centre), strict=True)
    return HeadWeights(
        np.array([vectors[name] for name in wordings], np.float32).reshape(len(wordings), len(centre)),
        np.array([bias.get(name, _FIRST_BIAS) for name in wordings], np.float32),
        centre.astype(np.float32),
    )


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def _common_direction(unrelated: np.ndarray, wordings: np.ndarray) -> np.ndarray:
    """A model that was not made for comparing texts puts them all near one direction, which is to be taken away."""
    cosines = (unrelated @ unrelated.T)[np.triu_indices(len(unrelated), 1)]
    return np.vstack([unrelated, wordings]).mean(0) if cosines.mean() > _CROWDED else np.zeros(unrelated.shape[1])
