"""A group's entities and the pairs that occur among them, with a number for each atom."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from loco_ray.errors import InputError
from loco_ray.records import Atom, GroupCase, RowId
from loco_ray.rules.rulebase import RuleBase

MAX_PAIRS = 5_000_000
ABSENT = -1


class Graph:
    """Entities by their places, so that groups of one size can share it. A pair has an edge each way."""

    def __init__(self, rule_base: RuleBase, case: GroupCase) -> None:
        self.size = len(case.entities)
        self.group_of = group_numbers(case)
        self.members = np.argsort(self.group_of, kind="stable")
        self.group_starts = np.searchsorted(self.group_of[self.members], np.arange(self.group_of.max(initial=0) + 2))
        self.is_complete = case.pairs is None
        first, second = self._all_pairs() if case.pairs is None else np.array(case.pairs, np.int64).reshape(-1, 2).T
        self._codes = np.unique(np.concatenate([first * self.size + second, second * self.size + first]))
        self.sources, self.targets = np.divmod(self._codes, max(1, self.size))
        self.edge_starts = np.searchsorted(self.sources, np.arange(self.size + 1))
        self.arities = {name: predicate.arity for name, predicate in rule_base.predicates.items()}
        groups = list(dict.fromkeys(entity.group for entity in case.entities)) or [""]
        self._value_of: dict[str, np.ndarray] = {}
        """By proposition, which of its values each group has."""
        self.spans: dict[str, slice] = {}
        """The numbers of each predicate's atoms: one for each edge, entity, or value of a proposition."""
        self.atom_count = 0
        for name, arity in self.arities.items():
            if arity:
                count = self.size if arity == 1 else len(self._codes)
            else:
                owners = [number if (group, name) in case.owned else -1 for number, group in enumerate(groups)]
                distinct, self._value_of[name] = np.unique(owners, return_inverse=True)
                count = len(distinct)
            self.spans[name] = slice(self.atom_count, self.atom_count + count)
            self.atom_count += count

    def edges(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """The number of the edge between each two entities, or ABSENT."""
        codes = first.astype(np.int64) * self.size + second
        if not len(self._codes):
            return np.full(len(codes), ABSENT)
        found = np.searchsorted(self._codes, codes).clip(max=len(self._codes) - 1)
        return np.where(self._codes[found] == codes, found, ABSENT)

    @cached_property
    def reverses(self) -> np.ndarray:
        return self.edges(self.targets, self.sources)

    def numbers(self, predicate: str, places: Sequence[np.ndarray]) -> np.ndarray:
        """The atoms of these entities, argument by argument. For a proposition, any entity stands for its group."""
        start, arity = self.spans[predicate].start, self.arities[predicate]
        if arity == 2:
            edges = self.edges(*places)
            return np.where(edges == ABSENT, ABSENT, start + edges)
        if arity == 1:
            return start + places[0]
        return start + self._value_of[predicate][self.group_of[places[0]]]

    def atom(self, number: int) -> Atom:
        """The local atom, such as better(0, 1)."""
        name = self._names[self.predicate_of[number]]
        index = number - self.spans[name].start
        if self.arities[name] == 2:
            return Atom(name, (int(self.sources[index]), int(self.targets[index])))
        return Atom(name, (index,) if self.arities[name] else ())

    @cached_property
    def predicate_of(self) -> np.ndarray:
        """For each atom, its predicate's place in the rule base."""
        counts = [span.stop - span.start for span in self.spans.values()]
        return np.repeat(np.arange(len(counts), dtype=np.int32), counts)

    def pairs_of(self, atoms: np.ndarray) -> np.ndarray:
        """A number for each atom, which is the same for all relations between the same two entities."""
        starts = np.array([span.start for span in self.spans.values()])[self.predicate_of[atoms]]
        arities = np.array(list(self.arities.values()))[self.predicate_of[atoms]]
        pairs = len(self._codes) + atoms
        edges = (atoms - starts)[arities == 2]
        pairs[arities == 2] = np.minimum(edges, self.reverses[edges])
        return pairs

    def locate(self, case: GroupCase, rows: Iterable[RowId]) -> np.ndarray:
        """Each row's atom, or ABSENT. A proposition that is given for a subject is its group's."""
        places = {(entity.group, entity.name): place for place, entity in enumerate(case.entities)}
        any_of = {entity.group: place for place, entity in enumerate(case.entities)}
        by_predicate: dict[str, list[tuple[int, int, int]]] = {}
        count = 0
        for subject, predicate, other, group in rows:
            if predicate in self.spans:
                first = places.get((group, subject), ABSENT)
                if not self.arities[predicate]:
                    sharing = (place for other, place in any_of.items() if (other, predicate) not in case.owned)
                    first = any_of.get(group, ABSENT) if (group, predicate) in case.owned else next(sharing, ABSENT)
                second = places.get((group, other), ABSENT) if other else first
                if ABSENT not in (first, second) and self.size:
                    by_predicate.setdefault(predicate, []).append((count, first, second))
            count += 1
        numbers = np.full(count, ABSENT)
        for predicate, found in by_predicate.items():
            positions, *arguments = np.array(found).T
            numbers[positions] = self.numbers(predicate, arguments)
        return numbers

    @cached_property
    def _names(self) -> list[str]:
        return list(self.spans)

    def _all_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        sizes = np.diff(self.group_starts)
        require_pairs(int((sizes * (sizes - 1) // 2).sum()))
        first, positions = spread(self.group_starts[self.group_of], sizes[self.group_of])
        second = self.members[positions]
        return first[first < second], second[first < second]


def require_pairs(count: int) -> None:
    if count > MAX_PAIRS:
        raise InputError(
            f"these entities make {count:,} pairs, and the limit is {MAX_PAIRS:,}. "
            "List the pairs that matter, or divide the entities with a 'group' column."
        )


def group_numbers(case: GroupCase) -> np.ndarray:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(entity.group, len(numbers)) for entity in case.entities], np.int64)


def spread(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All the ranges that begin at `starts`, end to end: which range each entry is of, and the entry."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (starts - counts.cumsum() + counts)[owners]
