"""Labelling new items with a tuned model, in this process."""

import os
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from loco_ray.api.inputs import (
    InMemory,
    Rules,
    Source,
    as_columns,
    as_dataset,
    as_file,
    as_location,
    as_rule_base,
    known_facts,
    plain_strings,
    with_named_columns,
)
from loco_ray.api.questions import AnsweringModel, require_no_abstaining
from loco_ray.api.results import BeliefList, Rows
from loco_ray.config.model import Readout
from loco_ray.data.dataset import Dataset, rules_in_use
from loco_ray.data.items.table import ItemTable
from loco_ray.errors import InputError, located
from loco_ray.inference.fitting import warn_of_cuts
from loco_ray.inference.matching import Match, for_matching
from loco_ray.inference.model import Model
from loco_ray.inference.predictions import PairPrediction, Prediction, pair_predictions
from loco_ray.io.storage import Location
from loco_ray.progress import Bar, say, warn_of_idle
from loco_ray.records import Facts
from loco_ray.runs.answering import answering_spec, answers_questions
from loco_ray.runs.matching import match_files
from loco_ray.runs.tuned import habits_of, open_model

Folder = str | os.PathLike[str] | Location


class Predictions(Rows[Prediction]):
    _header = Prediction._fields


class Decisions(Rows[dict[str, str]]):
    """For each item: its `subject`, and each decision with its `_because` and its `_needs`."""


class PairPredictions(Rows[PairPrediction]):
    _header = PairPrediction._fields

    def __init__(self, predictions: list[PairPrediction], beliefs: BeliefList) -> None:
        super().__init__(predictions)
        self.beliefs, self.ranking, self.clusters = beliefs, beliefs.ranking, beliefs.clusters
        self.leaderboard = beliefs.leaderboard


class Matches(Rows[Match]):
    _header = Match._fields

    def __init__(self, matches: list[Match], beliefs: BeliefList) -> None:
        super().__init__(matches)
        self.beliefs = beliefs


class LoadedModel:
    """A model with its rules. Its weights are loaded by the first prediction, and kept."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._has_given_notes = False

    def predict(
        self,
        items: Source,
        *,
        facts: Source | None = None,
        pairs: Source | None = None,
        against: Source | None = None,
        columns: Mapping[str, Any] | None = None,
    ) -> Predictions | Matches | PairPredictions | Decisions:
        """The labels of each item, in order. `items` is a table, plain texts, or names for a model tuned on names.

        `facts` are known answers, which are kept, and which the rules reason from.
        With relations, the labels of each pair that `pairs` or the items list, or else of all pairs of each group.
        With `against`, a second table, each item's match among its records.
        """
        if against is not None:
            if pairs is not None:
                raise InputError("give pairs or against, which finds its own pairs.")
            return self._match(items, against, facts, columns)
        model, habits = self._model, habits_of(self._model.spec)
        strings, items = plain_strings(items)
        if strings == [] or getattr(items, "shape", ())[:1] == (0,):  # Or a frame with no rows.
            return Predictions()
        file = as_file({"subject" if habits.told == "names" else "text": strings} if strings else items, "items")
        facts = None if facts is None else as_file(facts, "facts")
        if pairs is None:
            model = model.under(rules_in_use(model.rule_base, [file, facts], as_columns(columns)))
        known = known_facts(facts, model.rule_base, columns)
        if model.rule_base.relates or pairs is not None:
            dataset = as_dataset(model.rule_base, strings or file, None, pairs, columns, habits, with_labels=False)
            return predict_pairs(model, dataset, known)
        table = ItemTable(file, model.rule_base, as_columns(columns), habits)
        rows = list(table)
        # A reader skips a blank row, which would put every later prediction beside the wrong item.
        if isinstance(file, InMemory) and (blank := set(file.row_numbers) - {row.line for row in rows}):
            raise InputError(f"items: row {min(blank)} is empty.")
        cases, policy = list(map(table.case, rows)), model.rule_base.policy
        for row, case in zip(rows, cases, strict=True):
            if fault := model.fault_of(case, known):
                raise located(file, row.line, fault)
        predictions: list[Any] = []
        with Bar("Predicting", len(rows), "items") as bar:
            for batch in model.batches(cases):
                predictions += model.decide(batch, known) if policy.decisions else model.predict(batch, known)
                bar.advance(len(batch))
        warn_of_cuts(sum(prediction.was_cut for prediction in predictions))
        if rows and not self._has_given_notes:
            for note in filter(None, [model.rounding_note(), model.confidence_note()]):
                say(note)
            self._has_given_notes = True
        if not policy.decisions:
            return Predictions(predictions)
        cells = (dict(zip(policy.columns, each.cells, strict=True)) for each in predictions)
        return Decisions({"subject": case.id} | own for case, own in zip(cases, cells, strict=True))

    def _match(
        self, items: Source, against: Source, facts: Source | None, columns: Mapping[str, Any] | None
    ) -> Matches:
        def as_table(source: Source, name: str) -> Location:
            strings, source = plain_strings(source)
            return as_file({"text": strings} if strings else source, name)

        known = None if facts is None else as_file(with_named_columns(facts), "facts")
        tables = as_table(items, "items"), as_table(against, "against")
        _, matches, beliefs = match_files(self._matcher, *tables, known, as_columns(columns))
        return Matches(matches, BeliefList(beliefs, self._matcher.rule_base))

    @cached_property
    def _matcher(self) -> Model:
        return for_matching(self._model)


def predict_pairs(model: Model, dataset: Dataset, known: Facts) -> PairPredictions:
    answered = model.answer(dataset.cases(with_facts=False), known, "Predicting", explains=True)
    warn_of_cuts(sum(answered.cut))
    if note := model.confidence_note():
        say(note)
    listed = [pair.row for pair in dataset.listed_pairs]
    predictions = pair_predictions(answered.labelled, listed, model.abstain_below)
    return PairPredictions(predictions, BeliefList(answered.beliefs.that_were_asked(), model.rule_base))


def load(
    folder: Folder | None = None,
    rules: Rules | None = None,
    *,
    model: str | None = None,
    readout: Readout | None = None,
    abstain_below: float = 0.0,
    dtype: str | None = None,
    top_down: bool = False,
    system: str | None = None,
    negation_weight: float | None = None,
) -> Any:
    """The `LoadedModel` of a run folder or an export. `rules` take the place of its own.

    With no folder, it is the untuned `model` under the `rules`. Rules with decisions can do without one.
    With no rules, a folder that was tuned on questions, or a `model`, gives an `AnsweringModel`.
    """
    if (folder is not None and model) or (folder is None and rules is None and not model):
        raise InputError("give a folder, or else rules and a model.")
    answering = folder if folder is not None and answers_questions(as_location(folder)) else model
    if answering and rules is None:
        require_no_abstaining(abstain_below)
        given = {"top_down": top_down, "negation_weight": negation_weight is not None}
        warn_of_idle([name for name in given if given[name]], "questions")
        return AnsweringModel(answering_spec(str(answering)).with_system(system).in_dtype(dtype))
    opened = model_for(folder, model, rules, readout=readout).with_system(system).weighing_negations(negation_weight)
    return LoadedModel(opened.sped_up(dtype, top_down).abstaining_below(abstain_below))


def model_for(
    folder: Folder | None, name: str | None, rules: Rules | None, taxonomy: Any = None, readout: Readout | None = None
) -> Model:
    rule_base = None if rules is None else as_rule_base(rules, taxonomy)
    return open_model(None if folder is None else as_location(folder), name, rule_base, readout)
