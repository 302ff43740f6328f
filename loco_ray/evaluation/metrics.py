"""Factuality and consistency of a belief table. docs/metrics.md defines each figure."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from loco_ray.corpus.rulebase import Rule, RuleBase
from loco_ray.evaluation.beliefs import belief_table
from loco_ray.logic.formula import as_implication, as_literal, holds
from loco_ray.records import Belief, Facts, share_propositions

F1_KEYS = ("f1", "f1_t1", "f1_t2", "f1_contested")
CONSISTENCY_KEYS = ("imp", "rev", "neg", "self_imp", "self_rev", "rules", "soft_rules", "subjects_consistent")

Metrics = dict[str, Any]


@dataclass
class Metric:
    violated: int = 0
    applicable: int = 0

    def count(self, violated: bool) -> None:
        self.applicable += 1
        self.violated += violated

    def as_json(self) -> dict[str, Any]:
        return {"value": 1 - self.violated / self.applicable if self.applicable else None, **vars(self)}


class Violation(NamedTuple):
    subject: str
    rule: Rule | None
    """None where a sentence and its negation got the same answer."""
    beliefs: list[Belief]


def compute_metrics(rule_base: RuleBase, facts: Facts, beliefs: Sequence[Belief]) -> Metrics:
    answered = [belief for belief in beliefs if not belief.abstained]
    truths = share_propositions(facts)
    metrics = {key: Metric() for key in CONSISTENCY_KEYS}
    for belief in answered:
        if belief.p_negated is not None:
            metrics["neg"].count(belief.believed == belief.negation_believed)
    for subject, own, rules in _by_subject(rule_base, answered):
        believed = {name: belief.believed for name, belief in own.items()}
        inconsistent = any(belief.believed == belief.negation_believed for belief in own.values())
        for rule in rules:
            broken = not holds(rule.formula, believed)
            metrics["rules" if rule.weight is None else "soft_rules"].count(broken)
            if rule.weight is None:
                inconsistent |= broken
                for key, violated in _implication_checks(rule, own, believed, truths.get(subject, {})):
                    metrics[key].count(violated)
        metrics["subjects_consistent"].count(inconsistent)
    return {
        **_factuality(rule_base, facts, answered),
        **{key: metric.as_json() for key, metric in metrics.items()},
        "statements": len(beliefs),
        "abstained": len(beliefs) - len(answered),
        "yes_share": sum(belief.believed for belief in answered) / len(answered) if answered else None,
    }


def find_violations(rule_base: RuleBase, beliefs: Sequence[Belief]) -> Iterator[Violation]:
    answered = [belief for belief in beliefs if not belief.abstained]
    for subject, own, rules in _by_subject(rule_base, answered):
        believed = {name: belief.believed for name, belief in own.items()}
        for rule in rules:
            if not holds(rule.formula, believed):
                yield Violation(subject, rule, [own[name] for name in rule.predicates])
    yield from (Violation(b.subject, None, [b]) for b in answered if b.believed == b.negation_believed)


def baseline_metrics(rule_base: RuleBase, facts: Facts, beliefs: Sequence[Belief]) -> dict[str, Metrics]:
    """What answering without thought would score on the same statements."""
    lead: Counter[str] = Counter()
    for belief in beliefs:
        if (truth := facts.get(belief.subject, {}).get(belief.predicate)) is not None:
            lead[belief.predicate] += 1 if truth else -1
    answers = {
        "always_yes": [(1.0, 1.0)] * len(beliefs),
        "always_no": [(0.0, 0.0)] * len(beliefs),
        "ignore_subject": [(1.0, 0.0) if lead[belief.predicate] > 0 else (0.0, 1.0) for belief in beliefs],
    }
    return {
        name: compute_metrics(
            rule_base,
            facts,
            [
                Belief(belief.subject, belief.predicate, p, None if belief.p_negated is None else p_negated)
                for belief, (p, p_negated) in zip(beliefs, pairs, strict=True)
            ],
        )
        for name, pairs in answers.items()
    }


def f1_score(outcomes: Mapping[tuple[bool, bool], int]) -> float | None:
    """From counts by (truth, answer), with true as the positive class."""
    hits, misses = outcomes[True, True], outcomes[True, False] + outcomes[False, True]
    return 2 * hits / (2 * hits + misses) if hits or misses else None


def _by_subject(rule_base: RuleBase, beliefs: list[Belief]) -> Iterator[tuple[str, dict[str, Belief], list[Rule]]]:
    """Each subject's beliefs, and the rules all of whose statements are among them."""
    for subject, own in share_propositions(belief_table(beliefs)).items():
        names = set(own)
        yield subject, own, [rule for rule in rule_base.touching(own) if names.issuperset(rule.predicates)]


def _implication_checks(
    rule: Rule, own: dict[str, Belief], believed: dict[str, bool], truth: dict[str, bool]
) -> Iterator[tuple[str, bool]]:
    """The metrics that apply to this ground rule, each with whether it is violated."""
    if not (sides := as_implication(rule.formula)):
        return
    antecedent, consequent = sides
    for key, values in (("imp", truth), ("self_imp", believed)):
        if holds(antecedent, values):
            yield key, not holds(consequent, believed)
    first, second = as_literal(antecedent), as_literal(consequent)
    if first and second and (denies_antecedent := _denies(own[first[0]], first[1])) is not None:
        if truth.get(second[0]) is (not second[1]):
            yield "rev", not denies_antecedent
        if _denies(own[second[0]], second[1]):
            yield "self_rev", not denies_antecedent


def _denies(belief: Belief, sign: bool) -> bool | None:
    return belief.negation_believed if sign else belief.believed


def _factuality(rule_base: RuleBase, facts: Facts, beliefs: list[Belief]) -> Metrics:
    labelled = [(b, truth) for b in beliefs if (truth := facts.get(b.subject, {}).get(b.predicate)) is not None]
    seen = {(belief.predicate, truth) for belief, truth in labelled}
    outcomes: dict[str, Counter[tuple[bool, bool]]] = {key: Counter() for key in F1_KEYS}
    for belief, truth in labelled:
        keys = ["f1", "f1_t2" if belief.predicate in rule_base.t2_predicates else "f1_t1"]
        for key in [*keys, "f1_contested"] if (belief.predicate, not truth) in seen else keys:
            outcomes[key][truth, belief.believed] += 1
    cells = {"tp": (True, True), "fp": (False, True), "fn": (True, False), "tn": (False, False)}
    return {
        **{key: f1_score(counted) for key, counted in outcomes.items()},
        "f1_counts": {key: {name: counted[cell] for name, cell in cells.items()} for key, counted in outcomes.items()},
    }
