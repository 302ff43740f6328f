"""What the API gives back."""

import os
from collections import UserList
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from textwrap import fill
from typing import TYPE_CHECKING, Any

from loco_ray.data.belief_files import belief_rows, write_beliefs
from loco_ray.data.pooling import pool
from loco_ray.data.tables import Scores
from loco_ray.evaluation.answers import Answers
from loco_ray.evaluation.collapse import constant_answer_warnings
from loco_ray.evaluation.metrics import baselines, measure
from loco_ray.evaluation.rates import value_of
from loco_ray.io.storage import Location, StorePath, location
from loco_ray.records import Belief
from loco_ray.reporting.terminal import metrics_table
from loco_ray.rules.groups import EntityId
from loco_ray.rules.rulebase import RuleBase

if TYPE_CHECKING:
    import pandas as pd

_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Metrics(Mapping[str, Any]):
    """A metrics object. `metrics["neg"]` has a rate's counts, and `metrics.neg` is its value, or None."""

    entries: Mapping[str, Any]
    baselines: Mapping[str, "Metrics"] = field(default_factory=dict)
    """What answering without thought scores on the same statements."""
    warnings: Sequence[str] = ()
    """In sentences: where the answers are constant, or a constant answer scores better."""

    @classmethod
    def beside(
        cls, entries: dict[str, Any], baselines: Mapping[str, dict[str, Any]], beliefs: Sequence[Belief] = ()
    ) -> "Metrics":
        warnings = constant_answer_warnings(entries, baselines, beliefs)
        return cls(entries, {name: cls(each) for name, each in baselines.items()}, warnings)

    @classmethod
    def of(cls, answers: Answers, texts: Mapping[EntityId, str] = {}) -> "Metrics":
        """`texts` has those of the entities that relations join."""
        beside = {name: measure(each) for name, each in baselines(answers, texts=texts).items()}
        return cls.beside(measure(answers), beside, answers.layout.beliefs)

    def __getitem__(self, key: str) -> Any:
        return self.entries[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __getattr__(self, key: str) -> Any:
        if key not in vars(self).get("entries", ()):
            raise AttributeError(f"there is no metric {key!r}")
        entry = self.entries[key]
        is_table = isinstance(entry, dict) and (key in ("per_predicate", "per_rule") or "value" not in entry)
        return entry if is_table else value_of(entry)

    def __repr__(self) -> str:
        table = metrics_table({name: dict(each) for name, each in {"beliefs": self, **self.baselines}.items()})
        return "\n\n".join([table, *(fill(warning, _WIDTH) for warning in self.warnings)])

    def as_dict(self) -> dict[str, Any]:
        baselines = {name: dict(each) for name, each in self.baselines.items()}
        return {**self, "baselines": baselines, "warnings": list(self.warnings)}


class BeliefList(UserList[Belief]):
    """A belief table. Its rows become objects only for whoever asks for them."""

    def __init__(
        self, beliefs: Iterable[Belief] = (), rule_base: RuleBase | None = None, settings: Mapping[str, Any] = {}
    ) -> None:
        self._table, self._rule_base = Scores.of(beliefs), rule_base
        self.settings = settings
        """Those of the corrector that made it, if one did."""

    @cached_property
    def data(self) -> list[Belief]:  # type: ignore[override]
        return list(self._table)

    @property
    def table(self) -> Scores:
        """The columns, with any change that was made to the list."""
        is_as_made = "data" not in vars(self) or self._table == self.data
        return self._table if is_as_made else Scores.of(self.data)

    def __len__(self) -> int:
        return len(vars(self).get("data", self._table))

    def ranking(self) -> list[dict[str, Any]]:
        """For each relation that is an order, a row for each entity with its `rank`, from the top down."""
        return self.arranged("ranking")

    def clusters(self) -> list[dict[str, Any]]:
        """For each relation that is an equivalence, a row for each entity with its `cluster`."""
        return self.arranged("clusters")

    def arranged(self, kind: str) -> list[dict[str, Any]]:
        from loco_ray.inference.arrangements import ARRANGEMENTS, relations_for

        relations_for(kind, self._rule_base)
        assert self._rule_base
        return ARRANGEMENTS[kind](self._rule_base, pool(self.table))

    @property
    def changed(self) -> int:
        return pool(self.table).changed

    @property
    def abstained(self) -> int:
        return pool(self.table).abstained

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        columns, rows = belief_rows(self.table)
        return pd.DataFrame(rows, columns=columns)

    def save(self, path: str | os.PathLike[str] | Location) -> None:
        """In the format that the file's ending names."""
        write_beliefs(path if isinstance(path, StorePath) else location(os.fspath(path)), self.table)
