"""What the API gives back."""

import os
from collections import UserList
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from textwrap import fill
from typing import TYPE_CHECKING, Any, TypeVar

from loco_ray.data.belief_files import belief_rows, write_beliefs
from loco_ray.data.tables import Scores, pool
from loco_ray.data.verdicts import Verdicts
from loco_ray.evaluation.answers import Answers
from loco_ray.evaluation.baselines import baselines
from loco_ray.evaluation.collapse import constant_answer_warnings
from loco_ray.evaluation.metrics import measure
from loco_ray.evaluation.rates import Rate, value_of
from loco_ray.io.storage import Location, StorePath, location
from loco_ray.records import Belief
from loco_ray.reporting.contradictions import breach_list
from loco_ray.reporting.terminal import judges_table, metrics_table
from loco_ray.rules.groups import EntityId
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.traits import traits_of

if TYPE_CHECKING:
    import pandas as pd

    from loco_ray.reporting.html import ReportRules

Row = TypeVar("Row")

_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Metrics(Mapping[str, Any]):
    """A metrics object. `metrics["neg"]` has a rate's counts, and `metrics.neg` is its value, or None."""

    entries: Mapping[str, Any]
    baselines: Mapping[str, "Metrics"] = field(default_factory=dict)
    """What answering without thought scores on the same statements."""
    warnings: Sequence[str] = ()
    """In sentences: where the answers are constant, or a constant answer scores better."""
    judges: Mapping[str, Any] = field(default_factory=dict)
    """Where a relation has winners: the figures of `all` the verdicts, and of each judge `by_source`."""
    _askings: "BeliefList | None" = field(default=None, compare=False)
    contradictions: Sequence[Mapping[str, str]] | None = None
    """For a table under a policy: each row that breaks it, with its `subject`, the `rule` and the `contradiction`."""

    @classmethod
    def beside(
        cls, entries: dict[str, Any], baselines: Mapping[str, dict[str, Any]], beliefs: Sequence[Belief] = ()
    ) -> "Metrics":
        warnings = constant_answer_warnings(entries, baselines, beliefs)
        return cls(entries, {name: cls(each) for name, each in baselines.items()}, warnings)

    @classmethod
    def of(
        cls,
        answers: Answers,
        texts: Mapping[EntityId, str] = {},
        askings: Scores | None = None,
        names_winners: bool = False,
    ) -> "Metrics":
        """The metrics of these answers, beside their baselines.

        `texts` has those of the entities that relations join, and `askings` the rows before they were pooled.
        """
        layout, entries, judges = answers.layout, measure(answers), {}
        askings = layout.beliefs if askings is None else askings
        if layout.relates and len(leads := traits_of(layout.rule_base, with_soft=True).leads) == 1:
            from loco_ray.evaluation.judges import judge_figures  # SciPy is slow to import.

            judges = judge_figures(Verdicts.of(askings, layout.rule_base, leads[0], texts))
        for key, name in {"swap": "flips", "triples": "cycles"}.items() if names_winners else ():
            entries[key] = Rate(judges["all"][name]["count"], judges["all"][name]["total"]).as_violations()
        beside = {name: measure(each) for name, each in baselines(answers, texts=texts).items()}
        measured = cls.beside(entries, beside, layout.beliefs)
        return replace(measured, judges=judges, _askings=BeliefList(askings, layout.rule_base))

    def leaderboard(self) -> list[dict[str, Any]]:
        """As `BeliefList.leaderboard`, for the table that was measured."""
        return (self._askings or BeliefList()).leaderboard()

    def report(self, name: str = "metrics", rules: "ReportRules | None" = None, **results: Any) -> str:
        """A page of HTML that stands alone."""
        from loco_ray.reporting.html import render_report

        results |= {"name": name, "stages": {"base": dict(self)}, "baselines": self.as_dict()["baselines"]}
        if self.judges:
            results |= {"judges": self.judges, "leaderboard": self.leaderboard()}
        return render_report(results, [], rules)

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
        judges = [judges_table(self.judges)] if self.judges else []
        listed = [] if self.contradictions is None else [breach_list(self.contradictions)]
        return "\n\n".join([table, *judges, *(fill(warning, _WIDTH) for warning in self.warnings), *listed])

    def as_dict(self) -> dict[str, Any]:
        baselines = {name: dict(each) for name, each in self.baselines.items()}
        judges = {"judges": self.judges} if self.judges else {}
        listed = {} if self.contradictions is None else {"contradictions": list(self.contradictions)}
        return {**self, **judges, **listed, "baselines": baselines, "warnings": list(self.warnings)}


class Rows(list[Row]):
    """A list of rows that can become a DataFrame, which has its header even when it is empty."""

    _header: Sequence[str] | None = None

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(list(self), columns=self._header)


class BeliefList(UserList[Belief]):
    """A belief table. Its rows become objects only for whoever asks for them."""

    def __init__(
        self,
        beliefs: Iterable[Belief] = (),
        rule_base: RuleBase | None = None,
        settings: Mapping[str, Any] = {},
        unasked: Sequence[Belief] = (),
        are_votes: bool = False,
    ) -> None:
        """`unasked` are known answers with no `p`. They are not listed, but rankings and clusters keep them."""
        self._table, self._rule_base, self._unasked = Scores.of(beliefs), rule_base, unasked
        self._are_votes = are_votes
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

    def leaderboard(self) -> list[dict[str, Any]]:
        """A row for each name over all groups, with its `rank`, its `score`, and that score's `low` and `high`."""
        return self.arranged("leaderboard")

    def arranged(self, kind: str) -> list[dict[str, Any]]:
        from loco_ray.inference.arrangements import ARRANGEMENTS, ranking, relations_for

        relations_for(kind, self._rule_base)
        assert self._rule_base
        beliefs = [*self.table, *self._unasked] if self._unasked else self.table
        if kind == "ranking":
            return ranking(self._rule_base, beliefs, self._are_votes)
        return ARRANGEMENTS[kind](self._rule_base, beliefs)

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
        """Writes the table, in the format that the file's ending names."""
        write_beliefs(path if isinstance(path, StorePath) else location(os.fspath(path)), self.table)
