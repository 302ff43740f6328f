"""Runs a head with ONNX Runtime. Once it is converted, neither torch nor transformers is imported."""

import os
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from loco_ray.errors import located
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.head_weights import head_weights, unit
from loco_ray.model.onnx.files import FLOAT32, INT8, TO_RUN, PlainTokenizer, require_installed
from loco_ray.model.pooling_recipe import Encoded, find_recipe, stored_head

_BATCH_TOKENS = 512
_SLOW_FUSIONS = ["SkipLayerNormFusion", "BiasGeluFusion"]  # Each is slower than the two kernels that it joins.
_lanes = ContextVar[ThreadPoolExecutor | None]("lanes", default=None)


class OnnxHead:
    """What `PredicateHead` is to a reader."""

    def __init__(self, spec: ScorerSpec, wordings: Mapping[str, str], folder: Path) -> None:
        self.columns = {name: number for number, name in enumerate(wordings)}
        self._tokenizer, self._recipe = PlainTokenizer(folder), find_recipe(spec.model, spec.adapter)
        self._session = open_session(folder / (INT8 if spec.model.dtype == "int8" else FLOAT32))
        self._batch_tokens = spec.model.batch_tokens or _BATCH_TOKENS
        stored = stored_head(spec.model, spec.adapter)
        self._arrays = head_weights(lambda texts: self.unit_states(self.encode(texts)), wordings, stored).as_arrays()

    def encode(self, texts: Sequence[str]) -> list[Encoded]:
        return self._recipe.encode(self._tokenizer, texts, self._tokenizer.model_max_length)

    def log_odds(self, rows: Sequence[Encoded]) -> np.ndarray:
        weights, bias, centre = self._arrays
        return (unit(self.unit_states(rows) - centre) @ weights.T + bias).astype(float)

    def unit_states(self, rows: Sequence[Encoded]) -> np.ndarray:
        """A batch holds texts of one length, so nothing is padded. Each core takes whole batches."""
        by_length = defaultdict(list)
        for place, row in enumerate(rows):
            by_length[len(row["input_ids"])].append(place)
        batches = []
        for length, places in by_length.items():
            size = max(1, self._batch_tokens // length)
            batches += [places[start : start + size] for start in range(0, len(places), size)]
        states = np.zeros((len(rows), self._session.get_outputs()[1].shape[1]), np.float32)

        def read(places: list[int]) -> None:
            inputs = unpadded([rows[place]["input_ids"] for place in places])
            states[places] = self._session.run(["vector"], inputs)[0]

        with on_cores() as lanes:
            list(lanes.map(read, batches))
        return states

    def as_arrays(self) -> list[np.ndarray]:
        return self._arrays


def unpadded(rows: Sequence[Sequence[int]]) -> dict[str, np.ndarray]:
    """A graph's inputs, for rows of one length."""
    ids = np.array(rows, np.int64)
    return {"input_ids": ids, "attention_mask": np.ones_like(ids)}


def open_session(graph: Path) -> Any:
    """A session that runs on its caller's thread. Several threads may call it at once."""
    require_installed(TO_RUN)
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # For a program that imported it before we did.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.enable_mem_pattern = False  # It would keep a plan for every shape.
    try:
        return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], disabled_optimizers=_SLOW_FUSIONS)
    except Exception as error:  # Its errors share no base class.
        raise located(graph, None, f"ONNX Runtime cannot load it: {' '.join(str(error).split())[:300]}") from error


@contextmanager
def on_cores(count: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """The threads, one a core, that every head runs on within it. Work that still waits at its end is dropped."""
    if lanes := _lanes.get():
        yield lanes
        return
    token = _lanes.set(lanes := ThreadPoolExecutor(count or _cores()))
    try:
        yield lanes
    finally:
        _lanes.reset(token)
        lanes.shutdown(cancel_futures=True)


def _cores() -> int:
    """As many as a backend has left torch with, or as torch would take."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdigit():
        return max(1, int(given))
    from joblib import cpu_count

    return cpu_count()
