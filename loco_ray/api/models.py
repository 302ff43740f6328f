"""A model in this process: labelling new items with a tuned one, and auditing any."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from loco_ray.api.inputs import Source
from loco_ray.api.results import Beliefs, Metrics
from loco_ray.api.tables import as_rule_base
from loco_ray.config.sections import ModelConfig
from loco_ray.errors import InputError
from loco_ray.evaluation.metrics import baseline_metrics, compute_metrics
from loco_ray.evaluation.predict import as_beliefs, predict
from loco_ray.evaluation.violations import violation_rows
from loco_ray.io.cells import text_cell
from loco_ray.io.storage import Location, StorePath, location
from loco_ray.model.adapters import spec_for
from loco_ray.model.hub import resolve_model
from loco_ray.pipeline.predictor import Prediction, Predictor
from loco_ray.pipeline.tuned import rules_of, tuned_spec
from loco_ray.progress import Bar
from loco_ray.records import Case
from loco_ray.rules.check import require_consistent

if TYPE_CHECKING:
    import pandas as pd

_CASES_AT_ONCE = 16


class Predictions(list[Prediction]):
    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self, columns=Prediction._fields)


class Model:
    """A tuned model with its rules. Its weights are loaded by the first prediction, and kept."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def predict(self, items: Iterable[str]) -> Predictions:
        """The labels of each item, in order."""
        cases = _cases(items)
        predictions = Predictions()
        with Bar("Predicting", len(cases), "items") as bar:
            for start in range(0, len(cases), _CASES_AT_ONCE):
                predictions += self._predictor(cases[start : start + _CASES_AT_ONCE])
                bar.advance(len(predictions) - bar.done)
        return predictions


def load(folder: str | os.PathLike[str] | Location, rules: Source | None = None) -> Model:
    """The model of a run folder or an export. `rules` take the place of its own."""
    path = location(folder if isinstance(folder, StorePath) else os.fspath(folder))
    spec = tuned_spec(path)
    rule_base = rules_of(path) if rules is None else as_rule_base(rules)
    require_consistent(rule_base, [], rule_base.source)
    return Model(Predictor(spec, rule_base))


@dataclass(frozen=True)
class Audit:
    metrics: Metrics
    contradictions: list[dict[str, str]]
    """Each has a subject, a rule, its kind, and the contradiction in sentences."""
    beliefs: Beliefs


def audit(rules: Source, items: Iterable[str], model: str = ModelConfig().name, *, prompt: str | None = None) -> Audit:
    """Where a model, as it is, contradicts the rules or itself. It needs no labels."""
    rule_base = as_rule_base(rules)
    spec = spec_for(str(model), None, prompt)
    resolve_model(spec.model)
    scores = predict(Predictor(spec, rule_base).scorer, rule_base, _cases(items))
    beliefs = Beliefs(as_beliefs(rule_base, scores))
    measured = Metrics.beside(compute_metrics(rule_base, {}, beliefs), baseline_metrics(rule_base, {}, beliefs))
    return Audit(measured, violation_rows(rule_base, "base", beliefs), beliefs)


def _cases(items: Iterable[str]) -> list[Case]:
    """A case for each name, read as a table's subject is."""
    import pandas as pd

    if isinstance(items, pd.DataFrame):
        raise InputError("items: expected a list of names, or one column of the DataFrame.")
    names = ["" if pd.isna(item) else text_cell(item) for item in ([items] if isinstance(items, str) else items)]
    if "" in names:
        raise InputError(f"items: item {names.index('') + 1} is empty.")
    return [Case.about(name) for name in names]
