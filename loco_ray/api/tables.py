"""What needs no model: checking rules, and measuring or correcting a table of beliefs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from loco_ray.api.groups import read_groups
from loco_ray.api.inputs import Source, as_file
from loco_ray.api.results import Beliefs, Metrics
from loco_ray.config.data import ColumnsConfig, TextsConfig
from loco_ray.config.loading import load_section
from loco_ray.config.sections import CorrectCommandConfig
from loco_ray.config.taxonomy import TaxonomyConfig
from loco_ray.errors import InputError
from loco_ray.evaluation.beliefs import read_beliefs
from loco_ray.evaluation.bulk_reading import bulk_beliefs, bulk_facts
from loco_ray.evaluation.group_answers import turned_as_asked
from loco_ray.evaluation.metrics import count_answered
from loco_ray.io.storage import Location
from loco_ray.progress import warn
from loco_ray.records import Belief, Facts
from loco_ray.rules.cases import Fact, Item, declaring, fact_table, speaking_of_texts
from loco_ray.rules.check import Findings, find_conflicts, require_consistent
from loco_ray.rules.closure import facts_of, stated_facts
from loco_ray.rules.formats.facts import read_facts
from loco_ray.rules.formats.items import Items, read_items
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.groups import Roster, naming_texts
from loco_ray.rules.rulebase import RuleBase

Rules = Source | Sequence[Source]
"""One rule base, or a list of several that are combined."""


def check(
    rules: Rules,
    facts: Source | None = None,
    *,
    items: Source | None = None,
    columns: Mapping[str, str] | None = None,
    taxonomy: Mapping[str, Any] | None = None,
) -> Findings:
    """The conflicts among the rules, and between them and the facts or the items' labels."""
    rule_base = as_rule_base(rules, taxonomy)
    if rule_base.relates:
        groups = read_groups(rule_base, items, facts, columns=as_columns(columns), closes=False)
        return find_conflicts(naming_texts(rule_base, groups.roster), groups.facts)
    if items is None:
        return find_conflicts(rule_base, _facts(facts, rule_base, columns))
    listed = _items(items, facts, rule_base, columns)
    findings = find_conflicts(_speaking_of(rule_base, listed), stated_facts(listed))
    findings.counts.update(subjects=len(listed), unlabelled=sum(not (i.stated or i.is_closed) for i in listed))
    return findings


def metrics(
    beliefs: Source,
    rules: Rules,
    facts: Source | None = None,
    *,
    items: Source | None = None,
    columns: Mapping[str, str] | None = None,
    unlisted: str = "false",
    taxonomy: Mapping[str, Any] | None = None,
) -> Metrics:
    """How consistent the beliefs are, and how right where there are facts or labelled items."""
    rule_base = as_rule_base(rules, taxonomy)
    table = _belief_table(beliefs, rule_base, columns)
    roster = Roster()
    if rule_base.relates:
        roster, stated, _ = read_groups(rule_base, items, facts, columns=as_columns(columns), closes=closes(unlisted))
        truths = fact_table(turned_as_asked(rule_base, stated, {belief.row for belief in table}))
    elif items is None:
        truths = {} if facts is None else _fact_table(as_file(facts, "facts"), rule_base, columns)
    else:
        listed = _items(items, facts, rule_base, columns)
        listed.require_ids_like({belief.subject for belief in table})
        declared = declaring(rule_base, (name for item in listed for name in item.stated))
        truths = facts_of(declared, listed, "items", closes(unlisted))
    total = sum(map(len, truths.values()))
    if unanswered := total - count_answered(truths, table):
        warn(f"{unanswered:,} of {total:,} facts have no belief, and are left out.")
    return Metrics.of(rule_base, truths, table, roster.texts)


def correct(
    beliefs: Source,
    rules: Rules | None = None,
    *,
    items: Source | None = None,
    columns: Mapping[str, str] | None = None,
    taxonomy: Mapping[str, Any] | None = None,
    method: str = "exact",
    tune_on: tuple[Source, Source] | None = None,
    **settings: Any,
) -> Beliefs:
    """The beliefs, each with an answer that contradicts the others less, or not at all.

    `items` say which subjects are texts, for the sentences. Their labels are never used, so they can judge the result.
    `tune_on` is validation beliefs and their facts. `settings` are `correction`, `compiler` and `cache_dir`.
    """
    rule_base = None if rules is None else as_rule_base(rules, taxonomy)
    table, rule_base, chosen = correct_table(beliefs, rule_base, items, columns, method, tune_on, settings)
    corrected = Beliefs(table, rule_base)
    corrected.settings = chosen
    return corrected


