"""A belief table about groups, laid on the graph of its pairs, so that each rule is checked for all tuples at once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loco_ray.evaluation.answers import NEITHER, Answers, coded, numbered
from loco_ray.records import Belief, Facts, GroupCase, RowId, by_row
from loco_ray.rules.cases import Fact
from loco_ray.rules.graph import ABSENT
from loco_ray.rules.grounding import JoinedRules, ground
from loco_ray.rules.group_splits import has_groups, unit_of
from loco_ray.rules.groups import as_one_case
from loco_ray.rules.joins import Instances
from loco_ray.rules.rulebase import RuleBase, predicate_of
from loco_ray.rules.traits import backward, forward, traits_of


@dataclass(frozen=True)
class GroupAnswers:
    rule_base: RuleBase
    beliefs: Sequence[Belief]
    case: GroupCase
    rules: JoinedRules
    atoms: np.ndarray
    """Each row's."""
    answers: Answers
    """Its subjects are the groups, or in a single graph the pairs."""
    by_group: bool
    lean: np.ndarray
    """Each row's probability, or its answer where it was corrected."""

    @classmethod
    def of(cls, rule_base: RuleBase, facts: Facts, beliefs: Sequence[Belief]) -> "GroupAnswers":
        rows = [belief.row for belief in beliefs]
        case = as_one_case(rule_base, rows)
        rules = ground(rule_base, case)
        by_group = has_groups(rows)
        truths = by_row(facts)
        units, unit = numbered(unit_of(row, by_group) for row in rows)
        predicates, predicate = numbered(row.predicate for row in rows)
        believed = coded(None if belief.abstained else belief.believed for belief in beliefs)
        negation_believed = coded(belief.negation_believed for belief in beliefs)
        answers = Answers(
            units, predicates, unit, predicate, coded(map(truths.get, rows)), believed, negation_believed, {}
        )
        lean = np.array([belief.p if belief.answer is None else belief.answer for belief in beliefs], float)
        return cls(rule_base, beliefs, case, rules, rules.graph.locate(case, rows), answers, by_group, lean)

    @property
    def unit(self) -> str:
        return "group" if self.by_group else "pair"

    def answered(self, answers: Answers) -> "GroupAnswers":
        """The same statements with other answers."""
        return replace(self, answers=answers, lean=answers.believed.astype(float))

    def by_atom(self, by_row: np.ndarray) -> np.ndarray:
        """NEITHER for an atom that has no answer."""
        values = np.full(self.rules.graph.atom_count, NEITHER, by_row.dtype)
        rows = (self.atoms != ABSENT) & (self.answers.believed != NEITHER)
        values[self.atoms[rows]] = by_row[rows]
        return values

    @cached_property
    def believed(self) -> np.ndarray:
        return self.by_atom(self.answers.believed)

    @cached_property
    def row_of_atom(self) -> np.ndarray:
        return self.by_atom(np.arange(len(self.atoms)))

    @cached_property
    def unit_of_atom(self) -> np.ndarray:
        return self.by_atom(self.answers.subject)

    @cached_property
    def asked(self) -> list[Instances]:
        """Of each rule, the instances whose statements are all answered."""
        return [each.only((self.believed[each.atoms] != NEITHER).all(1)) for each in self.rules.instances]

    def units(self, instances: Instances) -> np.ndarray:
        """An instance counts towards its group, or towards the first of its pairs."""
        arities = [self.rules.graph.arities[predicate_of(atom)] for atom in instances.rule.predicates]
        return self.unit_of_atom[instances.atoms[:, np.argmax(arities)]]


def turned_as_asked(rule_base: RuleBase, facts: Sequence[Fact], asked: Collection[RowId]) -> list[Fact]:
    """A fact on a pair that was asked only the other way round becomes what the hard rules make of it for that way."""
    stated = {fact.row for fact in facts}
    turned = []
    for fact in facts:
        reverse = fact._replace(subject=fact.object, object=fact.subject)
        if fact.object and fact.row not in asked and reverse.row in asked and reverse.row not in stated:
            forced = traits_of(rule_base).forced({forward(fact.predicate): fact.value})
            if backward(fact.predicate) in forced:
                fact = reverse._replace(value=forced[backward(fact.predicate)])
        turned.append(fact)
    return turned
