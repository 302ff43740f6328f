"""A model that runs in this process, and is loaded when it is first asked."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from loco_ray.model.engines import Engine
from loco_ray.progress import Bar

_ITEMS_AT_ONCE = 1024


class LocalPool:
    def __init__(self, build: Callable[[], Engine]) -> None:
        self._build = build

    def map(self, items: Sequence[Any], title: str = "", unit: str = "statements", per_request: int = 0) -> list[Any]:
        size = per_request or _ITEMS_AT_ONCE
        results: list[Any] = []
        with Bar(title, len(items), unit) as bar:
            for start in range(0, len(items), size):
                encoded = self._engine.encode(items[start : start + size])
                results += self._engine.compute(encoded)
                bar.advance(len(encoded))
        return results

    @cached_property
    def _engine(self) -> Engine:
        return self._build()
