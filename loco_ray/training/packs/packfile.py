"""Packs as Arrow rows and Parquet files."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from loco_ray.errors import located
from loco_ray.io.files import read_bytes
from loco_ray.io.storage import Location
from loco_ray.records import Group, Pack

FORMAT_VERSION = 2

_GROUP = pa.struct(
    {
        "objective": pa.string(),
        "shape": pa.string(),
        "slots": pa.list_(pa.int32()),
        "weights": pa.list_(pa.float32()),
        "count": pa.float64(),
        "origin": pa.string(),
    }
)
_SCHEMA = pa.schema(
    {
        "subject": pa.string(),
        "optional": pa.bool_(),
        "texts": pa.list_(pa.string()),
        "groups": pa.list_(_GROUP),
        "document": pa.string(),
        "rewordings": pa.list_(pa.list_(pa.string())),
        "affirmations": pa.list_(pa.string()),
        "documents": pa.list_(pa.string()),
    }
)


def to_table(packs: Iterable[Pack]) -> pa.Table:
    rows = [
        vars(pack) | {"groups": [vars(group) | {"slots": group.slots.ravel()} for group in pack.groups]}
        for pack in packs
    ]
    return pa.Table.from_pylist(rows, _SCHEMA)


class PackTable:
    """Packs by number. They stay in Arrow's compact form until one is asked for."""

    def __init__(self, table: pa.Table) -> None:
        self._table = table
        self.optional = np.array(table["optional"].to_pylist(), bool)

    @classmethod
    def of(cls, packs: Iterable[Pack]) -> "PackTable":
        return cls(to_table(packs))

    @classmethod
    def read(cls, files: Sequence[Location]) -> "PackTable":
        return cls(pa.concat_tables([_SCHEMA.empty_table(), *map(_read_file, files)]))

    def __len__(self) -> int:
        return self._table.num_rows

    def __getitem__(self, number: int) -> Pack:
        (row,) = self._table.slice(number, 1).to_pylist()
        row["groups"] = [_group(group) for group in row["groups"]]
        return Pack(**{name: value for name, value in row.items() if value is not None})  # A column may be absent.


def _read_file(path: Location) -> pa.Table:
    try:
        return pq.read_table(pa.BufferReader(read_bytes(path)), schema=_SCHEMA)
    except (OSError, pa.ArrowInvalid):
        raise located(path, None, "these packs are damaged. Give the command again, and they are made anew.") from None


def _group(row: dict[str, Any]) -> Group:
    weights = np.array(row["weights"], np.float32)
    slots = np.array(row["slots"], np.int64).reshape(len(weights), -1)
    return Group(row["objective"], row["shape"], slots, weights, row["count"], row["origin"])
