"""What a set of formulas allows, forces and rules out, by SAT solving."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from pysat.solvers import Solver

from loco_ray.logic.cnf import Encoder
from loco_ray.logic.formula import Formula

_SOLVER = "glucose4"


class Conflict(NamedTuple):
    """Formulas, by index, and known variables that cannot all hold, though any fewer can."""

    formulas: list[int]
    variables: list[Any]


class Theory:
    """Answers many questions about the same formulas. Known values of other variables are ignored."""

    def __init__(self, formulas: Sequence[Formula]) -> None:
        self._encoder = Encoder()
        self._clauses = [self._encoder.clauses(formula) for formula in formulas]
        self._names = {number: variable for variable, number in self._encoder.ids.items()}
        asserted = [clause for clauses in self._clauses for clause in clauses]
        self._solver = Solver(name=_SOLVER, bootstrap_with=self._encoder.definitions + asserted)

    def allows(self, known: Mapping[Any, bool]) -> bool:
        return self._solver.solve(assumptions=self._literals(known))

    def forced(self, known: Mapping[Any, bool]) -> dict[Any, bool]:
        """The known values and all that follows from them, at any depth. They must be allowed."""
        given = self._literals(known)
        if not self._solver.solve(assumptions=given):
            raise ValueError("the known values contradict the formulas")
        candidates = {value for value in self._solver.get_model() if abs(value) in self._names} - set(given)
        found = []
        self._solver.set_phases([-value for value in candidates])
        while candidates:
            value = candidates.pop()
            if self._solver.solve(assumptions=[*given, -value]):
                candidates.intersection_update(self._solver.get_model())
                # Steer the next model away from what is left, so that it rules out many at once.
                self._solver.set_phases([-other for other in candidates])
            else:
                found.append(value)
        return dict(known) | {self._names[abs(value)]: value > 0 for value in sorted(found, key=abs)}

    def conflict(self, known: Mapping[Any, bool]) -> Conflict | None:
        if self.allows(known):
            return None
        solver, switches = self._switchable
        solver.solve(assumptions=[*switches, *self._literals(known)])
        untested, needed = sorted(solver.get_core(), key=abs), list[int]()
        while untested:
            value = untested.pop()
            if solver.solve(assumptions=needed + untested):
                needed.append(value)
        return Conflict(
            formulas=sorted(switches[value] for value in needed if value in switches),
            variables=[self._names[abs(value)] for value in sorted(needed, key=abs) if value not in switches],
        )

    @cached_property
    def _switchable(self) -> tuple[Solver, dict[int, int]]:
        """A second solver, in which each formula holds only while its switch is assumed."""
        switches = {self._encoder.fresh(): index for index in range(len(self._clauses))}
        guarded = [[-switch, *clause] for switch, index in switches.items() for clause in self._clauses[index]]
        return Solver(name=_SOLVER, bootstrap_with=self._encoder.definitions + guarded), switches

    def _literals(self, known: Mapping[Any, bool]) -> list[int]:
        ids = self._encoder.ids
        return [ids[variable] if value else -ids[variable] for variable, value in known.items() if variable in ids]
