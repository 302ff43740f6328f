"""Where a belief table's rows stand under the rules. It is worked out once, for a model and all of its baselines."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from loco_ray.data.group_splits import unit_of
from loco_ray.data.tables import Beliefs
from loco_ray.io.coded import Coded
from loco_ray.logic.bitwise import Verdict, as_columns
from loco_ray.records import EVERY_SUBJECT, Facts, GroupCase, RowId
from loco_ray.rules.blocks import Block, blocks_in, rows_by_component, spans_entities
from loco_ray.rules.graph import ABSENT
from loco_ray.rules.grounding import JoinedRules, ground
from loco_ray.rules.groups import as_one_case
from loco_ray.rules.keys import Keys
from loco_ray.rules.rulebase import Rule, RuleBase


@dataclass(frozen=True)
class PairGraph:
    """The rows that rules about several entities bear on, laid on the graph of the pairs that occur."""

    rule_base: RuleBase
    case: GroupCase
    rules: JoinedRules
    row_of_atom: np.ndarray
    """ABSENT for an atom that has no row."""

    def by_atom(self, by_row: np.ndarray) -> np.ndarray:
        return np.where(self.row_of_atom == ABSENT, -1, by_row[self.row_of_atom]).astype(by_row.dtype)


@dataclass(frozen=True)
class Layout:
    rule_base: RuleBase
    beliefs: Beliefs
    facts: Facts
    truth: np.ndarray
    _blocks: dict[RuleBase, list[Block]] = field(default_factory=dict)

    @property
    def keys(self) -> Keys:
        return self.beliefs.keys

    @cached_property
    def relates(self) -> bool:
        return self.rule_base.in_use(self.keys.has_pairs or self.keys.has_groups).relates

    @cached_property
    def for_all(self) -> np.ndarray:
        """Which rows are about a proposition that holds for every subject of every group."""
        return self.keys.for_every_subject & ~self.keys.group.apply(bool)

    @cached_property
    def unit_name(self) -> str:
        """What is counted, and resampled, as a whole."""
        if not self.relates:
            return "subject"
        return "group" if len(np.unique(self.keys.group.codes[~self.for_all])) > 1 else "pair"

    @cached_property
    def units(self) -> Coded:
        if self.unit_name != "pair":
            return self.keys.group if self.relates else self.keys.subject
        return Coded.of(unit_of(row, by_group=False) for row in self.keys.rows())

    @cached_property
    def rules_of_one(self) -> list[Rule]:
        """The rules that are put to each entity by itself."""
        spanning = {rule for each in self._spanning for rule in each.rules}
        return [rule for rule in self.rule_base.rules if rule not in spanning] if spanning else self.rule_base.rules

    @cached_property
    def row_of_entity(self) -> np.ndarray:
        """A row of each entity. In a bit mask, bit `n` stands for the entity `n`."""
        rows = np.zeros(int(self.keys.entities.max(initial=-1)) + 1, np.int64)
        rows[self.keys.entities] = np.arange(len(self.keys))
        if self.keys.has_pairs:
            alone = np.flatnonzero(~self.keys.object.apply(bool))
            rows[self.keys.entities[alone]] = alone
        return rows

    def columns(self, values: np.ndarray, answered: np.ndarray, everyone: int) -> dict[str, Verdict]:
        """By predicate, the entities with each value, so that a rule is checked once for all of them."""
        predicate, values = self.keys.predicate, np.where(answered, values, -1)
        columns = as_columns(predicate.values, predicate.codes, self.keys.entities, np.where(self.for_all, -1, values))
        for row in np.flatnonzero(self.for_all & (values >= 0)).tolist():
            columns[predicate.at(row)] = columns[predicate.at(row)].filled(everyone, bool(values[row]))
        return columns

    @cached_property
    def fact_columns(self) -> dict[str, Verdict]:
        """As `columns`, also for the facts that have no belief."""
        everyone = (1 << len(self.row_of_entity)) - 1
        if (self.truth >= 0).sum() == sum(map(len, self.facts.values())):
            return self.columns(self.truth, np.ones(len(self.truth), bool), everyone)
        known = [self._facts_of(row) for row in self.keys.rows(self.row_of_entity)]
        predicate = Coded.of(name for own in known for name in own)
        entity = np.repeat(np.arange(len(known)), np.array(list(map(len, known)), np.int64))
        values = np.array([value for own in known for value in own.values()], np.int8)
        columns = as_columns(predicate.values, predicate.codes, entity, values)
        for name, value in self.facts.get(EVERY_SUBJECT, {}).items():
            columns[name] = columns.get(name, Verdict()).filled(everyone, value)
        return columns

    @cached_property
    def graph(self) -> PairGraph | None:
        if not self.relates:
            return None
        whole, keys = self.rule_base, self.keys
        names = {name for component in self._spanning for name in component.predicates}.union(whole.relations)
        predicates = {name: predicate for name, predicate in whole.predicates.items() if name in names}
        rule_base = replace(
            whole, predicates=predicates, rules=[rule for rule in whole.rules if rule.names[0] in names]
        )
        rows = np.flatnonzero(keys.predicate.apply(names.__contains__))
        about = keys.rows(rows)
        case = as_one_case(rule_base, about)
        rules = ground(rule_base, case)
        atoms = rules.graph.locate(case, about)
        row_of_atom = np.full(rules.graph.atom_count, ABSENT)
        row_of_atom[atoms[atoms != ABSENT]] = rows[atoms != ABSENT]
        return PairGraph(rule_base, case, rules, row_of_atom)

    def spans_entities(self, component: RuleBase) -> bool:
        return spans_entities(component, self.keys)

    def blocks(self, component: RuleBase) -> list[Block]:
        if component not in self._blocks:
            rows = self._rows_by_component.get(component)
            self._blocks[component] = [] if rows is None else list(blocks_in(component, self.keys, rows))
        return self._blocks[component]

    @cached_property
    def _rows_by_component(self) -> dict[RuleBase, np.ndarray]:
        return dict(rows_by_component(self.rule_base, self.keys))

    @cached_property
    def _spanning(self) -> list[RuleBase]:
        return [each for each in self.rule_base.components if self.spans_entities(each)] if self.relates else []

    def _facts_of(self, row: RowId) -> Any:
        known = self.facts.get(row.subject, {})
        if not row.group:
            return known
        return {key.predicate: value for key, value in known.items() if getattr(key, "group", "") == row.group}
