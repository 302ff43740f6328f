"""Auditing a model as it is, in this process or behind an endpoint."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from loco_ray.api.groups import Groups, read_groups, require_relations_for
from loco_ray.api.inputs import Source, as_file, as_location, plain_strings
from loco_ray.api.results import Beliefs, Metrics
from loco_ray.api.tables import Rules, as_columns, as_rule_base, closes
from loco_ray.config.model import ModelConfig
from loco_ray.errors import InputError
from loco_ray.evaluation.predict import as_one_table
from loco_ray.evaluation.violations import violation_rows
from loco_ray.io.files import default_cache_dir
from loco_ray.model.hosted import Endpoint, HostedModel
from loco_ray.pipeline.predictor import Predictor, warn_of_cuts
from loco_ray.pipeline.relating import ask_groups
from loco_ray.pipeline.runfolder import RunFolder
from loco_ray.pipeline.tuned import habits_of, hosted_predictor, open_predictor
from loco_ray.records import Belief, Case, Facts
from loco_ray.reporting.contradictions import contradiction_summary
from loco_ray.reporting.html import ReportRules, render_report
from loco_ray.rules.cases import cases_of, declaring, fact_table
from loco_ray.rules.closure import facts_of
from loco_ray.rules.formats.facts import read_facts
from loco_ray.rules.formats.item_table import Habits, role_of_strings
from loco_ray.rules.formats.items import read_items
from loco_ray.rules.groups import naming_texts
from loco_ray.rules.rulebase import RuleBase

_DEFAULT_MODEL = ModelConfig().name
_NO_ANSWER = 0.5


@dataclass(frozen=True, repr=False)
class Audit:
    metrics: Metrics
    contradictions: list[dict[str, str]]
    """Each has a subject, a rule, its kind, and the contradiction in sentences."""
    beliefs: Beliefs
    _rules: ReportRules
    _model: str

    def __repr__(self) -> str:
        return f"{contradiction_summary(self.contradictions, self.beliefs)}\n\n{self.metrics}"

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
    items: Source | None = None,
    model: str | os.PathLike[str] | None = None,
    *,
    facts: Source | None = None,
    pairs: Source | None = None,
    columns: Mapping[str, str] | None = None,
    unlisted: str = "false",
    taxonomy: Mapping[str, Any] | None = None,
    url: str | None = None,
    key_variable: str = Endpoint.key_variable,
    concurrency: int = Endpoint.concurrency,
    max_requests: int | None = None,
    fresh: bool = False,
) -> Audit:
    """Where a model, as it is, contradicts the rules or itself. Labels are not needed, and are scored if there.

    For an untuned model, plain strings are names if none has more than four words, and otherwise texts.
    With relations, the pairs that are listed or have facts are asked, or else all the pairs of each group.
    With `url`, `model` is a name at that OpenAI-compatible endpoint, and the arguments after `url` apply.
    """
    if items is None and facts is None and pairs is None:
        raise InputError("give items or facts to ask about.")
    if url is not None and not model:
        raise InputError("a URL needs the name of a model at that endpoint.")
    if url is None and (max_requests is not None or fresh):
        raise InputError("--max-requests and --fresh are for an endpoint, and there is no --url.")
    name = os.fspath(model or _DEFAULT_MODEL)
    rule_base = as_rule_base(rules, taxonomy)
    require_relations_for(pairs, rule_base)
    if items is not None and facts is not None and not rule_base.relates:
        raise InputError("give items or facts, and not both.")
    if url is None:
        folder = as_location(name)
        predictor = open_predictor(folder if RunFolder(folder).job_file.exists() else None, name, rule_base)
        habits = habits_of(predictor.spec)
    else:
        endpoint = Endpoint(url, name, key_variable, concurrency)
        predictor = hosted_predictor(HostedModel(endpoint, default_cache_dir(), max_requests, fresh), rule_base)
        habits = Habits()
    if rule_base.relates:
        groups = read_groups(rule_base, items, facts, pairs, as_columns(columns), habits, closes(unlisted))
        return _audit_groups(predictor, groups, name, is_hosted=url is not None)
    if facts is None:
        cases = _item_cases(items, rule_base, columns, habits, closes(unlisted))
    else:
        cases = _fact_cases(facts, rule_base, columns, habits)
        # A fact may spell out a predicate that no rule has.
        predictor.rule_base = declaring(rule_base, (predicate for case in cases for predicate in case.facts))
    beliefs = _ask(predictor, cases)
    if url is not None:
        beliefs = Beliefs(map(_without_invalid_replies, beliefs))
    return _findings(predictor.worded(cases), cases, beliefs, name)


def _audit_groups(predictor: Predictor, groups: Groups, model: str, is_hosted: bool) -> Audit:
    roster = groups.roster
    asked = ask_groups(predictor, roster, groups.truths, "Asking the model")
    if not asked:
        raise InputError("there is nothing to ask: no group has two entities.")
    rule_base, facts = naming_texts(predictor.rule_base, roster), fact_table(groups.facts)
    beliefs = Beliefs(map(_without_invalid_replies, asked) if is_hosted else asked, rule_base)
    contradictions = violation_rows(rule_base, "base", beliefs, roster.contexts)
    report_rules = ReportRules(rule_base, facts, {"base": beliefs}, roster.contexts)
    return Audit(Metrics.of(rule_base, facts, beliefs, roster.texts), contradictions, beliefs, report_rules, model)


def _item_cases(
    items: Any, rule_base: RuleBase, columns: Mapping[str, str] | None, habits: Habits, is_closed: bool
) -> list[Case]:
    strings, items = plain_strings(items)
    if strings is not None:
        items = {role_of_strings(strings, habits): strings}
    file = as_file(items, "items")
    listed = read_items(file, rule_base, as_columns(columns), habits)
    facts = facts_of(rule_base, listed, file, closes=is_closed)
    return [Case.about(item.subject, facts[item.subject], item.text) for item in listed]


def _fact_cases(facts: Source, rule_base: RuleBase, columns: Mapping[str, str] | None, habits: Habits) -> list[Case]:
    if habits.told == "texts":
        raise InputError("this model was tuned on texts, and facts have none. Give it items.")
    return cases_of(fact_table(read_facts(as_file(facts, "facts"), rule_base, as_columns(columns), for_a_model=True)))


def _ask(predictor: Predictor, cases: list[Case]) -> Beliefs:
    """About every predicate, whichever have facts."""
    scores = predictor.score(cases, "Asking the model")
    warn_of_cuts(sum(case.text != scored.case.text for case, scored in zip(cases, scores, strict=True)))
    return Beliefs(as_one_table(predictor.worded(cases), scores))


def _without_invalid_replies(belief: Belief) -> Belief:
    """A reply that was blocked, or that names no answer, is no rejection and so contradicts nothing."""
    p_negated = None if belief.p_negated == _NO_ANSWER else belief.p_negated
    return replace(belief, p_negated=p_negated, abstained=belief.p == _NO_ANSWER)


def _findings(rule_base: RuleBase, cases: list[Case], beliefs: Beliefs, model: str) -> Audit:
    facts: Facts = {case.id: case.facts for case in cases}
    texts = {case.id: case.text for case in cases if case.text}
    contradictions = violation_rows(rule_base, "base", beliefs, texts)
    report_rules = ReportRules(rule_base, facts, {"base": beliefs}, texts)
    return Audit(Metrics.of(rule_base, facts, beliefs), contradictions, beliefs, report_rules, model)
