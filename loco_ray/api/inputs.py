"""Dicts, lists and DataFrames as the files that they stand for, so that the same readers check them."""

import io
import json
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any, TypeAlias, cast

from loco_ray.config.data import ColumnsConfig
from loco_ray.config.loading import load_section
from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.data.belief_files import belief_rows
from loco_ray.data.dataset import Dataset, read_dataset
from loco_ray.data.exports.huggingface import with_names
from loco_ray.data.facts import read_facts
from loco_ray.data.items.table import Habits, role_of_strings
from loco_ray.errors import InputError
from loco_ray.io.storage import Location, StorePath, location
from loco_ray.records import Belief, Facts
from loco_ray.rules.cases import fact_table
from loco_ray.rules.check import require_consistent
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.rulebase import RuleBase

Source: TypeAlias = str | os.PathLike[str] | StorePath | Mapping[str, Any] | Iterable[Any]
"""A path or URI, a DataFrame, a list of rows, or a dict."""
Rules = Source | Sequence[Source] | RuleBase
"""One rule base, or a list of several that are combined."""

_FILE_NAME = re.compile(r"\.(csv|tsv|txt|json|jsonl|ndjson|parquet|xls[xm]?|ods)(\?.*)?$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class InMemory:
    """Answers the calls that a reader makes of a path. In a table, a message's line is the row, counted from 1."""

    name: str
    suffix: str
    text: str = ""
    frame: Any = None
    """A table, in place of the text. Readers of whole columns take it as it is."""

    @cached_property
    def content(self) -> bytes:
        rows = () if self.frame is None else _rows_of(self.frame)
        return (self.text + "".join(f"{_json(row, self.name)}\n" for row in rows)).encode(errors="backslashreplace")

    def __str__(self) -> str:
        return self.name

    @property
    def row_numbers(self) -> range:
        return range(1, self.content.count(b"\n") + 1)

    def read_bytes(self) -> bytes:
        return self.content

    def open(self, mode: str = "r", **options: Any) -> Any:
        file = io.BytesIO(self.content)
        return file if mode == "rb" else io.TextIOWrapper(file, **options)

    def stat(self) -> Any:
        size = len(self.content) if self.frame is None else self.frame.memory_usage().sum()
        return SimpleNamespace(st_size=size)


def as_file(source: Source, name: str) -> Location:
    """The source as a file that a reader can open. `name` is the argument's: rules, facts, items or beliefs."""
    if isinstance(source, InMemory):
        return cast(Location, source)
    if isinstance(source, str | os.PathLike | StorePath):
        return as_location(source)
    if isinstance(source, Mapping) and name == "rules":  # As a YAML file holds them.
        file = InMemory(name, ".yaml", _json(source, name, indent=1))
    elif isinstance(source, Mapping) and name == "facts" and _is_nested(source):
        file = InMemory(name, ".json", _json(source, name, indent=1))
    else:
        file = InMemory(name, ".jsonl", frame=_as_frame(source, name))
    return cast(Location, file)


def as_dataset(
    rule_base: RuleBase,
    items: Source | None,
    facts: Source | None = None,
    pairs: Source | None = None,
    columns: Mapping[str, Any] | None = None,
    habits: Habits | None = None,
    unlisted: str = "false",
    with_labels: bool = True,
) -> Dataset:
    """The `Dataset` of these sources.

    A lone string is the name of a file, unless there are `habits`: a model may be asked about one text.
    """
    if items is not None and (habits is not None or not isinstance(items, str)):
        strings, items = plain_strings(with_named_columns(items))
        if strings is not None:
            items = {role_of_strings(strings, habits or Habits()): strings}
    named = {"items": items, "facts": facts, "pairs": pairs}
    files = {name: as_file(with_named_columns(each), name) for name, each in named.items() if each is not None}
    return read_dataset(
        rule_base, **files, columns=as_columns(columns), habits=habits, closes=closes(unlisted), with_labels=with_labels
    )


def known_facts(
    facts: Source | None, rule_base: RuleBase | None, columns: Mapping[str, Any] | None, checked: bool = True
) -> Facts:
    """The facts that a user gives as known.

    If they are `checked`, facts that contradict the hard rules are an error.
    """
    if facts is None:
        return {}
    file = as_file(facts, "facts")
    listed = read_facts(file, rule_base, as_columns(columns))
    if rule_base and checked:
        require_consistent(rule_base, listed, file)
    return fact_table(listed)


def require_rules_or_questions(rules: object, questions: object, **for_rules: object) -> None:
    if rules is None and questions is None:
        raise InputError("give --rules, or else --questions.")
    given = [name for name, value in {"rules": rules, **for_rules}.items() if value is not None]
    if given and questions is not None:
        raise InputError(f"--{given[0]} does not go with --questions.")


def as_location(path: str | os.PathLike[str] | StorePath) -> Location:
    return location(path if isinstance(path, StorePath) else os.fspath(path))


def plain_strings(source: Any) -> tuple[list[str] | None, Source]:
    """The strings, if the source is a list or the like of nothing else; and the source, fit to be read again."""
    import pandas as pd

    if isinstance(source, str) and not _FILE_NAME.search(source):
        source = [source]
    if isinstance(source, str | os.PathLike | StorePath | InMemory | Mapping) or hasattr(source, "columns"):
        return None, source
    listed = list(source)
    if any(isinstance(each, Mapping) for each in listed):
        return None, listed
    for number, each in enumerate(listed, 1):
        if not pd.api.types.is_scalar(each):
            raise InputError(f"items: item {number} is a {type(each).__name__}; expected a text, or a dict for a row.")
        if pd.isna(each) or not str(each).strip():
            raise InputError(f"items: item {number} is empty.")
    return list(map(str, listed)), listed


def _as_frame(source: Any, name: str) -> Any:
    import pandas as pd

    if hasattr(source, "to_pandas"):
        source = _with_class_names(source.to_pandas(), getattr(source, "features", {}))
    elif isinstance(source, Sequence) and source and isinstance(source[0], Belief):  # Such as a slice of a result.
        columns, rows = belief_rows(source)
        source = pd.DataFrame(rows, columns=columns)
    try:
        if isinstance(source, pd.DataFrame):
            frame = source.reset_index() if any(source.index.names) else source
        else:  # As objects, or one gap would turn a column of whole numbers into fractions.
            frame = pd.DataFrame(source if isinstance(source, Mapping) else list(source), dtype=object)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name}: expected a path, a DataFrame, a list of rows or a dict of columns: {error}"
        ) from None
    if frame.columns.has_duplicates:
        raise InputError(f"{name}: the column {frame.columns[frame.columns.duplicated()][0]!r} appears twice.")
    return frame


