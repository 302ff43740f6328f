"""Matches the records of two files, whose texts a backend may encode."""

from collections.abc import Callable
from functools import partial

import numpy as np

from loco_ray.config.data import ColumnsConfig
from loco_ray.data.record_tables import known_in, open_known, open_records, records_of
from loco_ray.data.tables import Beliefs
from loco_ray.inference.matching import Match, match
from loco_ray.inference.model import Model
from loco_ray.io.columns import Columns
from loco_ray.io.storage import Location
from loco_ray.progress import Bar
from loco_ray.runs.backend import Backend


def match_files(
    model: Model,
    items: Location,
    against: Location,
    facts: Location | None,
    columns: ColumnsConfig,
    encode: Callable[[list[str]], np.ndarray] | None = None,
) -> tuple[Columns, list[Match], Beliefs]:
    """The items' table, a match for each of its rows, and the beliefs about all candidates."""
    tables = open_records(items, columns), open_records(against, columns)
    left, right = records_of(*tables, columns)
    known = known_in(open_known(facts), left, right, model.rule_base.relations[0]) if facts else {}
    return tables[0], *match(model, left, right, known, encode)


def vectors_on(backend: Backend, model: Model, texts: list[str]) -> np.ndarray:
    """The texts' vectors, in order. The backend's session must be open."""
    shards = [(start, texts[start : start + model.batch_size]) for start in range(0, len(texts), model.batch_size)]
    found = {}
    with Bar("Encoding", len(texts), "records") as bar:
        for start, vectors in backend.map_shards(partial(_encoded, model), shards, holds="model"):
            found[start] = vectors
            bar.advance(len(vectors))
    return np.concatenate([found[start] for start, _ in shards])


def _encoded(model: Model, shard: tuple[int, list[str]]) -> tuple[int, np.ndarray]:
    return shard[0], model.vectors(shard[1])
