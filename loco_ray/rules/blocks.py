"""Divides a table's rows into blocks: the ground rules of one connected part, over the rows that it ties together.

A block's own shape decides how it is solved and checked. The rest of the rule base has no say.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from loco_ray.logic.formula import rename
from loco_ray.records import GroupCase, RowId
from loco_ray.rules.graph import ABSENT
from loco_ray.rules.grounding import ANY_SUBJECT, GroundRules, JoinedRules, ground
from loco_ray.rules.groups import cases_to_solve
from loco_ray.rules.keys import Keys
from loco_ray.rules.rulebase import RuleBase


class PlacedAtom(NamedTuple):
    predicate: str
    place: int


@dataclass(frozen=True)
class Block:
    """Cases that have the same ground rules. `rows`, `case` and `atom` run side by side, case after case."""

    component: RuleBase
    rules: GroundRules
    rows: np.ndarray
    case: np.ndarray
    """Numbered from 0."""
    atom: np.ndarray
    """Places among `atoms`."""
    shared: Mapping[str, int] = field(default_factory=dict)
    """The plain propositions that tie the cases together, each with its row or ABSENT.

    A case that has a row of its own for one of them has its own value.
    """

    @cached_property
    def atoms(self) -> Sequence[Any]:
        return list(self.rules.atoms)

    @property
    def size(self) -> int:
        return int(self.case[-1]) + 1 if len(self.case) else 0

    def spans(self, cases: int = 1) -> Iterator[slice]:
        """The entries of so many cases at a time."""
        starts = np.searchsorted(self.case, np.arange(0, self.size + cases, cases)).tolist()
        return map(slice, starts, starts[1:])

    def only(self, entries: np.ndarray) -> "Block":
        """The block of these entries, given as a mask."""
        case = np.unique(self.case[entries], return_inverse=True)[1]
        return replace(self, rows=self.rows[entries], case=case, atom=self.atom[entries])

    def as_one_case(self) -> "Block":
        """The rules of all cases together, joined by the propositions that they share."""
        own = [
            PlacedAtom(self.atoms[atom], case)
            for atom, case in zip(self.atom.tolist(), self.case.tolist(), strict=True)
        ]
        owned = set(own)

        def placed(case: int, name: str) -> str | PlacedAtom:
            return name if name in self.shared and (name, case) not in owned else PlacedAtom(name, case)

        # A rule of shared propositions alone comes out the same for every case, and counts once.
        rules = dict.fromkeys(
            replace(rule, formula=rename(rule.formula, partial(placed, case)))
            for case in range(self.size)
            for rule in self.rules.rules
        )
        given = {name: row for name, row in self.shared.items() if row != ABSENT}
        rows = np.array([*self.rows, *given.values()], np.int64)
        joint = GroundRules(list(rules), self.component.limits, [*own, *given])
        return Block(self.component, joint, rows, np.zeros(len(rows), np.int64), np.arange(len(rows)))


def spans_entities(component: RuleBase, keys: Keys) -> bool:
    """Whether these connected rules are put to groups of entities, and not to each entity by itself."""
    return component.relates or bool(component.propositions and keys.has_groups)


def rows_by_component(rule_base: RuleBase, keys: Keys) -> Iterator[tuple[RuleBase, np.ndarray]]:
    """Each connected part of the rules that the table has rows for, with those rows."""
    numbers = keys.predicate.apply(lambda name: rule_base.component_of.get(name, -1), np.int32)
    order = np.argsort(numbers, kind="stable")
    starts = np.searchsorted(numbers[order], np.arange(len(rule_base.components) + 1)).tolist()
    for component, start, end in zip(rule_base.components, starts, starts[1:], strict=False):
        if end > start:
            yield component, order[start:end]


def blocks_of(rule_base: RuleBase, keys: Keys) -> Iterator[Block]:
    for component, rows in rows_by_component(rule_base, keys):
        yield from blocks_in(component, keys, rows)


def blocks_in(component: RuleBase, keys: Keys, rows: np.ndarray) -> Iterator[Block]:
    if spans_entities(component, keys):
        yield from _group_blocks(component, keys, rows)
    else:
        yield _entity_block(component, keys, rows)


def _entity_block(component: RuleBase, keys: Keys, rows: np.ndarray) -> Block:
    """A case for each subject."""
    places = {name: place for place, name in enumerate(component.predicates)}
    atom_of = np.array([places.get(name, ABSENT) for name in keys.predicate.values])
    for_all = keys.for_every_subject[rows]
    own = rows[~for_all]
    own = own[np.argsort(keys.entities[own], kind="stable")]
    case = np.cumsum(np.diff(keys.entities[own], prepend=-1) != 0) - 1
    block = Block(component, ground(component, ANY_SUBJECT), own, case, atom_of[keys.predicate.codes[own]])
    given = {keys.predicate.at(row): row for row in rows[for_all].tolist()}
    owners = np.bincount(block.atom, minlength=len(places))
    if block.size <= 1 and not any(owners[places[name]] for name in given):
        return replace(block, rows=rows, case=np.zeros(len(rows), np.int64), atom=atom_of[keys.predicate.codes[rows]])
    shared = [name for name in sorted(component.propositions) if name in given or block.size - owners[places[name]] > 1]
    return replace(block, shared={name: given.get(name, ABSENT) for name in shared})


def _group_blocks(component: RuleBase, keys: Keys, rows: np.ndarray) -> Iterator[Block]:
    """A case for each group or pair. Small groups of one size have the same ground rules, and so share a block."""
    row_of = dict(zip(keys.rows(rows), rows.tolist(), strict=True))
    alike: dict[JoinedRules, list[tuple[GroupCase, list[RowId]]]] = {}
    for case, own in cases_to_solve(component, list(row_of)):
        alike.setdefault(ground(component, case), []).append((case, own))
    for rules, cases in alike.items():
        atom = np.concatenate([rules.graph.locate(case, own) for case, own in cases])
        case_numbers = np.repeat(np.arange(len(cases)), [len(own) for _, own in cases])
        own_rows = np.array([row_of[key] for _, own in cases for key in own])
        yield Block(component, rules, own_rows, case_numbers, atom).only(atom != ABSENT)