def _with_class_names(frame: Any, features: Mapping[str, Any]) -> Any:
    """The frame with its classes' names, of which a Hugging Face data set's `to_pandas` leaves only numbers."""
    for column, feature in features.items():
        if names := getattr(getattr(feature, "feature", feature), "names", None):
            frame[column] = [
                with_names(_plain(cell) if hasattr(cell, "tolist") else cell, names) for cell in frame[column]
            ]
    return frame


def _rows_of(frame: Any) -> list[dict[str, Any]]:
    frame = frame.astype(frame.select_dtypes(float).convert_dtypes().dtypes)  # A gap makes fractions of whole numbers.
    return frame.astype(object).where(frame.notna(), None).rename(columns=str).to_dict("records")


def _is_nested(facts: Mapping[str, Any]) -> bool:
    return all(isinstance(known, Mapping) for known in facts.values())


def _json(value: Any, name: str, indent: int | None = None) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, indent=indent, default=_plain)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name}: {error}.") from None


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


def as_rule_base(rules: Rules, taxonomy: Mapping[str, Any] | None = None) -> RuleBase:
    if isinstance(rules, RuleBase):
        return rules
    options = load_section(TaxonomyConfig, None, [], {}, taxonomy) if taxonomy else None
    return read_rules([as_file(source, "rules") for source in several_rules(rules)], options)


def several_rules(rules: Any) -> list[Source]:
    """The rule bases that are given. A list is several, unless it holds the rows of one table."""
    is_several = isinstance(rules, list | tuple) and not all(map(_is_row, rules))
    return list(rules) if is_several else [rules]


def as_columns(columns: Mapping[str, Any] | None) -> ColumnsConfig:
    return load_section(ColumnsConfig, None, [], {}, columns or {})


def closes(unlisted: str) -> bool:
    if unlisted not in ("false", "unknown"):
        raise InputError(f"unlisted is {unlisted!r}; expected 'false' or 'unknown'.")
    return unlisted == "false"


def _is_row(entry: object) -> bool:
    return isinstance(entry, Mapping) and "rules" not in entry


def with_named_columns(pairs: Any) -> Source:
    """The source, with a list of 2-tuples turned into rows of `subject` and `object`."""
    if (
        isinstance(pairs, list | tuple)
        and pairs
        and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs)
    ):
        return [{"subject": subject, "object": other} for subject, other in pairs]
    return pairs
