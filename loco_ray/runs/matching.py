"""Matches two tables' files, whose texts a backend encodes, and writes the items with their matches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from loco_ray.config.data import ColumnsConfig
from loco_ray.data.record_tables import known_in, open_known, open_records, records_of
from loco_ray.data.tables import Beliefs
from loco_ray.inference.matching import Match, match
from loco_ray.inference.model import Model
from loco_ray.io.columns import Columns
from loco_ray.io.names import given_names
from loco_ray.io.storage import Location, remove
from loco_ray.io.tables import write_rows
from loco_ray.progress import Bar
from loco_ray.runs.backend import Backend


class Matched(NamedTuple):
    items: Columns
    matches: list[Match]
    beliefs: Beliefs

    def save(self, out: Location, abstain_below: float) -> None:
        """Each item's own cells, with its `object`, its `confidence`, and under a threshold whether it `abstained`."""
        added, own = [*Match._fields[1:], *["abstained"] * bool(abstain_below)], self.items.header.all_columns
        names = [*given_names(own.values(), added).values(), *added]

        def row(cells: list[Any], found: Match) -> dict[str, Any]:
            abstained = found.confidence is not None and found.confidence < abstain_below
            return dict(zip(names, (*cells, found.object, found.confidence, abstained), strict=False))

        rows = zip(*(self.items.cells(key).cells() for key in own), self.matches, strict=True)
        write_rows(out, names, (row(cells, found) for *cells, found in rows))


def match_files(
    model: Model,
    items: Location,
    against: Location,
    facts: Location | None,
    columns: ColumnsConfig,
    encode: Callable[[list[str]], np.ndarray] | None = None,
) -> Matched:
    tables = open_records(items, columns), open_records(against, columns)
    left, right = records_of(*tables, columns)
    known = known_in(open_known(facts), left, right, model.rule_base.relations[0]) if facts else {}
    return Matched(tables[0], *match(model, left, right, known, encode))


def vectors_on(backend_for: Callable[[int], Backend], model: Model, out: Location, texts: list[str]) -> np.ndarray:
    """The texts' vectors, in order. Ray's log stays beside the output only after a failure."""
    backend, log = backend_for(len(texts)), out.absolute().with_name(f"{out.name}.ray.log")
    shards = [(start, texts[start : start + model.batch_size]) for start in range(0, len(texts), model.batch_size)]
    found = {}
    with backend.session(log), Bar("Encoding", len(texts), "records") as bar:
        backend.require_shared({"the model": model.spec.model.name, "the adapter": model.spec.adapter})
        for start, vectors in backend.map_shards(_ShardEncoder(model), shards, holds="model"):
            found[start] = vectors
            bar.advance(len(vectors))
    remove(log)
    return np.concatenate([found[start] for start, _ in shards])


@dataclass(frozen=True)
class _ShardEncoder:
    model: Model

    def __call__(self, shard: tuple[int, list[str]]) -> tuple[int, np.ndarray]:
        return shard[0], self.model.vectors(shard[1])
