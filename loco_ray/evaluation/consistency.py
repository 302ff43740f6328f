"""Which subjects' answers keep the rules, and which sentences agree with their negations."""

from collections.abc import Iterator
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from loco_ray.evaluation.answers import NEITHER, Answers
from loco_ray.logic.bitwise import UNKNOWN, Verdict, as_mask, verdict
from loco_ray.logic.formula import Formula, as_implication, as_literal
from loco_ray.rules.grounding import ANY_SUBJECT, ground
from loco_ray.rules.rulebase import Rule, RuleBase


class Columns(NamedTuple):
    truth: dict[str, Verdict]
    believed: dict[str, Verdict]
    negation_believed: dict[str, Verdict]


def negation_pairs(answers: Answers) -> tuple[np.ndarray, np.ndarray]:
    """Which rows answer both a sentence and its negation, and which of them answer the two alike."""
    paired = (answers.believed != NEITHER) & (answers.negation_believed != NEITHER)
    return paired, paired & (answers.believed == answers.negation_believed)


def rule_checks(rule_base: RuleBase, believed: dict[str, Verdict]) -> Iterator[tuple[Rule, int, int]]:
    """Each rule, with the subjects that answer all of its statements and those of them that break it."""
    for rule in ground(rule_base, ANY_SUBJECT).rules:
        if asked := reduce(and_, (believed.get(name, UNKNOWN).known for name in rule.predicates)):
            yield rule, asked, asked & verdict(rule.formula, believed).false


def subject_checks(rule_base: RuleBase, answers: Answers) -> Iterator[tuple[str, int, int]]:
    """Each check's metric, the subjects that it applies to and those that would violate it.

    `neg` is not among them, since it counts rows and not subjects.
    """
    columns = Columns(answers.facts, answers.columns(answers.believed), answers.columns(answers.negation_believed))
    inconsistent = 0
    for name, negation in columns.negation_believed.items():
        inconsistent |= negation.known & ~(negation.true ^ columns.believed[name].true)
    for rule, asked, broken in rule_checks(rule_base, columns.believed):
        yield "rules" if rule.weight is None else "soft_rules", asked, broken
        if rule.weight is None:
            inconsistent |= broken
            for key, applicable, violated in implication_checks(rule.formula, columns):
                yield key, asked & applicable, violated
    yield "subjects_consistent", as_mask(answers.having(answers.believed != NEITHER)), inconsistent


def implication_checks(formula: Formula, columns: Columns) -> Iterator[tuple[str, int, int]]:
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


def _denial(columns: Columns, name: str, sign: bool) -> Verdict:
    """The belief in the sentence that denies a literal."""
    return (columns.negation_believed if sign else columns.believed).get(name, UNKNOWN)
