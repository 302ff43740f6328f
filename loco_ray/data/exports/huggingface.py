"""Hugging Face data sets, whose labels are numbers. The names lie in the file's metadata, or in a file beside it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from loco_ray.data.exports.export import Annotation, Export, Record, Sample
from loco_ray.data.items.class_numbers import are_flags, listed_numbers, whole_number
from loco_ray.errors import located
from loco_ray.io.cells import is_missing, name_key
from loco_ray.io.jsontext import read_saved_json
from loco_ray.io.rows import keyed_table, keys_by_name, with_keys
from loco_ray.io.storage import Location, StorePath, open_bytes
from loco_ray.io.tables import Table

_INFO_FILES = ("dataset_info.json", "dataset_infos.json")


def class_labels(sample: Sample) -> Export | None:
    names = {key: listed for key, listed in class_names(sample.path).items() if sample.has(key)}
    if not names:
        return None
    flagged = {key for key in names if are_flags([record.get(key) for record in sample.records], len(names[key]))}

    def annotations(record: Record) -> list[Annotation]:
        answers = {key: with_names(record.get(key), listed, key in flagged) for key, listed in names.items()}
        return [Annotation(answers, annotator=None)]

    return Export("Hugging Face", annotations, empty_means_nothing=True)


def arrow_file(path: Location) -> Table | None:
    """The table in a file that `save_to_disk` wrote."""
    if path.suffix.lower() != ".arrow":
        return None
    with _arrow_stream(path) as stream:
        keys = keys_by_name(path, [(None, stream.schema.names)])

    def rows() -> Iterator[Record]:
        with _arrow_stream(path) as stream:
            yield from (with_keys(record, keys) for batch in stream for record in batch.to_pylist())

    return keyed_table(path, None, keys, enumerate(rows(), 1))


def class_names(path: Location) -> dict[str, list[str]]:
    """The names of each `ClassLabel` column, or list of them, by key."""
    features = _own_features(path) or _features_beside(path)
    found = {name_key(column): _names_in(feature) for column, feature in features.items()}
    return {key: names for key, names in found.items() if names}


def with_names(cell: Any, names: list[str], is_flags: bool = False) -> Any:
    """The cell with names for its numbers. None for -1, which marks a row whose label is withheld."""
    if is_missing(cell):
        return None
    numbers = listed_numbers(cell)
    if numbers is None:
        number = whole_number(cell)
        return cell if number is None else _name_of(number, names)
    if is_flags:
        return [name for name, flag in zip(names, numbers, strict=True) if flag]
    return None if -1 in numbers else [_name_of(number, names) for number in numbers]


def _name_of(number: int, names: list[str]) -> str | None:
    if not -1 <= number < len(names):
        raise ValueError(f"the label is {number}, and only 0 to {len(names) - 1} have names")
    return None if number == -1 else names[number]


def _names_in(feature: Any) -> list[str] | None:
    if isinstance(feature, list) and len(feature) == 1:
        return _names_in(feature[0])
    if not isinstance(feature, dict):
        return None
    if feature.get("_type") == "ClassLabel":
        return feature.get("names")
    return _names_in(feature.get("feature"))


def _own_features(path: Location) -> dict[str, Any]:
    if path.suffix.lower() == ".arrow":
        with _arrow_stream(path) as stream:
            metadata = stream.schema.metadata
    elif path.suffix.lower() == ".parquet":
        import pyarrow.parquet as pq

        with open_bytes(path) as file:
            metadata = pq.read_schema(file).metadata
    else:
        return {}
    try:
        return dict(json.loads((metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {}))
    except (ValueError, TypeError, AttributeError):
        raise located(path, None, "its 'huggingface' metadata, which names the labels, is damaged.") from None


def _features_beside(path: Location) -> dict[str, Any]:
    if not isinstance(path, Path | StorePath):
        return {}
    for file in (path.parent / name for name in _INFO_FILES):
        if file.exists() and isinstance(info := read_saved_json(file), dict):
            # The second file has an entry for each configuration, and other programs use the first name too.
            entries = [info] if "features" in info else list(info.values())
            features = [entry.get("features") for entry in entries if isinstance(entry, dict)]
            if features and isinstance(features[0], dict) and all(each == features[0] for each in features):
                return features[0]
    return {}


@contextmanager
def _arrow_stream(path: Location) -> Iterator[Any]:
    import pyarrow as pa

    with open_bytes(path) as file:
        try:
            yield pa.ipc.open_stream(file)
        except (pa.ArrowException, OSError) as error:
            raise located(path, None, f"not an Arrow stream: {error}") from None
