"""Factuality and consistency of a belief table. docs/guides/measuring.md defines each figure."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from loco_ray.evaluation.answers import NEITHER, YES, Answers
from loco_ray.evaluation.checks import RULE_METRICS, Checks
from loco_ray.evaluation.factuality import PREDICATE_SCORES, factuality
from loco_ray.evaluation.rates import Rate, value_of
from loco_ray.records import Belief, Facts
from loco_ray.rules.rulebase import RuleBase

F1_KEYS = ("f1", "f1_t1", "f1_t2", "f1_contested")
LABELLING_KEYS = ("precision", "recall", "macro_f1", "exact_match")
CONSISTENCY_KEYS = ("imp", "rev", "neg", "self_imp", "self_rev", "rules", "soft_rules", "subjects_consistent")
RELATION_KEYS = ("pair_accuracy", "swap", "triples")
"""Only a rule base with relations has these."""
SCORE_KEYS = (*RELATION_KEYS, *F1_KEYS, *LABELLING_KEYS, *CONSISTENCY_KEYS)

Metrics = dict[str, Any]


def compute_metrics(rule_base: RuleBase, facts: Facts, beliefs: Sequence[Belief]) -> Metrics:
    return measure(Answers.of(rule_base, facts, beliefs))


def rate_keys(answers: Answers) -> tuple[str, ...]:
    return (*CONSISTENCY_KEYS, *RELATION_KEYS) if answers.layout.relates else CONSISTENCY_KEYS


def measure(answers: Answers) -> Metrics:
    rates = {key: Rate() for key in rate_keys(answers)}
    per_rule = {rule.name: Rate() for rule in answers.layout.rule_base.rules} if answers.layout.relates else {}
    for check in Checks(answers):
        of_rule = [per_rule[check.rule.name]] if per_rule and check.rule and check.metric in RULE_METRICS else []
        for rate in (rates[check.metric], *of_rule):
            rate.total += check.applicable.bit_count()
            rate.count += check.violated.bit_count()
    answered = int((answers.believed != NEITHER).sum())
    metrics = {
        **factuality(answers),
        **{key: rate.as_violations() for key, rate in rates.items()},
        "statements": len(answers.believed),
        "abstained": len(answers.believed) - answered,
        "yes_share": int((answers.believed == YES).sum()) / answered if answered else None,
    }
    if answers.layout.relates:
        metrics["per_rule"] = {name: rate.as_violations() for name, rate in per_rule.items()}
    return metrics


def named_predicate(name: str) -> str | None:
    """The predicate in a name such as `f1:bird`. None for any other name."""
    score, _, predicate = name.partition(":")
    return predicate if predicate and score in PREDICATE_SCORES else None


def metric_value(metrics: Mapping[str, Any], name: str) -> float | None:
    """The number of a metric, or of one predicate's score, such as `recall:bird`."""
    if predicate := named_predicate(name):
        return metrics.get("per_predicate", {}).get(predicate, {}).get(name.partition(":")[0])
    return value_of(metrics.get(name))


def rule_rates(metrics: Metrics, prefix: str) -> Metrics:
    """Each rule's rate as a metric of its own, for a table."""
    return {prefix + name: rate for name, rate in metrics.get("per_rule", {}).items()}


def averaged(each: Sequence[Metrics]) -> dict[str, Any]:
    """The mean of several sets of metrics. A metric's is over the sets in which it is defined."""
    keys = [key for key in SCORE_KEYS if key not in RELATION_KEYS or any(key in metrics for metrics in each)]
    means = _means(each, (*keys, "balanced_accuracy", "yes_share", "label_mass", "invalid_share"))
    depths = [metrics["by_depth"] for metrics in each if "by_depth" in metrics]
    return means | ({"by_depth": _means(depths, depths[0])} if depths else {})


def _means(each: Sequence[Metrics], keys: Iterable[str]) -> dict[str, Any]:
    defined = {key: [value for metrics in each if (value := value_of(metrics.get(key))) is not None] for key in keys}
    return {key: fmean(values) if values else None for key, values in defined.items()}
