"""Which of many cases cannot be completed so that some formulas hold. Each case is a bit of an integer."""

from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import and_
from typing import Any

from loco_ray.logic.bitwise import Verdict, at_least_one_and_two
from loco_ray.logic.cnf import Encoder
from loco_ray.logic.formula import Formula


class Propagator:
    """Unit propagation, for all cases at once."""

    def __init__(self, formulas: Sequence[Formula]) -> None:
        self._encoder = Encoder()
        self._clauses: list[list[int]] = []
        self._groups: list[list[int]] = []
        for formula in formulas:
            clauses, groups = self._encoder.constraints(formula)
            self._clauses += clauses
            self._groups += groups
        self._clauses = [list(dict.fromkeys(clause)) for clause in self._clauses + self._encoder.definitions]
        self._woken_by: dict[int, list[int]] = defaultdict(list)
        for number, clause in enumerate(self._clauses):
            for literal in clause:
                self._woken_by[-literal].append(number)
        for number, group in enumerate(self._groups, len(self._clauses)):
            for literal in set(group):
                self._woken_by[literal].append(number)

    @property
    def is_horn(self) -> bool:
        """Whether all clauses are Horn. Then propagation finds every conflict, even among the formulas themselves."""
        are_horn = all(sum(literal > 0 for literal in clause) <= 1 for clause in self._clauses)
        return are_horn and all(literal > 0 for group in self._groups for literal in group)

    @property
    def is_binary(self) -> bool:
        """Whether no clause has over two literals. Then propagation finds every conflict, if the formulas can hold."""
        return all(len(clause) <= 2 for clause in self._clauses)

    def refuted(self, known: Mapping[Any, Verdict], cases: int) -> int:
        """A mask of the `cases` in which something follows that is both true and false."""
        holds: dict[int, int] = defaultdict(int)
        for variable, number in self._encoder.ids.items():
            true, false = known.get(variable, Verdict())
            holds[number], holds[-number] = true & cases, false & cases
        units = (number for number, clause in enumerate(self._clauses) if len(clause) == 1)
        woken = (number for literal, mask in holds.items() if mask for number in self._woken_by.get(literal, ()))
        waiting = deque(sorted({*units, *woken}))
        is_waiting = set(waiting)
        while waiting:
            is_waiting.remove(number := waiting.popleft())
            for literal, mask in self._consequences(number, holds, cases):
                if mask & ~holds[literal]:
                    holds[literal] |= mask
                    more = [other for other in self._woken_by.get(literal, ()) if other not in is_waiting]
                    waiting += more
                    is_waiting.update(more)
        refuted = 0
        for number in range(1, self._encoder.count + 1):
            refuted |= holds[number] & holds[-number]
        return refuted

    def _consequences(self, number: int, holds: dict[int, int], cases: int) -> list[tuple[int, int]]:
        """Each literal that a clause or a group forces, with the cases in which it does."""
        if number >= len(self._clauses):
            group = self._groups[number - len(self._clauses)]
            one, two = at_least_one_and_two([holds[literal] for literal in group])
            return [(-literal, two | (one & ~holds[literal])) for literal in group]
        clause = self._clauses[number]
        if len(clause) == 2:  # As most are.
            return [(clause[0], holds[-clause[1]]), (clause[1], holds[-clause[0]])]
        false = [holds[-literal] for literal in clause]
        open_twice = at_least_one_and_two([cases & ~mask for mask in false])[1]
        all_false = reduce(and_, false, cases)
        return [(literal, all_false | (cases & ~open_twice & ~holds[-literal])) for literal in clause]
