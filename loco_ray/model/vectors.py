"""An encoder's vectors of texts, which are kept on disk so that each text is read once."""

import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from loco_ray.errors import located
from loco_ray.io.files import default_cache_dir, folder_signature, hash_json
from loco_ray.io.storage import Location, location
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.engines import ModelPool
from loco_ray.model.head_weights import unit
from loco_ray.model.pooling_recipe import stored_head
from loco_ray.progress import Bar

_CACHE_VERSION = 1
_TEXTS_PER_COMMIT = 4096
_IN_MEMORY = Path(":memory:")
_STORED_AS = np.float16


class Vectors(NamedTuple):
    """The model's log-odds are `texts @ weights.T + bias`."""

    texts: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    are_wordings: bool = False
    """Whether the weights only point at each predicate's words, as those of a head that was never tuned do."""


class VectorEngine:
    """A text in; its state out, of length 1. None gives the head's weights, bias and centre."""

    def __init__(self, spec: ScorerSpec, wordings: Mapping[str, str]) -> None:
        from loco_ray.model.head_loading import open_head

        self._head = open_head(spec, wordings)

    def encode(self, items: Sequence[str | None]) -> list[Any]:
        rows = iter(self._head.encode([item for item in items if item is not None]))
        return [None if item is None else next(rows) for item in items]

    def compute(self, encoded: Sequence[Any]) -> list[Any]:
        states = iter(self._head.unit_states([row for row in encoded if row is not None]).astype(_STORED_AS))
        return [self._head.as_arrays() if row is None else next(states) for row in encoded]

    def answer(self, result: Any) -> Any:
        return result


def read_vectors(
    spec: ScorerSpec,
    pool: ModelPool,
    texts: Sequence[str],
    cache_dir: Location | None = None,
    title: str = "Encoding",
    keeps: bool = True,
) -> Vectors:
    """The vectors of texts that fit the model. `pool` runs a `VectorEngine`, and gets those that are not cached."""
    folder = cache_dir if isinstance(cache_dir, Path) else default_cache_dir()  # SQLite needs a disk.
    files = [folder_signature(path) for path in (spec.adapter, location(spec.model.name)) if path]
    path = (
        folder / "vectors" / f"{hash_json([_CACHE_VERSION, spec.model.model_dump(), str(spec.adapter), files])}.sqlite"
    )
    ((weights, bias, centre),) = pool.map([None])
    try:
        states = _states(path if keeps else _IN_MEMORY, pool, texts, title).reshape(len(texts), len(centre)) - centre
    except sqlite3.DatabaseError as error:
        raise located(path, None, f"this cache is unusable: {error}. Delete it, or choose another cache_dir.") from None
    return Vectors(unit(states), weights, bias, are_wordings=not stored_head(spec.model, spec.adapter))


def _states(path: Path, pool: ModelPool, texts: Sequence[str], title: str) -> np.ndarray:
    """A text is filed under its hash, and is itself not stored."""
    keys = {text: blake2b(text.encode(errors="replace"), digest_size=16).digest() for text in texts}
    with suppress(OSError):  # SQLite reports a folder that could not be made.
        path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path, timeout=60)) as store:
        store.execute("CREATE TABLE IF NOT EXISTS states (key BLOB PRIMARY KEY, state BLOB)")
        query = "SELECT state FROM states WHERE key = ?"
        found = {text: row[0] for text, key in keys.items() if (row := store.execute(query, [key]).fetchone())}
        new = [text for text in keys if text not in found]
        with Bar(title if new else "", len(new), "texts") as bar:
            for chunk in (new[start : start + _TEXTS_PER_COMMIT] for start in range(0, len(new), _TEXTS_PER_COMMIT)):
                found |= {text: state.tobytes() for text, state in zip(chunk, pool.map(chunk), strict=True)}
                with store:
                    store.executemany("REPLACE INTO states VALUES (?, ?)", [(keys[t], found[t]) for t in chunk])
                bar.advance(len(chunk))
    return np.frombuffer(b"".join(map(found.__getitem__, texts)), _STORED_AS)
