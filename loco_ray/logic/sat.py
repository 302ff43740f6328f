"""What a set of formulas allows, forces and rules out, by propagation and, where that does not tell, SAT solving."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, lru_cache, wraps
from threading import RLock
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import pysolvers
from pysat.solvers import Solver

from loco_ray.logic.cnf import Clause, Constraints, Encoder
from loco_ray.logic.deadline import DEFAULT_LIMITS, Deadline
from loco_ray.logic.formula import Formula
from loco_ray.logic.walk import Neighbourhood, Walk
from loco_ray.records import Limits

P = ParamSpec("P")
T = TypeVar("T")

SOLVER = "minisat22"  # Glucose looks at its budget only when it restarts, which it can put off for long.
_CONFLICTS_BETWEEN_CLOCKS = 5_000
_SMALL_THEORIES_KEPT = 8


class Conflict(NamedTuple):
    """Formulas, by index, and known variables that cannot all hold, though any fewer can."""

    formulas: list[int]
    variables: list[Any]


def solve_within(solver: Solver, assumptions: list[int], deadline: Deadline, rules: int) -> bool:
    """An easy question is answered whatever the clock says, since a low limit may be meant for compiling."""
    while True:
        solver.conf_budget(_CONFLICTS_BETWEEN_CLOCKS)
        try:
            verdict = solver.solve_limited(assumptions=assumptions)
        except pysolvers.error as error:  # PySAT takes Ctrl-C over while it solves.
            raise KeyboardInterrupt if "interrupt" in str(error) else error from None
        deadline.report()
        if verdict is not None:
            return verdict
        deadline.require_time(rules)


def _fewest_meeting(sets: frozenset[int], found: dict[frozenset[int], int]) -> int:
    """The smallest set that meets each of these. A set is a number with a bit for each member."""
    if sets and sets not in found:
        narrowest = min(sets, key=int.bit_count)
        members = (1 << place for place in range(narrowest.bit_length()) if narrowest >> place & 1)
        ways = (bit | _fewest_meeting(frozenset(each for each in sets if not each & bit), found) for bit in members)
        found[sets] = min(ways, key=lambda way: (way.bit_count(), way))
    return found.get(sets, 0)


def _in_turn(question: "Callable[Concatenate[Theory, P], T]") -> "Callable[Concatenate[Theory, P], T]":
    @wraps(question)
    def locked(theory: "Theory", /, *args: P.args, **kwargs: P.kwargs) -> T:
        with theory._turn:
            return question(theory, *args, **kwargs)

    return locked


class Theory:
    """Answers many questions about the same formulas. Known values of other variables are ignored.

    Each question has `limits.seconds`, and raises `Undecided` after that. Threads take turns.
    """

    def __init__(self, formulas: Sequence[Formula], limits: Limits = DEFAULT_LIMITS) -> None:
        self._formulas = formulas
        self._limits = limits
        self._turn = RLock()
        self._few = lru_cache(_SMALL_THEORIES_KEPT)(lambda indices: Theory([formulas[i] for i in indices], limits))
        self._encoder = Encoder()
        self._constraints = [self._encoder.constraints(formula) for formula in formulas]
        self._gates = list(self._encoder.definitions)
        self._clauses = [self._encoder.flatten(constraints) for constraints in self._constraints]
        self._meanings: dict[int, tuple[Any, bool]] = {}
        for variable, number in self._encoder.ids.items():
            self._meanings[number] = variable, True
            self._meanings[-number] = variable, False

    @_in_turn
    def allows(self, known: Mapping[Any, bool]) -> bool:
        return self._solve(self._solver, self._literals(known), self._deadline())

    @_in_turn
    def near(self, preferred: Mapping[Any, bool], known: Mapping[Any, bool] = {}) -> dict[Any, bool]:
        """Values that keep the formulas and what is known. They lean to the preferred, earliest first."""
        wanted, given = self._literals(preferred), self._literals(known)
        self._solver.set_phases(wanted)
        if not self._solve(self._solver, given, self._deadline()):
            raise ValueError("the formulas cannot all hold")
        kept = set(given)
        walk = Walk(self._neighbourhood, self._solver.get_model(), kept)
        for value in wanted:
            if value in walk.true or walk.step(value):
                kept.add(value)
        return {variable: number in walk.true for variable, number in self._encoder.ids.items()}

    @_in_turn
    def forced(self, known: Mapping[Any, bool]) -> dict[Any, bool]:
        """The known values and all that follows from them, at any depth. They must be allowed."""
        given = self._literals(known)
        deadline = self._deadline()
        if not self._solve(self._solver, given, deadline):
            raise ValueError("the known values contradict the formulas")
        model = self._solver.get_model()
        fixed = {*given, *self._solver.propagate(assumptions=given)[1]}
        candidates = self._meanings.keys() & model
        doubtful = candidates - fixed
        walk = Walk(self._neighbourhood, model, fixed)
        for value in sorted(doubtful, key=abs):
            if value not in candidates:
                continue
            if changed := walk.step(-value):
                candidates.difference_update(-other for other in changed)
            elif self._solve(self._solver, [-value, *given], deadline):
                walk = Walk(self._neighbourhood, self._solver.get_model(), fixed)
                candidates &= walk.true
                # Steer the next model away from what is left, so that it rules out many at once.
                self._solver.set_phases([-other for other in candidates])
            else:
                fixed.add(value)
        return dict(known) | dict(map(self._meanings.__getitem__, sorted(candidates, key=abs)))

    @_in_turn
    def conflict(self, known: Mapping[Any, bool]) -> Conflict | None:
        if self.allows(known):
            return None
        solver, switches = self._switchable
        deadline = self._deadline()
        self._solve(solver, [*switches, *self._literals(known)], deadline)
        core = sorted(solver.get_core(), key=abs)
        indices = tuple(switches[value] for value in core if value in switches)
        values = dict(self._meanings[value] for value in core if value not in switches)
        # Trimming takes a solve for each member, which is cheap once the other formulas are out of the way.
        kept = self._few(indices)._trimmed(values, deadline)
        return Conflict([indices[index] for index in kept.formulas], kept.variables)

    @_in_turn
    def clash(self, known: Mapping[Any, bool], assumed: Mapping[Any, bool]) -> list[Any] | None:
        """Variables of `assumed` that cannot hold with `known`, though any fewer can. None if all can."""
        given = self._literals(known)
        tried = self._literals(assumed)
        deadline = self._deadline()
        if self._solve(self._solver, given + tried, deadline):
            return None
        core = set(self._solver.get_core() or ())
        needed = self._minimal(self._solver, given, [value for value in tried if value in core], deadline)
        return [self._meanings[value][0] for value in needed]

    @_in_turn
    def smallest_clash(self, known: Mapping[Any, bool], assumed: Mapping[Any, bool]) -> list[Any] | None:
        """As `clash`, with as few variables as can be, and of those sets the one that ends earliest.

        Every clash holds a member of each set that has to be given up, so the fewest that do so are tried in turn.
        """
        given, tried, deadline = self._literals(known), self._literals(assumed), self._deadline()
        if self._solve(self._solver, given + tried, deadline):
            return None
        given_up: frozenset[int] = frozenset()
        self._solver.set_phases(tried)
        while True:
            chosen = _fewest_meeting(given_up, {})
            kept = [value for place, value in enumerate(tried) if chosen >> place & 1]
            if not self._solve(self._solver, given + kept, deadline):
                return [self._meanings[value][0] for value in kept]
            true = set(self._solver.get_model()).intersection(tried)
            for value in tried:
                if value not in true and self._solve(self._solver, [*given, *true, value], deadline):
                    true = set(self._solver.get_model()).intersection(tried)
            given_up |= {sum(1 << place for place, value in enumerate(tried) if value not in true)}
            deadline.require_time(len(self._formulas))

    def _trimmed(self, known: Mapping[Any, bool], deadline: Deadline) -> Conflict:
        solver, switches = self._switchable
        needed = self._minimal(solver, [], [*self._literals(known), *switches], deadline)
        return Conflict(
            formulas=[switches[value] for value in needed if value in switches],
            variables=[self._meanings[value][0] for value in needed if value not in switches],
        )

    def _minimal(self, solver: Solver, given: list[int], core: list[int], deadline: Deadline) -> list[int]:
        untested = list(core)
        needed: list[int] = []
        while untested:
            value = untested.pop()
            if self._solve(solver, given + needed + untested, deadline):
                needed.append(value)
        return needed[::-1]

    def _solve(self, solver: Solver, assumptions: list[int], deadline: Deadline) -> bool:
        return solve_within(solver, assumptions, deadline, len(self._formulas))

    def _deadline(self) -> Deadline:
        return Deadline("Solving the rules", self._limits)

    @cached_property
    def _solver(self) -> Solver:
        return self._loaded([clause for clauses in self._clauses for clause in clauses])

    @cached_property
    def _switchable(self) -> tuple[Solver, dict[int, int]]:
        """A second solver, in which each formula holds only while its switch is assumed."""
        switches = {self._encoder.fresh(): index for index in range(len(self._clauses))}
        guarded = [[-switch, *clause] for switch, index in switches.items() for clause in self._clauses[index]]
        return self._loaded(guarded), switches

    def _loaded(self, clauses: list[Clause]) -> Solver:
        solver = Solver(name=SOLVER, bootstrap_with=self._encoder.definitions + clauses)
        solver.set_phases([-number for number in self._encoder.ids.values()])  # Which also declares each variable.
        return solver

    @cached_property
    def _neighbourhood(self) -> Neighbourhood:
        whole = Constraints(list(self._gates), [])
        for clauses, groups in self._constraints:
            whole.clauses.extend(clauses)
            whole.groups.extend(groups)
        return Neighbourhood(whole)

    def _literals(self, known: Mapping[Any, bool]) -> list[int]:
        ids = self._encoder.ids
        return [ids[variable] if value else -ids[variable] for variable, value in known.items() if variable in ids]
