"""A model in this process: labelling new items with a tuned one, and auditing any."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from loco_ray.api.inputs import InMemory, Source, as_file, as_location, plain_strings
from loco_ray.api.results import Beliefs, Metrics
from loco_ray.api.tables import Rules, as_columns, as_rule_base, closes
from loco_ray.config.sections import ModelConfig
from loco_ray.errors import InputError
from loco_ray.evaluation.metrics import baseline_metrics, compute_metrics
from loco_ray.evaluation.predict import as_beliefs
from loco_ray.evaluation.violations import violation_rows
from loco_ray.io.storage import Location
from loco_ray.pipeline.predictor import Prediction, Predictor, warn_of_cuts
from loco_ray.pipeline.runfolder import RunFolder
from loco_ray.pipeline.tuned import habits_of, open_predictor
from loco_ray.progress import Bar
from loco_ray.records import Case
from loco_ray.reporting.html import ReportRules, render_report
from loco_ray.rules.closure import facts_of
from loco_ray.rules.formats.item_table import ItemTable
from loco_ray.rules.formats.items import read_items

if TYPE_CHECKING:
    import pandas as pd

Folder = str | os.PathLike[str] | Location

_DEFAULT_MODEL = ModelConfig().name
_LONGEST_NAME = 4


class Predictions(list[Prediction]):
    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self, columns=Prediction._fields)


class Model:
    """A model with its rules. Its weights are loaded by the first prediction, and kept."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def predict(self, items: Source, *, columns: Mapping[str, str] | None = None) -> Predictions:
        """The labels of each item, in order. `items` is a table, plain texts, or names for a model tuned on names."""
        cases = self._cases(items, columns)
        size = self._predictor.batch_size
        predictions = Predictions()
        with Bar("Predicting", len(cases), "items") as bar:
            for start in range(0, len(cases), size):
                predictions += self._predictor(cases[start : start + size])
                bar.advance(len(predictions) - bar.done)
        warn_of_cuts(sum(prediction.was_cut for prediction in predictions))
        return predictions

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


def load(folder: Folder, rules: Rules | None = None, *, abstain_below: float = 0.0) -> Model:
    """The model of a run folder or an export. `rules` take the place of its own."""
    return Model(predictor_for(folder, None, rules).abstaining_below(abstain_below))


def predictor_for(folder: Folder | None, model: str | None, rules: Rules | None, taxonomy: Any = None) -> Predictor:
    rule_base = None if rules is None else as_rule_base(rules, taxonomy)
    return open_predictor(None if folder is None else as_location(folder), model, rule_base)


@dataclass(frozen=True)
class Audit:
    metrics: Metrics
    contradictions: list[dict[str, str]]
    """Each has a subject, a rule, its kind, and the contradiction in sentences."""
    beliefs: Beliefs
    _rules: ReportRules
    _model: str

    def report(self) -> str:
        """A page of HTML that stands alone."""
        results = {
            "name": "audit",
            "model": {"name": self._model, "revision": None},
            "stages": {"base": dict(self.metrics)},
            "baselines": self.metrics.as_dict()["baselines"],
        }
        return render_report(results, [], self._rules)


def audit(
    rules: Rules,
    items: Source,
    model: str | os.PathLike[str] = _DEFAULT_MODEL,
    *,
    columns: Mapping[str, str] | None = None,
    unlisted: str = "false",
    taxonomy: Mapping[str, Any] | None = None,
) -> Audit:
    """Where a model, as it is, contradicts the rules or itself. Labels are not needed, and are scored if there.

    For an untuned model, plain strings are names if none has more than four words, and otherwise texts.
    """
    rule_base = as_rule_base(rules, taxonomy)
    folder = as_location(model)
    predictor = open_predictor(folder if RunFolder(folder).job_file.exists() else None, os.fspath(model), rule_base)
    habits = habits_of(predictor.spec)
    strings, items = plain_strings(items)
    if strings is not None:
        are_short = all(len(each.split()) <= _LONGEST_NAME for each in strings)
        items = {"subject" if are_short and habits.told != "texts" else "text": strings}
    file = as_file(items, "items")
    listed = read_items(file, rule_base, as_columns(columns), habits)
    facts = facts_of(rule_base, listed, file, closes=closes(unlisted))
    cases = [Case.about(item.subject, text=item.text) for item in listed]
    scores = predictor.score(cases, "Asking the model")
    warn_of_cuts(sum(case.text != scored.case.text for case, scored in zip(cases, scores, strict=True)))
    rule_base = predictor.worded(cases)
    beliefs = Beliefs(as_beliefs(rule_base, scores))
    texts = {case.id: case.text for case in cases if case.text}
    measured = Metrics.beside(compute_metrics(rule_base, facts, beliefs), baseline_metrics(rule_base, facts, beliefs))
    contradictions = violation_rows(rule_base, "base", beliefs, texts)
    report_rules = ReportRules(rule_base, facts, {"base": beliefs}, texts)
    return Audit(measured, contradictions, beliefs, report_rules, os.fspath(model))
