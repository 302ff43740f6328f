"""Labelling new items with a tuned model, in this process."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from loco_ray.api.groups import read_groups, require_relations_for
from loco_ray.api.inputs import InMemory, Source, as_file, as_location, plain_strings
from loco_ray.api.results import Beliefs
from loco_ray.api.tables import Rules, as_columns, as_rule_base
from loco_ray.errors import InputError
from loco_ray.io.storage import Location
from loco_ray.pipeline.predictor import Prediction, Predictor, warn_of_cuts
from loco_ray.pipeline.relating import PairPrediction, ask_groups, corrector_for, pair_predictions
from loco_ray.pipeline.tuned import habits_of, open_predictor
from loco_ray.progress import Bar, say
from loco_ray.records import Case
from loco_ray.rules.formats.item_table import ItemTable

if TYPE_CHECKING:
    import pandas as pd

Folder = str | os.PathLike[str] | Location


class Predictions(list[Prediction]):
    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self, columns=Prediction._fields)


class PairPredictions(list[PairPrediction]):
    def __init__(self, predictions: list[PairPrediction], beliefs: Beliefs) -> None:
        super().__init__(predictions)
        self.beliefs, self.ranking, self.clusters = beliefs, beliefs.ranking, beliefs.clusters

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self, columns=PairPrediction._fields)


class Model:
    """A model with its rules. Its weights are loaded by the first prediction, and kept."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._corrector = corrector_for(predictor)
        self._has_compared = False

    def predict(
        self, items: Source, *, pairs: Source | None = None, columns: Mapping[str, str] | None = None
    ) -> Predictions | PairPredictions:
        """The labels of each item, in order. `items` is a table, plain texts, or names for a model tuned on names.

        With relations, the labels of each pair that `pairs` or the items list, or else of all pairs of each group.
        """
        require_relations_for(pairs, self._predictor.rule_base)
        if self._predictor.rule_base.relates:
            return self._relate(items, pairs, columns)
        cases = self._cases(items, columns)
        size = self._predictor.batch_size
        predictions = Predictions()
        with Bar("Predicting", len(cases), "items") as bar:
            for start in range(0, len(cases), size):
                predictions += self._predictor(cases[start : start + size])
                bar.advance(len(predictions) - bar.done)
        warn_of_cuts(sum(prediction.was_cut for prediction in predictions))
        if cases and not self._has_compared and (note := self._predictor.rounding_note()):
            say(note)
            self._has_compared = True
        return predictions

    def _relate(self, items: Source, pairs: Source | None, columns: Mapping[str, str] | None) -> PairPredictions:
        predictor, rule_base = self._predictor, self._predictor.rule_base
        roster, _, listed = read_groups(rule_base, items, None, pairs, as_columns(columns), habits_of(predictor.spec))
        corrected = Beliefs(self._corrector(ask_groups(predictor, roster, title="Predicting")), rule_base)
        return PairPredictions(pair_predictions(corrected, [pair.row for pair in listed]), corrected)

    def _cases(self, items: Source, columns: Mapping[str, str] | None) -> list[Case]:
        strings, items = plain_strings(items)
        if strings == []:
            return []
        habits = habits_of(self._predictor.spec)
        if strings:
            items = {"subject" if habits.told == "names" else "text": strings}
        file = as_file(items, "items")
        rows = list(ItemTable(file, self._predictor.rule_base, as_columns(columns), habits))
        # A reader skips a blank row, which would put every later prediction beside the wrong item.
        if isinstance(file, InMemory) and (blank := set(file.row_numbers) - {row.line for row in rows}):
            raise InputError(f"items: row {min(blank)} is empty.")
        return [Case.about(row.subject, text=row.text) for row in rows]


def load(
    folder: Folder,
    rules: Rules | None = None,
    *,
    abstain_below: float = 0.0,
    dtype: str | None = None,
    top_down: bool = False,
) -> Model:
    """The model of a run folder or an export. `rules` take the place of its own."""
    return Model(predictor_for(folder, None, rules).sped_up(dtype, top_down).abstaining_below(abstain_below))


def predictor_for(folder: Folder | None, model: str | None, rules: Rules | None, taxonomy: Any = None) -> Predictor:
    rule_base = None if rules is None else as_rule_base(rules, taxonomy)
    return open_predictor(None if folder is None else as_location(folder), model, rule_base)
