"""Finds values that the hard rules do not allow together, however long the chain of rules between them."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from loco_ray.logic.bitwise import Verdict, as_columns, as_flags
from loco_ray.logic.formula import Formula, disjoin, literal
from loco_ray.logic.propagation import Propagator
from loco_ray.logic.sat import Theory
from loco_ray.records import Entity, GroupCase
from loco_ray.rules.blocks import Block
from loco_ray.rules.graph import ABSENT
from loco_ray.rules.grounding import ANY_SUBJECT, GroundRules, JoinedRules, ground
from loco_ray.rules.joins import UNSET
from loco_ray.rules.rulebase import Rule, RuleBase

if TYPE_CHECKING:
    from loco_ray.rules.lazy_sat import LazySolver

MOST_PER_GROUP = 20


class Clash(NamedTuple):
    """Hard rules and rows whose values cannot all hold, though any fewer can."""

    rules: list[Rule]
    rows: list[int]


def clash_of_rules(rule_base: RuleBase) -> Clash | None:
    """Rules that nothing obeys, as soon as there are enough entities for them to apply."""
    alone = ground(rule_base, ANY_SUBJECT)
    if clash := alone.theory.conflict({}):
        return Clash([alone.hard[index] for index in clash.formulas], [])
    for component in rule_base.components if rule_base.relates else ():  # Finding them takes time.
        if component.relates:
            entities = tuple(Entity(str(place)) for place in range(component.widest_rule))
            nothing = np.zeros(0, np.int64)
            block = Block(component, ground(component, GroupCase("", entities)), nothing, nothing, nothing)
            if found := next(_in_group(_solver_for(block), {}), None):
                return found
    return None


def clashes_in(block: Block, values: np.ndarray) -> Iterator[Clash]:
    """The block's clashes. `values` has 1, 0 or UNSET for each row of the table.

    An entity has one clash at most, and a group up to MOST_PER_GROUP that share no row.
    """
    if isinstance(block.rules, JoinedRules):
        return _in_groups(block, values)
    return _Entities(block, values).clashes()


def rows_in_conflict(block: Block, values: np.ndarray) -> np.ndarray:
    """A row or more of each clash, found without working out which rules it takes."""
    if isinstance(block.rules, JoinedRules):
        return np.array([row for clash in _in_groups(block, values) for row in clash.rows], np.int64)
    entities = _Entities(block, values)
    firsts = block.rows[np.searchsorted(block.case, np.flatnonzero(entities.are_refuted))]
    return np.array([*firsts, *(row for clash in entities.over_propositions() for row in clash.rows)], np.int64)


class _Entities:
    def __init__(self, block: Block, values: np.ndarray) -> None:
        self._block, self._values = block, values
        self._given = {name: row for name, row in block.shared.items() if row != ABSENT and values[row] != UNSET}
        self._starts = np.searchsorted(block.case, np.arange(block.size + 1))

    @cached_property
    def are_refuted(self) -> np.ndarray:
        """For each case, whether its own values clash. Propagation settles most, and a solver the rest."""
        block, everyone = self._block, (1 << self._block.size) - 1
        known = as_columns(block.atoms, block.atom, block.case, self._values[block.rows])
        for name, row in self._given.items():
            known[name] = known.get(name, Verdict()).filled(everyone, bool(self._values[row]))
        propagator = Propagator([rule.formula for rule in block.rules.hard])
        refuted = as_flags(propagator.refuted(known, everyone), block.size).astype(bool)
        if propagator.is_horn or (propagator.is_binary and block.rules.theory.allows({})):
            return refuted
        verdicts: dict[tuple[bytes, bytes], bool] = {}
        for case in np.flatnonzero(~refuted).tolist():
            if (pattern := self._pattern(case)) not in verdicts:
                verdicts[pattern] = not block.rules.theory.allows(self._known(case))
            refuted[case] = verdicts[pattern]
        return refuted

    def clashes(self) -> Iterator[Clash]:
        for case in np.flatnonzero(self.are_refuted).tolist():
            yield _clash(self._block.rules, self._rows(case), self._values)
        yield from self.over_propositions()

    def over_propositions(self) -> Iterator[Clash]:
        """A clash of cases that each obey the rules, but need different values of a proposition that they share."""
        block = self._block
        if (unsettled := sorted(block.shared.keys() - self._given.keys())) and (cases := self._disagreeing(unsettled)):
            joint = block.only(np.isin(block.case, cases)).as_one_case()
            rows = dict(zip(joint.atoms, joint.rows.tolist(), strict=True))
            yield _clash(
                joint.rules, {atom: row for atom, row in rows.items() if self._values[row] != UNSET}, self._values
            )

    def _disagreeing(self, shared: list[str]) -> list[int]:
        """Cases that no values of the propositions suit at once. Each objects to the values that it cannot bear."""
        block = self._block
        unlike = {self._pattern(case): case for case in np.flatnonzero(~self.are_refuted)[::-1].tolist()}
        objections: list[Formula] = []
        objectors: list[int] = []
        while not (clash := (heard := Theory(objections, block.component.limits)).conflict({})):
            tried = dict.fromkeys(shared, False) | heard.near({})
            for case in sorted(unlike.values()):
                owned = set(map(block.atoms.__getitem__, block.atom[self._entries(case)].tolist()))
                lacking = {name: value for name, value in tried.items() if name not in owned}
                if unbearable := block.rules.theory.clash(self._known(case), lacking):
                    objections = [*objections, disjoin(literal(name, not tried[name]) for name in unbearable)]
                    objectors.append(case)
                    break
            else:
                return []
        return [objectors[index] for index in clash.formulas]

    def _entries(self, case: int) -> slice:
        return slice(self._starts[case], self._starts[case + 1])

    def _pattern(self, case: int) -> tuple[bytes, bytes]:
        entries = self._entries(case)
        return self._block.atom[entries].tobytes(), self._values[self._block.rows[entries]].tobytes()

    def _rows(self, case: int) -> dict[Any, int]:
        block, entries = self._block, self._entries(case)
        own = zip(map(block.atoms.__getitem__, block.atom[entries].tolist()), block.rows[entries].tolist(), strict=True)
        return self._given | {atom: row for atom, row in own if self._values[row] != UNSET}

    def _known(self, case: int) -> dict[Any, bool]:
        return {atom: bool(self._values[row]) for atom, row in self._rows(case).items()}


def _clash(rules: GroundRules, rows: dict[Any, int], values: np.ndarray) -> Clash:
    found = rules.theory.conflict({atom: bool(values[row]) for atom, row in rows.items()})
    assert found
    by_name = {rules.hard[index].name: rules.hard[index] for index in found.formulas}
    return Clash(list(by_name.values()), [rows[atom] for atom in found.variables])


def _in_groups(block: Block, values: np.ndarray) -> Iterator[Clash]:
    from loco_ray.rules.lazy_sat import as_literals

    solver, harmless = _solver_for(block), set()
    for span in block.spans():
        answered = values[block.rows[span]] != UNSET
        rows = block.rows[span][answered]
        literals = as_literals(block.atom[span][answered], values[rows])
        if (pattern := frozenset(literals)) not in harmless:
            found = list(_in_group(solver, dict(zip(literals, rows.tolist(), strict=True))))
            harmless.update([] if found else [pattern])
            yield from found


def _in_group(solver: "LazySolver", rows: dict[int, int]) -> Iterator[Clash]:
    """Clashes in one group that share no row. `rows` has each literal's row."""
    for _ in range(MOST_PER_GROUP):
        if solver.solve(list(rows)) is not None:
            return
        involved, needed = solver.conflict()
        yield Clash(involved, [rows.pop(each) for each in needed])
        if not needed:
            return


def _solver_for(block: Block) -> "LazySolver":
    from loco_ray.rules.lazy_sat import LazySolver  # SciPy is slow to import.

    assert isinstance(block.rules, JoinedRules)
    return LazySolver(block.component, block.rules)
