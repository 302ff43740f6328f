"""What needs no model: checking rules, and measuring or correcting a table of beliefs."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from loco_ray.api.inputs import (
    Rules,
    Source,
    as_columns,
    as_dataset,
    as_file,
    as_rule_base,
    known_facts,
    require_rules_or_questions,
)
from loco_ray.api.results import BeliefList, Metrics
from loco_ray.config.data import TextsConfig
from loco_ray.config.loading import load_section
from loco_ray.config.sections import CorrectCommandConfig
from loco_ray.data.belief_files import askings_in, keeping_earlier_answers, open_scores, read_beliefs, scores_in
from loco_ray.data.tables import ABSTAINED, Beliefs, answered_as, pool
from loco_ray.data.verdicts import corrected_votes
from loco_ray.errors import InputError
from loco_ray.evaluation.answers import NEITHER, Answers, facts_as_asked
from loco_ray.evaluation.violations import violation_rows
from loco_ray.progress import warn
from loco_ray.records import EVERY_SUBJECT, Facts, RowId, by_row, by_subject
from loco_ray.rules.cases import speaking_of_texts
from loco_ray.rules.check import Findings, find_conflicts, require_consistent
from loco_ray.rules.deciding import Decider
from loco_ray.rules.keys import Keys
from loco_ray.rules.review import review
from loco_ray.rules.rulebase import RuleBase


def check(
    rules: Rules,
    facts: Source | None = None,
    *,
    items: Source | None = None,
    columns: Mapping[str, Any] | None = None,
    taxonomy: Mapping[str, Any] | None = None,
    model: str | None = None,
) -> Findings:
    """The conflicts among the rules, and between them and the facts or the items' labels. A policy is reviewed too.

    With a `model`, `doubtful` has the labelled items, most doubtful first.
    """
    if model and items is None:
        raise InputError("--model needs --items, whose labels it checks.")
    rule_base = as_rule_base(rules, taxonomy)
    dataset = as_dataset(rule_base, items, facts, columns=columns, unlisted="unknown")
    findings = find_conflicts(dataset.worded, dataset.stated)
    findings.counts["predicates"] = len(rule_base.predicates)
    if listed := dataset.items:
        findings.counts.update(subjects=len(listed), unlabelled=sum(not (i.stated or i.is_closed) for i in listed))
    if model and items is not None:
        from loco_ray.api.review import doubtful_labels

        findings = replace(findings, doubtful=doubtful_labels(rule_base, model, items, columns))
    remarks = [] if any(each.subject is None for each in findings.conflicts) else review(rule_base)
    return replace(findings, rule_base=replace(findings.rule_base, predicates=rule_base.predicates), remarks=remarks)


def metrics(
    beliefs: Source | None = None,
    rules: Rules | None = None,
    facts: Source | None = None,
    *,
    items: Source | None = None,
    columns: Mapping[str, Any] | None = None,
    unlisted: str = "false",
    taxonomy: Mapping[str, Any] | None = None,
    questions: Source | None = None,
) -> Metrics:
    """How consistent the beliefs are, and how right where there are facts or labelled items.

    A table that names winners needs no rules. `questions`, with a model's replies in `response`, stands for all.
    """
    if questions is not None or beliefs is None:
        require_rules_or_questions(rules, questions, beliefs=beliefs, facts=facts, items=items)
    if questions is not None:
        from loco_ray.api.questions import measure_responses

        return measure_responses(questions, columns)
    if beliefs is None:
        raise InputError("--rules needs --beliefs, the table to measure.")
    return measured(beliefs, None if rules is None else as_rule_base(rules, taxonomy), facts, items, columns, unlisted)[
        0
    ]


def measured(
    beliefs: Source,
    given: RuleBase | None,
    facts: Source | None,
    items: Source | None,
    columns: Mapping[str, Any] | None,
    unlisted: str,
) -> tuple[Metrics, Beliefs, RuleBase, Facts]:
    """The metrics of a belief table, with the table, the rules and the facts as they were measured."""
    keyed = open_scores(as_file(beliefs, "beliefs"), given, as_columns(columns))
    if not (rule_base := keyed.rule_base):
        raise InputError("--rules is needed, unless the table names the winner of each pair.")
    table, names_winners = pool(scores_in(keyed)), keyed.names_winners
    askings = askings_in(keyed) if keyed.keys.has_pairs else None
    known = keyed.known_by_fields(as_columns(columns))
    del keyed
    if names_winners:
        table = replace(table, answer=np.where(table.p == 0.5, ABSTAINED, table.answer))
    dataset = as_dataset(replace(rule_base, keeps_relations=True), items, facts, columns=columns, unlisted=unlisted)
    dataset.require_ids_like(table.keys.subject.values)
    if known := known | _known_by_fields(rule_base, dataset.facts, table):
        answers_given, table = table.answer, _knowing(table, known)
        table = replace(table, answer=np.where(table.known, table.answer, np.resize(answers_given, len(table))))
    truths = facts_as_asked(rule_base, rule_base.policy.labels_of(dataset.facts), table.keys)
    answers = Answers.of(rule_base, truths, table)
    total = sum(map(len, truths.values()))
    if unanswered := total - int((answers.truth != NEITHER).sum()):
        warn(f"{unanswered:,} of {total:,} facts have no belief, and are left out.")
    found = Metrics.of(answers, dataset.roster.texts, askings, names_winners)
    if rule_base.policy.is_used:
        rule_base = speaking_of_texts(rule_base, table.keys.subject.values, TextsConfig().called)
        found = replace(found, contradictions=violation_rows(rule_base, "base", table, dataset.texts))
    return found, table, rule_base, truths


def _known_by_fields(rule_base: RuleBase, facts: Facts, table: Beliefs) -> dict[RowId, bool]:
    subjects = table.keys.subject.values if rule_base.policy.fields else ()
    return by_row({subject: rule_base.policy.known_in(facts.get(subject, {})) for subject in subjects})


def _knowing(table: Beliefs, known: Mapping[RowId, bool]) -> Beliefs:
    told = table.knowing(Keys.of(known), np.array(list(known.values()), float))
    for row in np.flatnonzero(table.known & (table.p != told.p[: len(table)]))[:1].tolist():
        subject, name, *_ = table.keys.at(row)
        raise InputError(f"the tables differ on {name!r} for {subject!r}.")
    return told


def _require_fields_to_keep_the_rules(rule_base: RuleBase, table: Beliefs) -> None:
    """Refuses a subject whose fields break a hard rule, since no corrector may change a field."""
    rows, decider = np.flatnonzero(table.known), Decider(rule_base)
    for subject, own in by_subject(dict(zip(table.keys.rows(rows), (table.p[rows] > 0).tolist(), strict=True))).items():
        if clash := decider.clash(own):
            raise InputError(f"for {subject!r}, {clash}")


def correct(
    beliefs: Source,
    rules: Rules | None = None,
    *,
    facts: Source | None = None,
    items: Source | None = None,
    columns: Mapping[str, Any] | None = None,
    taxonomy: Mapping[str, Any] | None = None,
    method: str = "exact",
    tune_on: tuple[Source, Source] | None = None,
    **settings: Any,
) -> BeliefList:
    """The table's rows, each with an answer that contradicts the others less, or not at all.

    `facts` are known answers, which are kept, and which the rules reason from.
    `items` say which subjects are texts, and give their fields. Their labels are never used.
    `tune_on` is validation beliefs and their facts. `settings` are `correction`, `compiler` and `cache_dir`.
    """
    from loco_ray.inference import find_corrector
    from loco_ray.runs.local import LocalBackend
    from loco_ray.runs.tools import correction_resources

    config = load_section(CorrectCommandConfig, None, [], {}, settings)
    if config.correction.model_fields_set & {"methods", "tune"}:
        warn("only a job reads correction.methods and correction.tune. Here, use --method and --tune-on.")
    kind = find_corrector(method)
    given = None if rules is None else replace(as_rule_base(rules, taxonomy), limits=config.compiler.limits)
    keyed = open_scores(as_file(beliefs, "beliefs"), given, as_columns(columns))
    if not keyed.rule_base and (items is not None or not kind.uses_nli):
        raise InputError("--items needs --rules." if kind.uses_nli else f"--method {method} needs --rules.")
    scores, names_winners = scores_in(keyed), keyed.names_winners
    rule_base = keyed.rule_base and replace(keyed.rule_base, keeps_relations=True, limits=config.compiler.limits)
    known = keyed.known_by_fields(as_columns(columns))
    del keyed
    if rule_base and not kind.uses_nli:
        require_consistent(rule_base, [], rule_base.source)
    told = by_row(known_facts(facts, rule_base, columns))
    table = _knowing(_knowing(pool(scores), known), told)
    if strangers := {name for row in told for name in row.arguments}.difference(
        [EVERY_SUBJECT], scores.keys.subject.values, scores.keys.object.values
    ):
        warn(f"{len(strangers):,} subjects of the facts have no belief, such as {min(strangers)!r}.")
    if rule_base and items is not None:
        dataset = as_dataset(rule_base, items, columns=columns, with_labels=False)
        dataset.require_ids_like(table.keys.subject.values)
        table = _knowing(
            table, _known_by_fields(rule_base, {item.subject: item.stated for item in dataset.items}, table)
        )
        rule_base = dataset.worded
    if rule_base and rule_base.policy.fields:
        _require_fields_to_keep_the_rules(rule_base, table)
    with correction_resources(config, LocalBackend(), rule_base) as resources:
        corrector = kind(resources)
        if tune_on:
            validation = read_beliefs(as_file(tune_on[0], "beliefs"), rule_base, as_columns(columns))
            corrector.tune(validation, known_facts(tune_on[1], rule_base, columns, checked=False))
        if rule_base and names_winners:
            solved = corrected_votes(table, scores, rule_base, corrector)
        else:
            solved = Beliefs.of(corrector(table))
        corrected = answered_as(scores, solved)
    unasked = solved.take(np.arange(len(scores.keys.distinct[0]), len(solved)))
    unasked = replace(unasked, p=np.full(len(unasked), np.nan))
    return BeliefList(keeping_earlier_answers(corrected, scores), rule_base, corrector.settings, unasked, names_winners)
