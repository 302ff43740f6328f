"""Steps from one model of some constraints to another nearby, at the cost of what changes. A solver pays for all."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable

from loco_ray.logic.cnf import Clause, Constraints


class Neighbourhood:
    """The clauses and the groups that each literal is in."""

    def __init__(self, constraints: Constraints) -> None:
        self.groups = constraints.groups
        self.clauses_with: dict[int, list[Clause]] = defaultdict(list)
        self.groups_with: dict[int, list[int]] = defaultdict(list)
        for clause in constraints.clauses:
            for literal in clause:
                self.clauses_with[literal].append(clause)
        for number, group in enumerate(constraints.groups):
            for literal, times in Counter(group).items():
                self.groups_with[literal].append(number)
                if times > 1:
                    self.clauses_with[-literal].append([-literal])


class Walk:
    """A walk among models. `true` is always a model, and keeps the literals in `fixed`."""

    def __init__(self, neighbourhood: Neighbourhood, model: Iterable[int], fixed: set[int]) -> None:
        self._around = neighbourhood
        self._fixed = fixed
        self._last_chosen: dict[int, int] = {}
        self.true = set(model)

    def step(self, wanted: int) -> set[int]:
        """The literals that became true along with this one. It never backtracks, so none at all proves nothing."""
        made: set[int] = set()
        needs = deque([[wanted]])
        while needs:
            clause = needs.popleft()
            if not self.true.isdisjoint(clause):
                continue
            for choice in clause:
                if -choice not in made and -choice not in self._fixed:
                    break
            else:
                self.true -= made
                self.true.update(-value for value in made)
                return set()
            for group in self._around.groups_with.get(choice, ()):
                needs.extend([-rival] for rival in self._true_in(group))
                self._last_chosen[group] = choice
            needs.extend(self._around.clauses_with.get(-choice, ()))
            self.true.discard(-choice)
            self.true.add(choice)
            made.add(choice)
        return made

    def _true_in(self, group: int) -> Iterable[int]:
        last = self._last_chosen.get(group, 0)
        return [last] if last in self.true else self.true.intersection(self._around.groups[group])
