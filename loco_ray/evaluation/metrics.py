"""Factuality and consistency of a belief table. docs/guides/measuring.md defines each figure."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from operator import and_
from typing import Any, NamedTuple, TypeVar

from loco_ray.evaluation.beliefs import belief_table
from loco_ray.evaluation.rates import Rate
from loco_ray.logic.bitwise import UNKNOWN, Verdict, verdict
from loco_ray.logic.formula import Formula, as_implication, as_literal
from loco_ray.records import EVERY_SUBJECT, Belief, Facts, share_propositions
from loco_ray.rules.grounding import ANY_SUBJECT, ground
from loco_ray.rules.rulebase import RuleBase

T = TypeVar("T")

F1_KEYS = ("f1", "f1_t1", "f1_t2", "f1_contested")
CONSISTENCY_KEYS = ("imp", "rev", "neg", "self_imp", "self_rev", "rules", "soft_rules", "subjects_consistent")
OUTCOMES = {(True, True): "tp", (False, True): "fp", (True, False): "fn", (False, False): "tn"}
"""By (truth, answer)."""

Metrics = dict[str, Any]


class _Columns(NamedTuple):
    """By predicate, with a bit for each subject, so that a rule is checked once for all of them."""

    truth: dict[str, Verdict]
    believed: dict[str, Verdict]
    negation_believed: dict[str, Verdict]


def compute_metrics(rule_base: RuleBase, facts: Facts, beliefs: Sequence[Belief]) -> Metrics:
    answered = [belief for belief in beliefs if not belief.abstained]
    return {
        **_factuality(rule_base, facts, beliefs),
        **{key: rate.as_violations() for key, rate in _consistency(rule_base, facts, answered).items()},
        "statements": len(beliefs),
        "abstained": len(beliefs) - len(answered),
        "yes_share": sum(belief.believed for belief in answered) / len(answered) if answered else None,
    }


def baseline_metrics(rule_base: RuleBase, facts: Facts, beliefs: Sequence[Belief]) -> dict[str, Metrics]:
    """What answering without thought would score on the same statements."""
    return {name: compute_metrics(rule_base, facts, table) for name, table in baseline_beliefs(facts, beliefs).items()}


def baseline_beliefs(facts: Facts, beliefs: Sequence[Belief]) -> dict[str, list[Belief]]:
    lead: Counter[str] = Counter()
    for belief, truth in with_truth(facts, beliefs):
        lead[belief.predicate] += 1 if truth else -1
    answers = {
        "always_yes": [(1.0, 1.0)] * len(beliefs),
        "always_no": [(0.0, 0.0)] * len(beliefs),
        "ignore_subject": [(1.0, 0.0) if lead[belief.predicate] > 0 else (0.0, 1.0) for belief in beliefs],
    }
    return {
        name: [
            Belief(belief.subject, belief.predicate, p, None if belief.p_negated is None else p_negated)
            for belief, (p, p_negated) in zip(beliefs, pairs, strict=True)
        ]
        for name, pairs in answers.items()
    }


def f1_score(outcomes: Mapping[tuple[bool, bool], int]) -> float | None:
    """From counts by (truth, answer), with true as the positive class."""
    hits, misses = outcomes[True, True], outcomes[True, False] + outcomes[False, True]
    return 2 * hits / (2 * hits + misses) if hits or misses else None


def with_truth(facts: Facts, beliefs: Sequence[Belief]) -> list[tuple[Belief, bool]]:
    """The beliefs that have a fact."""
    return [(b, truth) for b in beliefs if (truth := facts.get(b.subject, {}).get(b.predicate)) is not None]


def f1_keys_by_predicate(rule_base: RuleBase, labelled: Sequence[tuple[Belief, bool]]) -> dict[str, list[str]]:
    """The F1 scores that each predicate counts towards."""
    seen = {(belief.predicate, truth) for belief, truth in labelled}
    return {
        name: ["f1", "f1_t2" if name in rule_base.t2_predicates else "f1_t1"]
        + (["f1_contested"] if (name, not truth) in seen else [])
        for name, truth in seen
    }


def subject_checks(
    rule_base: RuleBase, facts: Facts, table: Mapping[str, Mapping[str, Belief]]
) -> Iterator[tuple[str, int, int]]:
    """Each check's metric, the subjects that it applies to and those that would violate it, as bits in `table`'s order.

    `neg` is not among them, since it counts rows and not subjects.
    """
    shared_facts = facts.get(EVERY_SUBJECT, {})
    columns = _Columns(
        _by_predicate([shared_facts | facts.get(subject, {}) for subject in table], bool),
        _by_predicate(list(table.values()), lambda belief: belief.believed),
        _by_predicate(list(table.values()), lambda belief: belief.negation_believed),
    )
    inconsistent = 0
    for name, negation in columns.negation_believed.items():
        inconsistent |= negation.known & ~(negation.true ^ columns.believed[name].true)
    for rule in ground(rule_base, ANY_SUBJECT).rules:
        if not (asked := reduce(and_, (columns.believed.get(name, UNKNOWN).known for name in rule.predicates))):
            continue
        broken = asked & verdict(rule.formula, columns.believed).false
        yield "rules" if rule.weight is None else "soft_rules", asked, broken
        if rule.weight is None:
            inconsistent |= broken
            for key, applicable, violated in _implication_checks(rule.formula, columns):
                yield key, asked & applicable, violated
    yield "subjects_consistent", (1 << len(table)) - 1, inconsistent


def _factuality(rule_base: RuleBase, facts: Facts, beliefs: Sequence[Belief]) -> Metrics:
    labelled = with_truth(facts, beliefs)
    keys = f1_keys_by_predicate(rule_base, labelled)
    outcomes: dict[str, Counter[tuple[bool, bool]]] = {key: Counter() for key in F1_KEYS}
    tally = Counter((belief.predicate, truth, belief.believed) for belief, truth in labelled if not belief.abstained)
    for (predicate, truth, answer), count in tally.items():
        for key in keys[predicate]:
            outcomes[key][truth, answer] += count
    return {
        **{key: f1_score(counted) for key, counted in outcomes.items()},
        "f1_counts": {
            key: {name: counted[cell] for cell, name in OUTCOMES.items()} for key, counted in outcomes.items()
        },
    }


def _consistency(rule_base: RuleBase, facts: Facts, beliefs: list[Belief]) -> dict[str, Rate]:
    rates = {key: Rate() for key in CONSISTENCY_KEYS}
    rates["neg"] = Rate.of(b.believed == b.negation_believed for b in beliefs if b.p_negated is not None)
    for key, applicable, violated in subject_checks(rule_base, facts, share_propositions(belief_table(beliefs))):
        rates[key].total += applicable.bit_count()
        rates[key].count += (applicable & violated).bit_count()
    return rates


def _by_predicate(subjects: Sequence[Mapping[str, T]], value_of: Callable[[T], bool | None]) -> dict[str, Verdict]:
    masks: dict[str, list[int]] = {}
    for position, rows in enumerate(subjects):
        bit = 1 << position
        for name, row in rows.items():
            if (value := value_of(row)) is not None:
                masks.setdefault(name, [0, 0])[not value] |= bit
    return {name: Verdict(*pair) for name, pair in masks.items()}


def _implication_checks(formula: Formula, columns: _Columns) -> Iterator[tuple[str, int, int]]:
    """The metrics of this rule, each with the subjects that it applies to and those that would violate it."""
    if not (sides := as_implication(formula)):
        return
    antecedent, consequent = sides
    rejected = verdict(consequent, columns.believed).false
    yield "imp", verdict(antecedent, columns.truth).true, rejected
    yield "self_imp", verdict(antecedent, columns.believed).true, rejected
    if (first := as_literal(antecedent)) and (second := as_literal(consequent)):
        denial = _denial(columns, *first)
        yield "rev", denial.known & verdict(consequent, columns.truth).false, denial.false
        yield "self_rev", denial.known & _denial(columns, *second).true, denial.false


def _denial(columns: _Columns, name: str, sign: bool) -> Verdict:
    """The belief in the sentence that denies a literal."""
    return (columns.negation_believed if sign else columns.believed).get(name, UNKNOWN)