def correct_table(
    beliefs: Source,
    rule_base: RuleBase | None,
    items: Source | None,
    columns: Mapping[str, str] | None,
    method: str,
    tune_on: tuple[Source, Source] | None,
    settings: Mapping[str, Any],
) -> tuple[Sequence[Belief], RuleBase | None, dict[str, Any]]:
    """The table, which stays in arrays if it is large, the rule base as it speaks of the items, and the settings."""
    from loco_ray.correction import find_corrector
    from loco_ray.pipeline.local import LocalBackend
    from loco_ray.pipeline.tools import correction_resources

    config = load_section(CorrectCommandConfig, None, [], {}, settings)
    if config.correction.model_fields_set & {"methods", "tune"}:
        warn("only a job reads correction.methods and correction.tune. Here, use --method and --tune-on.")
    kind = find_corrector(method)
    if not (kind.uses_nli or rule_base):
        raise InputError(f"--method {method} needs --rules.")
    table = _belief_table(beliefs, rule_base, columns)
    if rule_base and not kind.uses_nli:
        require_consistent(replace(rule_base, limits=config.compiler.limits), [], rule_base.source)
    if items is not None and rule_base and rule_base.relates:
        warn("with relations, correction needs no items, and they are not read.")
    elif items is not None:
        if not rule_base:
            raise InputError("--items needs --rules.")
        listed = read_items(as_file(items, "items"), rule_base, as_columns(columns), with_labels=False)
        rule_base = _speaking_of(rule_base, listed)
    with correction_resources(config, LocalBackend(), rule_base) as resources:
        corrector = kind(resources)
        if tune_on:
            validation = read_beliefs(as_file(tune_on[0], "beliefs"), rule_base, as_columns(columns))
            truths = read_facts(as_file(tune_on[1], "facts"), rule_base, as_columns(columns))
            corrector.tune(validation, fact_table(truths))
        return corrector.whole_table(table), rule_base, corrector.settings


def as_rule_base(rules: Rules, taxonomy: Mapping[str, Any] | None = None) -> RuleBase:
    options = load_section(TaxonomyConfig, None, [], {}, taxonomy) if taxonomy else None
    return read_rules([as_file(source, "rules") for source in several_rules(rules)], options)


def several_rules(rules: Any) -> list[Source]:
    """A list is several rule bases, unless it holds the rows of one table."""
    is_several = isinstance(rules, list | tuple) and not all(map(_is_row, rules))
    return list(rules) if is_several else [rules]


def as_columns(columns: Mapping[str, str] | None) -> ColumnsConfig:
    return load_section(ColumnsConfig, None, [], {}, columns or {})


def closes(unlisted: str) -> bool:
    if unlisted not in ("false", "unknown"):
        raise InputError(f"unlisted is {unlisted!r}; expected 'false' or 'unknown'.")
    return unlisted == "false"


def _is_row(entry: object) -> bool:
    return isinstance(entry, Mapping) and "rules" not in entry


def _items(items: Source, facts: Source | None, rule_base: RuleBase, columns: Mapping[str, str] | None) -> Items:
    if facts is not None:
        raise InputError("give facts or items, not both.")
    return read_items(as_file(items, "items"), rule_base, as_columns(columns))


def _speaking_of(rule_base: RuleBase, items: list[Item]) -> RuleBase:
    return speaking_of_texts(rule_base, (item.subject for item in items if item.text), TextsConfig().called)


def _belief_table(beliefs: Source, rule_base: RuleBase | None, columns: Mapping[str, str] | None) -> Sequence[Belief]:
    file, named = as_file(beliefs, "beliefs"), as_columns(columns)
    return bulk_beliefs(file, rule_base) or read_beliefs(file, rule_base, named)


def _fact_table(file: Location, rule_base: RuleBase, columns: Mapping[str, str] | None) -> Facts:
    return bulk_facts(file, rule_base) or fact_table(read_facts(file, rule_base, as_columns(columns)))


def _facts(facts: Source | None, rule_base: RuleBase | None, columns: Mapping[str, str] | None) -> list[Fact]:
    return [] if facts is None else read_facts(as_file(facts, "facts"), rule_base, as_columns(columns))
