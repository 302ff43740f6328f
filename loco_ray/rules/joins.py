"""Puts a rule with variables to a graph: a join over its edges, which never lists triples that do not occur."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import permutations
from math import perm
from typing import Any, NamedTuple

import numpy as np

from loco_ray.errors import InputError
from loco_ray.logic.bitwise import Verdict, as_flags, as_mask, verdict
from loco_ray.logic.formula import Formula, Op, conjuncts, rename, variables
from loco_ray.logic.sat import Theory
from loco_ray.records import Atom
from loco_ray.rules.graph import ABSENT, Graph, spread
from loco_ray.rules.rulebase import Rule

UNSET = -1
"""Among values of atoms, beside 1 and 0."""
MAX_TUPLES = 50_000_000
"""Of entities, that the join for one rule may have to try."""
_TUPLES_AT_ONCE = 1_000_000
_MOST_PERMUTED = 6

Links = frozenset[tuple[int, int]]
"""The variables, by number, that some relation of a rule joins."""


class Instances(NamedTuple):
    """All the ground rules of one rule."""

    rule: Rule
    places: np.ndarray
    """[instances, variables]: the entities."""
    atoms: np.ndarray
    """[instances, atoms]: the numbers of the atoms, in the order of `rule.predicates`."""
    mirrors: tuple[Formula, ...] = ()
    """The formula as it reads for the entities' other orders, which mean the same and so have no instance."""

    @property
    def is_within_a_pair(self) -> bool:
        """Whether each speaks of one entity, or of two that a relation joins."""
        return self.places.shape[1] == max(1, *(len(getattr(atom, "arguments", "x")) for atom in self.rule.predicates))

    def only(self, chosen: np.ndarray) -> "Instances":
        return self._replace(places=self.places[chosen], atoms=self.atoms[chosen])


