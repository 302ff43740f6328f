"""How often a model that computes in fewer bits gives the answers that it would give in float32."""

import random
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.askings import Asking
from loco_ray.model.engines import Ask, Engine, ModelPool
from loco_ray.model.hub import model_source
from loco_ray.model.onnx.files import runs_on_onnx

FEWER_BITS = ("bfloat16", "int8")
_SAMPLE_SIZE = 256
_MEMORY_PER_STORED_BYTE = 3  # Weights stored in 16 bits, as float32, and room to work.


class Compared(NamedTuple):
    """Its result is how many of the items get the same answer in float32, or None where that cannot be tried."""

    items: Sequence[Any]


def comparable(build: Callable[[ScorerSpec], Engine], spec: ScorerSpec) -> Engine:
    return _Comparing(build, spec) if spec.model.dtype in FEWER_BITS else build(spec)


class _Comparing:
    def __init__(self, build: Callable[[ScorerSpec], Engine], spec: ScorerSpec) -> None:
        self._build, self._spec, self._engine = build, spec, build(spec)

    def answer(self, result: Any) -> Any:
        return self._engine.answer(result)

    def encode(self, items: Sequence[Any]) -> list[Any]:
        encoded = iter(self._engine.encode([item for item in items if not isinstance(item, Compared)]))
        return [item if isinstance(item, Compared) else next(encoded) for item in items]

    def compute(self, encoded: Sequence[Any]) -> list[Any]:
        results = iter(self._engine.compute([item for item in encoded if not isinstance(item, Compared)]))
        return [self._alike(item.items) if isinstance(item, Compared) else next(results) for item in encoded]

    def _alike(self, items: Sequence[Any]) -> int | None:
        if not self._has_room_for_float32():
            return None
        exact = self._build(self._spec.in_dtype("float32"))
        ours, theirs = (engine.compute(engine.encode(items)) for engine in (self._engine, exact))
        return sum(np.array_equal(self.answer(a), self.answer(b)) for a, b in zip(ours, theirs, strict=True))

    def _has_room_for_float32(self) -> bool:
        stored = sum(path.stat().st_size for path in Path(model_source(self._spec.model)).iterdir() if path.is_file())
        free = psutil.virtual_memory().available
        if not runs_on_onnx(self._spec.model):
            import torch

            from loco_ray.model.devices import default_device

            free = torch.cuda.mem_get_info()[0] if default_device().type == "cuda" else free
        return free > _MEMORY_PER_STORED_BYTE * stored


def compared(engine: Engine, items: Sequence[Any]) -> tuple[int, int] | None:
    """As `SamplingPool.agreement`, where all the items are at hand."""
    sample = random.Random(0).sample(items, min(len(items), _SAMPLE_SIZE))
    (alike,) = engine.compute([Compared(sample)])
    return None if alike is None else (alike, len(sample))


class SamplingPool:
    """A pool that keeps an even sample of the statements and texts that pass through it."""

    def __init__(self, pool: ModelPool) -> None:
        self._pool, self._random = pool, random.Random(0)
        self._sample: list[Any] = []
        self._seen = 0

    def map(self, items: Sequence[Any], title: str = "", unit: str = "statements", per_request: int = 0) -> list[Any]:
        results = self._pool.map(items, title, unit, per_request)
        for item in items:
            if type(item) in (str, Ask, Asking, tuple):  # The last is a premise and a hypothesis.
                self._seen += 1
                if len(self._sample) < _SAMPLE_SIZE:
                    self._sample.append(item)
                elif (place := self._random.randrange(self._seen)) < _SAMPLE_SIZE:
                    self._sample[place] = item
        return results

    def agreement(self) -> tuple[int, int] | None:
        """How many of the sample are answered as in float32, and its size."""
        (alike,) = self._pool.map([Compared(self._sample)]) if self._sample else [None]
        return None if alike is None else (alike, len(self._sample))


def in_words(dtype: str, agreement: tuple[int, int] | None) -> str:
    if not agreement:
        return f"{dtype} was not compared with float32: nothing new was asked, or a float32 copy would not fit."
    return f"In {dtype}, {agreement[0]:,} of {agreement[1]:,} sampled answers are those of float32."
