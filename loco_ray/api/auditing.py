"""Auditing a model as it is, in this process or behind an endpoint."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from loco_ray.api.inputs import Rules, Source, as_dataset, as_location, as_rule_base, require_rules_or_questions
from loco_ray.api.questions import audit_questions
from loco_ray.api.results import BeliefList, Metrics
from loco_ray.api.tables import measured
from loco_ray.config.model import ModelConfig
from loco_ray.data.items.table import Habits
from loco_ray.errors import InputError
from loco_ray.evaluation.answers import Answers, facts_as_asked
from loco_ray.evaluation.violations import violation_rows
from loco_ray.inference.decisions import with_policy
from loco_ray.inference.fitting import warn_of_cuts
from loco_ray.io.files import default_cache_dir
from loco_ray.model.hosted import Endpoint, HostedModel
from loco_ray.reporting.contradictions import contradiction_summary
from loco_ray.reporting.html import ReportRules
from loco_ray.rules.cases import declaring
from loco_ray.runs.runfolder import RunFolder
from loco_ray.runs.tuned import habits_of, hosted_model, open_model
from loco_ray.scorers.scored import as_one_table

_DEFAULT_MODEL = ModelConfig().name


@dataclass(frozen=True, repr=False)
class Audit:
    metrics: Metrics
    contradictions: list[dict[str, str]]
    """Each has a subject, a rule, its kind, and the contradiction in sentences."""
    beliefs: BeliefList
    _rules: ReportRules
    _model: str

    def __repr__(self) -> str:
        if self.metrics.contradictions is not None:
            return repr(self.metrics)
        return f"{contradiction_summary(self.contradictions, self.beliefs)}\n\n{self.metrics}"

    def report(self) -> str:
        """A page of HTML that stands alone."""
        return self.metrics.report("audit", self._rules, model={"name": self._model, "revision": None})


def audit(
    rules: Rules | None = None,
    items: Source | None = None,
    model: str | os.PathLike[str] | None = None,
    *,
    facts: Source | None = None,
    pairs: Source | None = None,
    columns: Mapping[str, Any] | None = None,
    unlisted: str = "false",
    taxonomy: Mapping[str, Any] | None = None,
    questions: Source | None = None,
    system: str | None = None,
    url: str | None = None,
    key_variable: str = Endpoint.key_variable,
    concurrency: int = Endpoint.concurrency,
    max_requests: int | None = None,
    fresh: bool = False,
) -> Any:
    """An `Audit` of where a model, as it is, contradicts the rules or itself. Labels are scored, if there are any.

    For an untuned model, plain strings are names if none has more than four words, and otherwise texts.
    With relations, the pairs that are listed or have facts are asked, or else all the pairs of each group.
    Under a policy and with no model, the items are another system's decisions, and those that break it are listed.
    With `questions` in place of rules and items, it gives a `QuestionAudit` and not an `Audit`.
    With `url`, `model` is a name at that OpenAI-compatible endpoint, and the arguments after `url` apply.
    """
    require_rules_or_questions(rules, questions, items=items, facts=facts, pairs=pairs)
    if questions is None and items is None and facts is None and pairs is None:
        raise InputError("give items or facts to ask about.")
    if url is not None and not model:
        raise InputError("a URL needs the name of a model at that endpoint.")
    if url is None and (max_requests is not None or fresh):
        raise InputError("--max-requests and --fresh are for an endpoint, and there is no --url.")
    name = os.fspath(model or _DEFAULT_MODEL)
    hosted = None
    if url is not None:
        endpoint = Endpoint(url, name, key_variable, concurrency, system=system or "")
        hosted = HostedModel(endpoint, default_cache_dir(), max_requests, fresh)
    if questions is not None:
        return audit_questions(questions, hosted, name, system, columns)
    assert rules is not None
    rule_base = as_rule_base(rules, taxonomy)
    if model is None and rule_base.policy.is_used and items is not None:
        found, table, worded, truths = measured(items, rule_base, facts, None, columns, unlisted)
        listed, report_rules = (
            list(map(dict, found.contradictions or ())),
            ReportRules(worded, truths, {"base": table}, {}),
        )
        return Audit(found, listed, BeliefList(table, worded), report_rules, "the table")
    if hosted is None:
        folder = as_location(name)
        asked = open_model(folder if RunFolder(folder).job_file.exists() else None, name, rule_base).with_system(system)
        habits = habits_of(asked.spec)
    else:
        asked = hosted_model(hosted, rule_base)
        habits = Habits()
    dataset = as_dataset(rule_base, items, facts, pairs, columns, habits, unlisted)
    if habits.told == "texts" and not dataset.roster.has_texts:
        raise InputError("this model was tuned on texts, and these subjects have none. Give it items with texts.")
    # A fact may spell out a predicate that no rule has.
    dataset.rule_base = declaring(
        dataset.rule_base, (name for table in dataset.fact_tables for name in table.keys.predicate.values)
    )
    asked, cases = replace(asked, rule_base=dataset.rule_base), dataset.cases()
    scores, cut = asked.score(cases, "Asking the model")
    if not scores:
        raise InputError("there is nothing to ask: no group has two entities.")
    warn_of_cuts(sum(cut))
    beliefs = as_one_table(asked.worded(cases), scores)
    if url is not None or asked.spec.model.readout == "nli":
        beliefs = beliefs.without_invalid_replies()
    beliefs = with_policy(asked.worded(cases), beliefs, dataset.facts)
    truths = facts_as_asked(dataset.rule_base, rule_base.policy.labels_of(dataset.facts), beliefs.keys)
    worded = dataset.worded if dataset.rule_base.relates else asked.worded(cases)
    metrics = Metrics.of(Answers.of(worded, truths, beliefs), dataset.roster.texts)
    contradictions = violation_rows(worded, "base", beliefs, dataset.texts)
    report_rules = ReportRules(worded, truths, {"base": beliefs}, dataset.texts)
    return Audit(metrics, contradictions, BeliefList(beliefs, worded), report_rules, name)
