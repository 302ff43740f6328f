"""Parquet files, read and written a batch of rows at a time."""

import pickle
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from loco_ray.errors import InputError, located
from loco_ray.io.cells import flat_cell
from loco_ray.io.files import atomic
from loco_ray.io.storage import Location, open_bytes
from loco_ray.io.text import MB

_BATCH_ROWS = 8192
_FEWEST_ROWS = 64
_BATCH_BYTES = 128 * MB
_EXACT_IN_A_FLOAT = 2**53


def parquet_shape(path: Location) -> tuple[list[str], int]:
    """The columns' names, and the number of cells."""
    with _opened(path) as file:
        return file.schema_arrow.names, sum(chunk.num_values for group in _chunks(file) for chunk in group)


def unpacks_to_more_than(path: Location, limit: int) -> bool:
    """A value that repeats is stored once, so a small file can stand for gigabytes. None of them is kept here."""
    with _opened(path) as file:
        if sum(chunk.total_uncompressed_size for group in _chunks(file) for chunk in group) > limit:
            return True
        return any(size > limit for size in accumulate(batch.nbytes for batch in _batches(file)))


def _chunks(file: Any) -> list[list[Any]]:
    groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
    return [list(map(group.column, range(group.num_columns))) for group in groups]


def _batches(file: Any) -> Iterator[Any]:
    """Any row might be as large as all that its group stores, so a large group is taken in small batches."""
    largest = max((sum(chunk.total_uncompressed_size for chunk in group) for group in _chunks(file)), default=0)
    rows = min(_BATCH_ROWS, max(_FEWEST_ROWS, _BATCH_BYTES // max(1, largest)))
    return file.iter_batches(rows, use_threads=False)


def read_parquet(path: Location, keys: Sequence[str]) -> Iterator[dict[str, Any]]:
    """`keys` has one for each column that has a name."""
    with _opened(path) as file:
        for batch in _batches(file):
            named = batch.select(list(filter(str.strip, batch.schema.names)))
            yield from named.rename_columns(keys).to_pylist()


def write_parquet(path: Location, columns: Sequence[str], rows: Iterator[Sequence[Any]]) -> None:
    """A column's type is known only after its last value, so the rows wait in a scratch file until then."""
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
def _opened(path: Location) -> Iterator[Any]:
    with open_bytes(path) as file:
        try:
            yield pq.ParquetFile(file, buffer_size=MB, pre_buffer=False)
        except (InputError, MemoryError):
            raise
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise located(path, None, f"not a valid Parquet file: {error}") from None
