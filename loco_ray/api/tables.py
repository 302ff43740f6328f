"""What needs no model: checking rules, and measuring or correcting a table of beliefs."""

from typing import Any

from loco_ray.api.inputs import Source, as_file
from loco_ray.api.results import Beliefs, Metrics
from loco_ray.errors import InputError
from loco_ray.evaluation.beliefs import read_beliefs
from loco_ray.evaluation.metrics import baseline_metrics, compute_metrics
from loco_ray.progress import warn
from loco_ray.rules.cases import Fact, fact_table
from loco_ray.rules.check import Findings, find_conflicts, require_consistent
from loco_ray.rules.formats.facts import read_facts
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.rulebase import RuleBase


def check(rules: Source, facts: Source | None = None) -> Findings:
    """The conflicts among the rules, and between them and the facts."""
    rule_base = as_rule_base(rules)
    return find_conflicts(rule_base, _facts(facts, rule_base))


def metrics(beliefs: Source, rules: Source, facts: Source | None = None) -> Metrics:
    """How consistent the beliefs are, and how right where there are facts."""
    rule_base = as_rule_base(rules)
    known = _facts(facts, rule_base)
    table = read_beliefs(as_file(beliefs, "beliefs"), rule_base)
    answered = {(belief.subject, belief.predicate) for belief in table}
    if unanswered := sum((fact.subject, fact.predicate) not in answered for fact in known):
        warn(f"{unanswered:,} of {len(known):,} facts have no belief, and are left out.")
    truths = fact_table(known)
    return Metrics.beside(compute_metrics(rule_base, truths, table), baseline_metrics(rule_base, truths, table))


def correct(
    beliefs: Source,
    rules: Source | None = None,
    *,
    method: str = "exact",
    tune_on: tuple[Source, Source] | None = None,
    **settings: Any,
) -> Beliefs:
    """The beliefs, each with an answer that contradicts the others less, or not at all.

    `tune_on` is validation beliefs and their facts. `settings` are `correction`, `compiler` and `cache_dir`.
    """
    from loco_ray.config.loading import load_section
    from loco_ray.config.sections import CorrectCommandConfig
    from loco_ray.correction import find_corrector
    from loco_ray.pipeline.local import LocalBackend
    from loco_ray.pipeline.tools import correction_resources

    config = load_section(CorrectCommandConfig, None, [], {}, settings)
    if config.correction.model_fields_set & {"methods", "tune"}:
        warn("only a job reads correction.methods and correction.tune. Here, use --method and --tune-on.")
    kind = find_corrector(method)
    if not kind.uses_nli and (tune_on or rules is None):
        raise InputError(f"--method {method} needs --rules, and has nothing to tune.")
    rule_base = None if rules is None else as_rule_base(rules)
    table = read_beliefs(as_file(beliefs, "beliefs"), rule_base)
    if rule_base and not kind.uses_nli:
        require_consistent(rule_base, [], rule_base.source, config.compiler.limits)
    with correction_resources(config, LocalBackend(), rule_base) as resources:
        corrector = kind(resources)
        if tune_on:
            validation = read_beliefs(as_file(tune_on[0], "beliefs"), rule_base)
            corrector.tune(validation, fact_table(_facts(tune_on[1], rule_base)))
        corrected = Beliefs(corrector(table))
    corrected.settings = corrector.settings
    return corrected


def as_rule_base(rules: Source) -> RuleBase:
    return read_rules(as_file(rules, "rules"))


def _facts(facts: Source | None, rule_base: RuleBase | None) -> list[Fact]:
    return [] if facts is None else read_facts(as_file(facts, "facts"), rule_base)