class Joiner:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._joined: dict[tuple[int, Links], np.ndarray] = {}

    def instances(self, rule: Rule) -> Instances:
        """Tuples that make the same formula, as both orders of a pair do of `symmetric`, count once."""
        pattern = self._pattern(rule)
        atoms = variables(pattern)
        width = 1 + max((place for atom in atoms for place in atom.arguments), default=0)
        links = frozenset(atom.arguments for atom in atoms if len(atom.arguments) == 2)
        if (width, links) not in self._joined:
            self._joined[width, links] = self._join(rule, width, links)
        places = self._joined[width, links]
        orders = _symmetries(pattern, width)
        for order in orders:
            places = places[_comes_first(places, places[:, order])]
        numbers = np.empty((len(places), len(atoms)), np.int32)
        for column, atom in enumerate(atoms):
            numbers[:, column] = self._graph.numbers(atom.predicate, [places[:, n] for n in atom.arguments or (0,)])
        written = dict(zip(atoms, rule.predicates, strict=True))
        mirrors = tuple(rename(_permuted(pattern, order), written.__getitem__) for order in orders)
        found = Instances(rule, places, numbers, mirrors)
        if any(atom.arguments for atom in atoms):
            return found
        return found.only(np.unique(numbers, axis=0, return_index=True)[1])

    def _pattern(self, rule: Rule) -> Formula:
        """The formula, with its variables numbered."""
        numbers: dict[str, int] = {}

        def numbered(atom: Any) -> Atom:
            if isinstance(atom, str):
                return Atom(atom, (0,) * self._graph.arities[atom])
            return Atom(atom.predicate, tuple(numbers.setdefault(name, len(numbers)) for name in atom.arguments))

        return rename(rule.formula, numbered)

    def _join(self, rule: Rule, width: int, links: Links) -> np.ndarray:
        """[tuples, width]: distinct entities of one group, with an edge for every link."""
        graph = self._graph
        if graph.is_complete:
            require_tuples(
                f"the rule {rule.name!r}", sum(perm(size, width) for size in np.diff(graph.group_starts).tolist())
            )
        linked = links | {(second, first) for first, second in links}
        bound = [0]
        tuples = np.arange(graph.size, dtype=np.int32)[:, None]
        while free := [variable for variable in range(width) if variable not in bound]:
            anchors = {new: [column for column, old in enumerate(bound) if (old, new) in linked] for new in free}
            variable = max(free, key=lambda new: len(anchors[new]))
            pieces = self._extended(rule, tuples, anchors[variable])
            bound.append(variable)
            tuples = np.concatenate([np.empty((0, len(bound)), np.int32), *pieces])
        return tuples[:, np.argsort(bound)]

    def _extended(self, rule: Rule, tuples: np.ndarray, anchors: list[int]) -> Iterator[np.ndarray]:
        """Each tuple with each further entity that has an edge to all of its `anchors`."""
        graph = self._graph
        if anchors:  # Through the one with the fewest edges, so that a hub costs no more than its neighbours do.
            ends = tuples[:, anchors]
            owners = ends[np.arange(len(ends)), np.diff(graph.edge_starts)[ends].argmin(1)]
            bounds, candidates = graph.edge_starts, graph.targets
        else:
            owners = graph.group_of[tuples[:, 0]]
            bounds, candidates = graph.group_starts, graph.members
        counts = np.diff(bounds)[owners]
        if not graph.is_complete:
            require_tuples(f"the rule {rule.name!r}", int(counts.sum()))
        step = max(1, _TUPLES_AT_ONCE // counts.max(initial=1))
        for start in range(0, len(tuples), step):
            rows, positions = spread(bounds[owners[start : start + step]], counts[start : start + step])
            old, new = tuples[start + rows], candidates[positions].astype(np.int32)
            fits = (old != new[:, None]).all(1)
            for column in anchors if len(anchors) > 1 and not graph.is_complete else ():
                fits &= graph.edges(old[:, column], new) != ABSENT
            yield np.column_stack([old[fits], new[fits]])


def joinable_parts(rule: Rule) -> list[Rule]:
    """The rule, or its clauses if each is about two pairs, as in `one_to_one`. Whole, it would need all three."""
    parts = [replace(rule, formula=part) for part in conjuncts(rule.formula)] if len(rule.variables) > 2 else []
    return parts if parts and all((len(part.predicates), len(part.variables)) == (2, 3) for part in parts) else [rule]


def require_tuples(rules: str, tuples: int) -> None:
    if tuples > MAX_TUPLES:
        raise InputError(
            f"{rules} would be tried on {tuples:,} tuples of entities, and the limit is "
            f"{MAX_TUPLES:,}. List fewer pairs, or divide the entities with a 'group' column."
        )


@lru_cache(1024)
def _symmetries(pattern: Formula, width: int) -> list[tuple[int, ...]]:
    """The other orders of the variables that leave the formula's meaning as it is."""
    if width > _MOST_PERMUTED:
        return []
    found = []
    for order in list(permutations(range(width)))[1:]:
        other = _permuted(pattern, order)
        if set(variables(other)) == set(variables(pattern)) and not Theory([Op("^", (pattern, other))]).allows({}):
            found.append(order)
    return found


def _permuted(pattern: Formula, order: tuple[int, ...]) -> Formula:
    return rename(pattern, lambda atom: Atom(atom.predicate, tuple(order[place] for place in atom.arguments)))


def _comes_first(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Which rows of `left` sort before those of `right`. No two are equal."""
    rows, columns = np.arange(len(left)), (left != right).argmax(1)
    return left[rows, columns] < right[rows, columns]


def atom_columns(instances: Instances, values: np.ndarray) -> dict[Any, Verdict]:
    """For each of the rule's atoms, the instances in which it is true and false. `values` has 1, 0 or UNSET."""
    columns = {}
    for atom, numbers in zip(instances.rule.predicates, instances.atoms.T, strict=True):
        own = values[numbers]
        columns[atom] = Verdict(as_mask(own == 1), as_mask(own == 0))
    return columns


def broken(instances: Instances, values: np.ndarray) -> np.ndarray:
    """Which instances the values make false."""
    return flags(instances, verdict(instances.rule.formula, atom_columns(instances, values)).false)


def kept(instances: Instances, values: np.ndarray) -> np.ndarray:
    return flags(instances, verdict(instances.rule.formula, atom_columns(instances, values)).true)


def flags(instances: Instances, mask: int) -> np.ndarray:
    count = len(instances.atoms)
    return as_flags(mask & ((1 << count) - 1), count).astype(bool)
