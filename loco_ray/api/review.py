"""Which items to label next, and which labels are probably wrong."""

from collections.abc import Mapping, Sequence
from functools import partial
from math import exp
from typing import Any

import numpy as np

from loco_ray.api.inputs import Rules, Source, as_columns, as_dataset, as_file, plain_strings
from loco_ray.api.models import Folder, model_for
from loco_ray.api.results import Rows
from loco_ray.data.closure import facts_of
from loco_ray.data.dataset import Dataset, lists_pairs
from loco_ray.data.fields import field_keys
from loco_ray.data.items.reading import read_items
from loco_ray.data.items.table import ItemTable, role_of_strings
from loco_ray.data.roster import ListedPair
from loco_ray.errors import InputError, located
from loco_ray.inference.fitting import warn_of_cuts
from loco_ray.inference.model import Model
from loco_ray.inference.probe import Probe
from loco_ray.inference.review import doubts, worth_labelling
from loco_ray.io.cells import name_key
from loco_ray.io.storage import Location
from loco_ray.model.local_pool import LocalPool
from loco_ray.model.vectors import VectorEngine, Vectors, read_vectors
from loco_ray.progress import say
from loco_ray.records import Case, RowId
from loco_ray.rules.cases import Item, fact_table
from loco_ray.rules.check import require_consistent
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
    dtype: str | None = None,
) -> ItemRows:
    """The `count` items most worth labelling next, best first, with the guess in `suggested` and `labels` empty.

    The labels that `items` has already are learnt from. Give a `run`, or else `rules` and a `model`.
    """
    if (run is None) == (model is None):
        raise InputError("give --run FOLDER, or else --rules and --model.")
    if count < 1:
        raise InputError(f"the count is {count}; expected 1 or more.")
    opened = model_for(run, model, rules, taxonomy).sped_up(dtype)
    file = _as_items(opened, items)
    if pairs := _with_pairs(opened, file, columns):
        return _suggested_pairs(opened, pairs, count)
    table = _Table(opened, file, columns)
    listed = [item for item in table.items if item.split in (None, "train")]
    facts = list(facts_of(table.model.rule_base, listed, table.file).values())
    if all(len(table.predicates_in(known)) >= len(table.model.rule_base.predicates) for known in facts):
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
    rows = [(listed[row], table.obeying(probe.labels(guess), facts[row]), None) for row, guess in chosen]
    return table.rows(["suggested", "labels"], rows)


def doubtful_labels(rules: Rules, name: str, items: Source, columns: Mapping[str, Any] | None) -> ItemRows:
    """The labelled items, most doubtful first. Labels that break a rule have a doubt of 1."""
    opened = model_for(None, name, rules)
    file = _as_items(opened, items)
    if pairs := _with_pairs(opened, file, columns):
        return _doubtful_pairs(opened, pairs)
    table = _Table(opened, file, columns)
    model, policy = table.model, table.model.rule_base.policy
    if not (labelled := [item for item in table.items if policy.labels_in(item.stated) or item.is_closed]):
        raise located(table.file, None, "has no labels to check.")
    theory = ground(model.rule_base, ANY_SUBJECT).theory
    facts = facts_of(model.rule_base, [item for item in labelled if theory.allows(item.stated)], table.file)
    probe = table.probe(labelled, [facts.get(item.subject, {}) for item in labelled])
    doubt, guesses = doubts(probe)
    doubt[[item.subject not in facts for item in labelled]] = 1
    rows = []
    for row in np.argsort(-doubt, kind="stable").tolist():
        item = labelled[row]
        given = [name for name, value in policy.labels_in(item.stated).items() if value]
        guess = table.obeying(probe.labels(guesses[row]), policy.known_in(item.stated))
        rows.append((item, given, guess, float(doubt[row])))
    return table.rows(["labels", "suggested", "doubt"], rows)


def _as_items(model: Model, items: Source) -> Location:
    strings, items = plain_strings(items)
    return as_file(items if strings is None else {role_of_strings(strings, habits_of(model.spec)): strings}, "items")


def _with_pairs(model: Model, file: Location, columns: Mapping[str, Any] | None) -> Dataset | None:
    """The file's `Dataset`, if it lists pairs for the model's relations."""
    if not (model.rule_base.relates and lists_pairs(file, as_columns(columns))):
        return None
    dataset = as_dataset(model.rule_base, file, columns=columns, habits=habits_of(model.spec))
    return dataset if dataset.listed_pairs else None


