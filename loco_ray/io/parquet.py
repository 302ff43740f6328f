"""Parquet files, read and written a batch of rows at a time."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from loco_ray.errors import InputError, located
from loco_ray.io.cells import flat_cell
from loco_ray.io.files import atomic
from loco_ray.io.rows import Table, keyed_table, keys_by_name
from loco_ray.io.storage import Location, open_bytes
from loco_ray.io.text import MB

MAX_CELLS = 100_000_000

_BATCH_ROWS = 8192
_FEW_ROWS, _MANY_ROWS = 64, 65_536
_EXACT_IN_A_FLOAT = 2**53


def parquet_table(path: Location) -> Table:
    with _opened(path) as file:
        names, cells = file.schema_arrow.names, sum(chunk.num_values for chunk in _chunks(file))
    if cells > MAX_CELLS:
        raise located(path, None, f"this table is over the limit of {MAX_CELLS:,} cells.")
    keys = keys_by_name(path, [(None, names)])

    def rows() -> Iterator[dict[str, Any]]:
        with _opened(path) as file:
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                yield from batch.rename_columns([keys[name] for name in names]).to_pylist()

    return keyed_table(path, None, keys, enumerate(rows(), 1))


def unpacks_to_more_than(path: Location, limit: int) -> bool:
    """Whether the values take more bytes than this. One that repeats is stored once, so a small file can be vast."""
    with _opened(path) as file:
        chunks = _chunks(file)
    if sum(chunk.total_uncompressed_size for chunk in chunks) > limit:
        return True
    texts = [chunk for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"]
    as_differences = {chunk.path_in_schema for chunk in texts if "DELTA" in str(chunk.encodings)}
    still_packed = {chunk.path_in_schema for chunk in texts} - as_differences
    with _opened(path, read_dictionary=list(still_packed)) as file:
        batches = file.iter_batches(_FEW_ROWS if as_differences else _MANY_ROWS, use_threads=False)
        return any(size > limit for size in accumulate(sum(map(_unpacked_size, b.columns)) for b in batches))


def _chunks(file: Any) -> list[Any]:
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    return [group.column(number) for group in groups for number in range(group.num_columns)]


def _unpacked_size(values: Any) -> int:
    kind = values.type
    if pa.types.is_dictionary(kind) and not pa.types.is_primitive(kind.value_type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    if pa.types.is_struct(kind):
        return sum(map(_unpacked_size, values.flatten()))
    return _unpacked_size(values.values) if pa.types.is_nested(kind) else values.nbytes


def write_parquet(path: Location, columns: Sequence[str], rows: Iterator[Sequence[Any]]) -> None:
    """Writes the rows, which wait in a scratch file until every column's type is known."""
    types = [_ColumnType() for _ in columns]
    batches = 0
    with atomic(path) as draft, tempfile.TemporaryFile(dir=draft.parent) as scratch:
        while batch := list(zip(*islice(rows, _BATCH_ROWS), strict=True)):
            for column_type, values in zip(types, batch, strict=True):
                column_type.widen(values)
            pickle.dump(batch, scratch)
            batches += 1
        scratch.seek(0)
        schema = pa.schema(zip(columns, [column_type.arrow for column_type in types], strict=True))
        with pq.ParquetWriter(draft, schema) as writer:
            for _ in range(batches):
                writer.write_batch(pa.record_batch(list(map(_array, pickle.load(scratch), schema.types)), schema))


class _ColumnType:
    """The type that holds every value so far. Where no other does without loss, it is text."""

    def __init__(self) -> None:
        self.arrow = pa.null()
        self._kinds: set[type] = set()
        self._fits_floats = True

    def widen(self, values: Sequence[Any]) -> None:
        kinds = set(map(type, values)) - {type(None)}
        self._kinds |= {float if issubclass(kind, float) else kind for kind in kinds}
        if int in kinds:
            self._fits_floats &= all(abs(value) <= _EXACT_IN_A_FLOAT for value in values if type(value) is int)
        so_far = pa.schema({"": self.arrow})
        self.arrow = pa.string()
        # Left to itself, pyarrow would cut the time off a datetime that follows a date.
        if len(self._kinds) < 2 or (self._kinds == {int, float} and self._fits_floats):
            with suppress(pa.ArrowException, OverflowError, TypeError):
                these = pa.schema({"": pa.array(values).type})
                both = pa.unify_schemas([so_far, these], promote_options="permissive").types[0]
                if "struct<>" not in str(both):  # Parquet has no empty object.
                    self.arrow = both


def _array(values: Sequence[Any], arrow_type: Any) -> Any:
    if arrow_type == pa.string():
        values = [None if value is None else str(flat_cell(value)) for value in values]
    return pa.array(values, arrow_type)


@contextmanager
def _opened(path: Location, **options: Any) -> Iterator[Any]:
    with open_bytes(path) as file:
        try:
            yield pq.ParquetFile(file, buffer_size=MB, pre_buffer=False, **options)
        except (InputError, MemoryError):
            raise
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise located(path, None, f"not a valid Parquet file: {error}") from None
