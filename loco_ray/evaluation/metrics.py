"""Factuality and consistency of a belief table. docs/guides/measuring.md defines each figure."""

from collections.abc import Mapping, Sequence
from typing import Any

from loco_ray.evaluation.answers import NEITHER, YES, Answers
from loco_ray.evaluation.belief_columns import BeliefColumns
from loco_ray.evaluation.consistency import negation_pairs, subject_checks
from loco_ray.evaluation.factuality import PREDICATE_SCORES, factuality
from loco_ray.evaluation.group_answers import GroupAnswers
from loco_ray.evaluation.group_checks import group_checks, per_rule
from loco_ray.evaluation.rates import Rate, value_of
from loco_ray.records import Belief, Facts
from loco_ray.rules.groups import EntityId
from loco_ray.rules.rulebase import RuleBase

F1_KEYS = ("f1", "f1_t1", "f1_t2", "f1_contested")
LABELLING_KEYS = ("precision", "recall", "macro_f1", "exact_match")
CONSISTENCY_KEYS = ("imp", "rev", "neg", "self_imp", "self_rev", "rules", "soft_rules", "subjects_consistent")
RELATION_KEYS = ("pair_accuracy", "swap", "triples")
"""Only a rule base with relations has these."""
SCORE_KEYS = (*RELATION_KEYS, *F1_KEYS, *LABELLING_KEYS, *CONSISTENCY_KEYS)

Metrics = dict[str, Any]


def compute_metrics(rule_base: RuleBase, facts: Facts, beliefs: Sequence[Belief]) -> Metrics:
    if rule_base.relates:
        return group_metrics(GroupAnswers.of(rule_base, facts, beliefs))
    answers = Answers.of(facts, beliefs)
    return _measure(rule_base, answers, _consistency(rule_base, answers))


def group_metrics(table: GroupAnswers) -> Metrics:
    rates = {key: Rate() for key in (*CONSISTENCY_KEYS, *RELATION_KEYS)}
    for key, _, fails in group_checks(table):
        rates[key].total += len(fails)
        rates[key].count += int(fails.sum())
    return _measure(table.rule_base, table.answers, rates) | {"per_rule": per_rule(table)}


def baseline_metrics(
    rule_base: RuleBase, facts: Facts, beliefs: Sequence[Belief], training: Facts | None = None
) -> dict[str, Metrics]:
    """What answering without thought would score on the same statements."""
    return _measure_each(rule_base, Answers.of(facts, beliefs).baselines(training))


def _measure_each(rule_base: RuleBase, tables: Mapping[str, Answers]) -> dict[str, Metrics]:
    return {name: _measure(rule_base, each, _consistency(rule_base, each)) for name, each in tables.items()}


def metrics_and_baselines(
    rule_base: RuleBase, facts: Facts, beliefs: Sequence[Belief], texts: Mapping[EntityId, str] = {}
) -> tuple[Metrics, dict[str, Metrics]]:
    """`texts` has those of the entities that relations join."""
    if not rule_base.relates:
        answers = Answers.of(facts, beliefs)
        own = _measure(rule_base, answers, _consistency(rule_base, answers))
        return own, _measure_each(rule_base, answers.baselines())
    from loco_ray.evaluation.pair_baselines import pair_baselines  # SciPy is slow to import.

    table = GroupAnswers.of(rule_base, facts, beliefs)
    return group_metrics(table), {name: group_metrics(each) for name, each in pair_baselines(table, texts).items()}


def baseline_beliefs(facts: Facts, beliefs: Sequence[Belief]) -> dict[str, list[Belief]]:
    """The baselines as belief tables. `baseline_metrics` is far quicker where only their metrics are wanted."""
    tables = {}
    for name, answers in Answers.of(facts, beliefs).baselines().items():
        rows = zip(beliefs, answers.believed.tolist(), answers.negation_believed.tolist(), strict=True)
        tables[name] = [
            Belief(belief.subject, belief.predicate, float(p), None if p_negated == NEITHER else float(p_negated))
            for belief, p, p_negated in rows
        ]
    return tables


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


def with_truth(facts: Facts, beliefs: Sequence[Belief]) -> list[tuple[Belief, bool]]:
    """The beliefs that have a fact."""
    return [(b, truth) for b in beliefs if (truth := facts.get(b.subject, {}).get(b.key)) is not None]


def count_answered(facts: Facts, beliefs: Sequence[Belief]) -> int:
    """The facts that have a belief."""
    if not isinstance(beliefs, BeliefColumns):
        return len(with_truth(facts, beliefs))
    rows = zip(beliefs.subject[:], beliefs.predicate[:], strict=True)
    return sum(name in facts.get(subject, ()) for subject, name in rows)


def _measure(rule_base: RuleBase, answers: Answers, rates: Mapping[str, Rate]) -> Metrics:
    answered = int((answers.believed != NEITHER).sum())
    return {
        **factuality(rule_base, answers),
        **{key: rate.as_violations() for key, rate in rates.items()},
        "statements": len(answers.believed),
        "abstained": len(answers.believed) - answered,
        "yes_share": int((answers.believed == YES).sum()) / answered if answered else None,
    }


def _consistency(rule_base: RuleBase, answers: Answers) -> dict[str, Rate]:
    rates = {key: Rate() for key in CONSISTENCY_KEYS}
    paired, alike = negation_pairs(answers)
    rates["neg"] = Rate(int(alike.sum()), int(paired.sum()))
    for key, applicable, violated in subject_checks(rule_base, answers):
        rates[key].total += applicable.bit_count()
        rates[key].count += (applicable & violated).bit_count()
    return rates