def _suggested_pairs(model: Model, dataset: Dataset, count: int) -> ItemRows:
    """The pairs that are least sure once the rules have reasoned from the labels, each only one way round."""
    known = [fact for fact in dataset.stated if fact.split in (None, "train")]
    require_consistent(dataset.worded, known, dataset.source)
    held_out = {row.pair for row, split in dataset.roster.splits.items() if split != "train"}
    done = {fact.row._replace(predicate="") for fact in known}
    left = [each for each in dataset.listed_pairs if each.row not in done and each.row.pair not in held_out]
    if not left:
        raise located(dataset.source, None, "has no pair left to label.")
    guesses = model.answer(dataset.cases(with_facts=False), fact_table(known), "Scoring").labelled
    chosen: dict[tuple[str, ...], ListedPair] = {}
    for each in sorted(left, key=lambda each: guesses[each.row].log_probability):
        chosen.setdefault(each.row.pair, each)
    return _pair_rows(
        ["suggested", "labels"], [(each, guesses[each.row].labels, None) for each in chosen.values()][:count]
    )


def _doubtful_pairs(model: Model, dataset: Dataset) -> ItemRows:
    """The labelled pairs, by how surely the model's corrected answers say otherwise."""
    stated: dict[RowId, dict[str, bool]] = {}
    for fact in dataset.stated:
        stated.setdefault(fact.row._replace(predicate=""), {})[fact.predicate] = fact.value
    if not (labelled := [each for each in dataset.listed_pairs if each.row in stated]):
        raise located(dataset.source, None, "has no labelled pair to check.")
    guesses, rows = model.answer(dataset.cases(with_facts=False), title="Scoring").labelled, []
    for each in labelled:
        guess, given = guesses[each.row], stated[each.row]
        confidence = exp(guess.log_probability)
        agrees = all(value == (name in guess.labels) for name, value in given.items())
        doubt = 1 - confidence if agrees else max(confidence, 1 - confidence)
        rows.append((each, [name for name in given if given[name]], guess.labels, doubt))
    return _pair_rows(["labels", "suggested", "doubt"], sorted(rows, key=lambda row: -row[-1]))


def _pair_rows(added: list[str], rows: Sequence[tuple]) -> ItemRows:
    """Each row is a listed pair, and its cells in the `added` columns."""
    own = [name for name in rows[0][0].cells if name_key(name) not in added]
    return ItemRows([*own, *added], [(*map(pair.cells.get, own), *more) for pair, *more in rows])


class _Table:
    """A user's items, as one model reads them."""

    def __init__(self, model: Model, file: Location, columns: Mapping[str, Any] | None) -> None:
        self.model, habits, named = model.under(model.rule_base.of_one), habits_of(model.spec), as_columns(columns)
        rule_base, self.file = self.model.rule_base, file
        if not rule_base.predicates:
            raise InputError(f"{rule_base.source} has no predicate to label an item with.")
        listed = read_items(self.file, rule_base, named, habits)
        self.items = [item for item in listed if item.text.strip()] or listed  # Under decisions, a text may be empty.
        table = ItemTable(self.file, rule_base, named, habits)
        fields = {table.table.columns[key]: key for key in field_keys(rule_base.policy, table.table.columns).values()}
        self._field_names = list(fields)
        self._fields_on_line = {row.line: list(map(row.cells.get, fields.values())) for row in table} if fields else {}
        self._names = {"subject": "id", "text": "text"} if self.items[0].text else {"subject": "name"}
        if any(item.split for item in self.items):
            self._names["split"] = "split"
        for role in self._names if table.is_plain else ():  # The table's own, so that rows can be put back into it.
            self._names[role] = table.table.columns.get(table.column(role) or "", self._names[role])

    def predicates_in(self, facts: Mapping[str, bool]) -> Mapping[str, bool]:
        """The facts that a model could answer: all but those of fields and decisions."""
        policy = self.model.rule_base.policy
        return {name: value for name, value in facts.items() if name not in policy} if policy else facts

    def obeying(self, guess: list[str], known: Mapping[str, bool]) -> list[str]:
        """The labels nearest to the guess that the hard rules allow beside an item's fields. A probe sees no field."""
        rule_base = self.model.rule_base
        theory = ground(rule_base, ANY_SUBJECT).theory
        if not (rule_base.policy and theory.allows(known)):
            return guess
        preferred = {name: name in guess for name in rule_base.predicates}
        world = preferred | theory.near(preferred, known)
        return [name for name in rule_base.predicates if world[name]]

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
        return Probe(vectors, list(map(self.predicates_in, facts)), rule_base, model.solver)

    def rows(self, added: list[str], rows: Sequence[tuple]) -> ItemRows:
        """Each row is an item, and its cells in the `added` columns."""
        own = {name: role for role, name in self._names.items()}

        def cells_of(item: Item) -> list[Any]:
            return [*(getattr(item, role) for role in own.values()), *self._fields_on_line.get(item.line or 0, ())]

        return ItemRows([*own, *self._field_names, *added], [(*cells_of(item), *more) for item, *more in rows])
