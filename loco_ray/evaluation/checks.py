"""Every check of a table's answers. Each consistency metric, and each contradiction in a report, is a query on them."""

from collections.abc import Iterator, Mapping
from functools import reduce
from operator import and_, or_
from typing import Any, NamedTuple

import numpy as np

from loco_ray.evaluation.answers import NEITHER, Answers
from loco_ray.evaluation.layout import PairGraph
from loco_ray.logic.bitwise import UNKNOWN, Verdict, as_flags, as_mask, verdict
from loco_ray.logic.formula import Formula, as_implication, as_literal
from loco_ray.rules.conflicts import rows_in_conflict
from loco_ray.rules.joins import Instances, atom_columns
from loco_ray.rules.rulebase import Rule, RuleBase, predicate_of

RULE_METRICS = ("rules", "soft_rules")


class Check(NamedTuple):
    """One test, of many things at once. Each of them is a bit of the masks."""

    metric: str
    units: np.ndarray
    """The unit that each thing counts towards."""
    applicable: int
    violated: int
    rule: Rule | None = None
    instances: Instances | None = None
    """The things, if they are tuples of entities. Under any other rule they are the entities."""

    @classmethod
    def of(cls, metric: str, units: np.ndarray, fails: np.ndarray) -> "Check":
        return cls(metric, units, (1 << len(units)) - 1, as_mask(fails))

    @property
    def failures(self) -> np.ndarray:
        """The places of the things that fail."""
        return np.flatnonzero(as_flags(self.violated, len(self.units)))


class _Columns(NamedTuple):
    truth: Mapping[Any, Verdict]
    believed: Mapping[Any, Verdict]
    negation_believed: Mapping[Any, Verdict]


class Checks:
    def __init__(self, answers: Answers) -> None:
        self.answers, self._layout = answers, answers.layout
        self.is_answered = answers.believed != NEITHER
        named = self.is_answered & ~self._layout.for_all
        entities = self._layout.keys.entities[named if named.any() else self.is_answered]
        self._everyone = as_mask(np.bincount(entities, minlength=1) > 0)
        self._believed = self._layout.columns(answers.believed, self.is_answered, self._everyone)
        self.paired = self.is_answered & (answers.negation_believed != NEITHER)
        self.alike = self.paired & (answers.believed == answers.negation_believed)
        """Which rows give a sentence and its negation the same answer."""

    def __iter__(self) -> Iterator[Check]:
        answers = self.answers
        yield Check("neg", answers.unit, as_mask(self.paired), as_mask(self.alike))
        of_rules = list(self.of_rules(with_implications=True))
        yield from of_rules
        inconsistent = self.alike | self.rows_that_break(of_rules)
        for component, values in self.untested(inconsistent):
            inconsistent[self.rows_in_broken_chains(component, values)] = True
        judged = answers.having(self.is_answered)
        failed = judged if (self.alike & self._layout.for_all).any() else answers.by_unit(inconsistent) > 0
        yield Check("subjects_consistent", np.arange(len(judged)), as_mask(judged), as_mask(judged & failed))
        if graph := self._layout.graph:
            from loco_ray.evaluation.pair_checks import pair_checks

            yield from pair_checks(answers, graph)

    def of_rules(self, with_implications: bool = False) -> Iterator[Check]:
        """Each rule, wherever all of its statements are answered."""
        answers, layout = self.answers, self._layout
        columns = _Columns({}, self._believed, {})
        if with_implications:
            negations = layout.columns(answers.negation_believed, self.is_answered, self._everyone)
            columns = _Columns(layout.fact_columns, self._believed, negations)
        units = answers.unit[layout.row_of_entity]
        for rule in layout.rules_of_one:
            yield from _of_rule(Check("", units, 0, 0, rule), columns, with_implications)
        if graph := layout.graph:
            by_atom = [graph.by_atom(each) for each in (answers.truth, answers.believed, answers.negation_believed)]
            for instances in graph.rules.instances:
                columns = _Columns(*(atom_columns(instances, values) for values in by_atom))
                units = _units(answers, graph, instances)
                yield from _of_rule(Check("", units, 0, 0, instances.rule, instances), columns, with_implications)

    def rows_that_break(self, checks: list[Check]) -> np.ndarray:
        """Which rows belong to a tuple that breaks a hard rule. An entity that does is marked by one of its rows."""
        layout, rows, entities = self._layout, np.zeros(len(self.is_answered), bool), 0
        for check in checks:
            if check.metric == "rules" and check.instances is None:
                entities |= check.violated
            elif check.metric == "rules" and check.instances is not None and layout.graph:
                rows[layout.graph.row_of_atom[check.instances.atoms[check.failures]]] = True
        rows[layout.row_of_entity[as_flags(entities, len(layout.row_of_entity)) > 0]] = True
        return rows

    def untested(self, known_to_fail: np.ndarray) -> Iterator[tuple[RuleBase, np.ndarray]]:
        """The connected rules that may break through a statement with no answer, and the answers in doubt."""
        answers = self.answers
        in_doubt = self._layout.for_all | (answers.by_unit(known_to_fail) == 0)[answers.unit]
        values = np.where(in_doubt, answers.believed, NEITHER).astype(np.int8)
        entities = as_mask(np.bincount(self._layout.keys.entities[values != NEITHER], minlength=1) > 0)
        for component in self._layout.rule_base.components if entities else ():
            known = [self._believed.get(name, UNKNOWN).known for name in component.predicates]
            has_gaps = entities & reduce(or_, known) & ~reduce(and_, known)
            if component.has_hard_rules and (has_gaps or (self._layout.spans_entities(component) and any(known))):
                yield component, values

    def rows_in_broken_chains(self, component: RuleBase, values: np.ndarray) -> np.ndarray:
        if component.relates:
            from loco_ray.evaluation.pair_checks import rows_on_cycles

            if (rows := rows_on_cycles(self._layout, component, values)) is not None:
                return rows
        found = [rows_in_conflict(block, values) for block in self._layout.blocks(component)]
        return np.concatenate([np.zeros(0, np.int64), *found])


def _units(answers: Answers, graph: PairGraph, instances: Instances) -> np.ndarray:
    """An instance counts towards its group, or towards the first of its pairs."""
    arities = [graph.rules.graph.arities[predicate_of(atom)] for atom in instances.rule.predicates]
    return answers.unit[graph.row_of_atom[instances.atoms[:, np.argmax(arities)]]]


def _of_rule(about: Check, columns: _Columns, with_implications: bool) -> Iterator[Check]:
    rule = about.rule
    assert rule
    asked = reduce(and_, (columns.believed.get(atom, UNKNOWN).known for atom in rule.predicates))
    broken = asked and asked & verdict(rule.formula, columns.believed).false
    yield about._replace(metric=RULE_METRICS[rule.weight is not None], applicable=asked, violated=broken)
    if asked and with_implications and rule.weight is None:
        readings = (rule.formula, *(about.instances.mirrors if about.instances else ()))
        for ways in zip(*(_of_implication(formula, columns) for formula in readings), strict=True):
            applicable = reduce(or_, (applies for _, applies, _ in ways))
            violated = reduce(or_, (applies & fails for _, applies, fails in ways))
            yield Check(ways[0][0], about.units, asked & applicable, asked & violated)


def _of_implication(formula: Formula, columns: _Columns) -> Iterator[tuple[str, int, int]]:
    """The metrics of this rule, each with the things that it applies to and those that would violate it."""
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
