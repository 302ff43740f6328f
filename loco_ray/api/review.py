"""Which items to label next, and which labels are probably wrong."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from loco_ray.api.inputs import Rules, Source, as_columns, as_file, plain_strings
from loco_ray.api.models import Folder, model_for
from loco_ray.api.results import Rows
from loco_ray.data.closure import facts_of
from loco_ray.data.items.reading import read_items
from loco_ray.data.items.table import ItemTable, role_of_strings
from loco_ray.errors import InputError, located
from loco_ray.inference.fitting import warn_of_cuts
from loco_ray.inference.model import Model
from loco_ray.inference.probe import Probe
from loco_ray.inference.review import doubts, worth_labelling
from loco_ray.inference.solver import Solver
from loco_ray.io.files import default_cache_dir
from loco_ray.logic.cache import CircuitCache
from loco_ray.model.local_pool import LocalPool
from loco_ray.model.vectors import VectorEngine, Vectors, read_vectors
from loco_ray.progress import say
from loco_ray.records import Case
from loco_ray.rules.cases import Item
from loco_ray.rules.grounding import ANY_SUBJECT, ground
from loco_ray.rules.verbalise import topics
from loco_ray.runs.tuned import habits_of

_LOG_ODDS_IN_A_UNIT = 5.0


class ItemRows(Rows[dict[str, Any]]):
    """An items table, as a dict for each row."""

    def __init__(self, columns: list[str], rows: Sequence[Sequence[Any]]) -> None:
        super().__init__(dict(zip(columns, row, strict=True)) for row in rows)
        self.columns = self._header = columns


def suggest(
    items: Source,
    rules: Rules | None = None,
    *,
    run: Folder | None = None,
    model: str | None = None,
    count: int,
    columns: Mapping[str, Any] | None = None,
    taxonomy: Mapping[str, Any] | None = None,
) -> ItemRows:
    """The `count` items most worth labelling next, best first, with the guess in `suggested` and `labels` empty.

    The labels that `items` has already are learnt from. Give a `run`, or else `rules` and a `model`.
    """
    if (run is None) == (model is None):
        raise InputError("give --run FOLDER, or else --rules and --model.")
    if count < 1:
        raise InputError(f"the count is {count}; expected 1 or more.")
    table = _Table(model_for(run, model, rules, taxonomy), items, columns)
    listed = [item for item in table.items if item.split in (None, "train")]
    facts = list(facts_of(table.model.rule_base, listed, table.file).values())
    if all(len(known) >= len(table.model.rule_base.predicates) for known in facts):
        raise located(table.file, None, "has no item left to label.")
    probe = table.probe(listed, facts)
    # Each text once, and none that has its labels already.
    first = {item.text or item.subject: row for row, item in reversed(list(enumerate(listed)))}
    done = {listed[row].text or listed[row].subject for row in np.flatnonzero(probe.truth >= 0)}
    done |= {item.text for item in table.items if item.split not in (None, "train")}
    candidates = np.array(sorted(row for text, row in first.items() if text not in done), int)
    if len(candidates) < count:
        say(f"Only {len(candidates):,} items are left to label.")
    chosen = zip(*worth_labelling(probe, candidates, count), strict=True)
    return table.rows(["suggested", "labels"], [(listed[row], probe.labels(guess), None) for row, guess in chosen])


def doubtful_labels(rules: Rules, name: str, items: Source, columns: Mapping[str, Any] | None) -> ItemRows:
    """The labelled items, most doubtful first. Labels that break a rule have a doubt of 1."""
    table = _Table(model_for(None, name, rules), items, columns)
    model = table.model
    if not (labelled := [item for item in table.items if item.stated or item.is_closed]):
        raise located(table.file, None, "has no labels to check.")
    theory = ground(model.rule_base, ANY_SUBJECT).theory
    facts = facts_of(model.rule_base, [item for item in labelled if theory.allows(item.stated)], table.file)
    probe = table.probe(labelled, [facts.get(item.subject, {}) for item in labelled])
    doubt, guesses = doubts(probe)
    doubt[[item.subject not in facts for item in labelled]] = 1
    rows = []
    for row in np.argsort(-doubt, kind="stable").tolist():
        given = [name for name, value in labelled[row].stated.items() if value]
        rows.append((labelled[row], given, probe.labels(guesses[row]), float(doubt[row])))
    return table.rows(["labels", "suggested", "doubt"], rows)


class _Table:
    """A user's items, as one model reads them."""

    def __init__(self, model: Model, items: Source, columns: Mapping[str, Any] | None) -> None:
        self.model, habits = model.under(model.rule_base.in_use(has_pairs=False)), habits_of(model.spec)
        if self.model.rule_base.relates or model.rule_base.policy:
            raise InputError(f"{model.rule_base.source} has relations or a policy, and this is for labels of items.")
        strings, items = plain_strings(items)
        self.file = as_file(items if strings is None else {role_of_strings(strings, habits): strings}, "items")
        self.items = read_items(self.file, self.model.rule_base, as_columns(columns), habits)
        table = ItemTable(self.file, self.model.rule_base, as_columns(columns), habits)
        self._names = {"subject": "id", "text": "text"} if self.items[0].text else {"subject": "name"}
        if any(item.split for item in self.items):
            self._names["split"] = "split"
        for role in self._names if table.is_plain else ():  # The table's own, so that rows can be put back into it.
            self._names[role] = table.table.columns.get(table.column(role) or "", self._names[role])

    def probe(self, items: Sequence[Item], facts: Sequence[Mapping[str, bool]]) -> Probe:
        model, rule_base = self.model, self.model.rule_base
        cases, cut = model.fitted([Case.about(item.subject, text=item.text) for item in items])
        warn_of_cuts(sum(cut))
        if model.spec.model.readout == "head":
            pool = LocalPool(partial(VectorEngine, model.spec, topics(rule_base)))
            vectors = read_vectors(model.spec, pool, [case.document for case in cases])
        else:  # A model that is asked has no vectors, and its answers stand in for them.
            log_odds = np.array([each.log_odds for each in model.score(cases, "Scoring")[0]])
            size = log_odds.shape[1]
            vectors = Vectors(log_odds / _LOG_ODDS_IN_A_UNIT, _LOG_ODDS_IN_A_UNIT * np.eye(size), np.zeros(size))
        return Probe(vectors, facts, rule_base, Solver(rule_base, CircuitCache(default_cache_dir(), rule_base.limits)))

    def rows(self, added: list[str], rows: Sequence[tuple]) -> ItemRows:
        """Each row is an item, and its cells in the `added` columns."""
        own = {name: role for role, name in self._names.items()}
        return ItemRows(
            [*own, *added], [(*(getattr(item, role) for role in own.values()), *more) for item, *more in rows]
        )
