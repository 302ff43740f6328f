"""A group's way into packs. A small one is taught whole; a large one in pieces, each with a sample of its clauses."""

import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice

import numpy as np

from loco_ray.records import Atom, Case, Constraint, GroupCase, Pack, RowId, Statement
from loco_ray.rules.graph import ABSENT
from loco_ray.rules.grounding import GroundRules, JoinedRules, ground
from loco_ray.rules.groups import MOST_IN_A_CIRCUIT, as_one_case, focus, require_groundable_groups, with_pairs_to_ask
from loco_ray.rules.joins import UNSET, Instances, kept
from loco_ray.rules.rulebase import RuleBase, predicate_of
from loco_ray.rules.traits import backward, forward, traits_of
from loco_ray.training.packs.constraints import ConstraintMaker
from loco_ray.training.packs.packing import Row, fill, make_pack
from loco_ray.training.packs.rewording import Reworder

Pair = tuple[int, int]

PAIRS_PER_PIECE = 500
_MOST_PIECES = 64
_CLAUSES_PER_PAIR = 2
_ATOMS_IN_A_CIRCUIT, _ATOMS_IN_A_PIECES_CIRCUIT = 32, 8


@dataclass(frozen=True)
class Piece(GroupCase):
    """Some pairs of a large group, and after them the others that share an entity with one of them."""

    own_pairs: int = 0


def pieces(rule_base: RuleBase, case: GroupCase, held_out: Collection[tuple[str, ...]], seed: int) -> list[GroupCase]:
    """What is taught of a group. `held_out` has the `RowId.pair` of each pair that must not be."""
    size = len(case.entities)

    def is_open(pair: Pair) -> bool:
        first, second = (case.entities[place].name for place in pair)
        return RowId(first, "", second, case.id).pair not in held_out

    if size <= MOST_IN_A_CIRCUIT and all(map(is_open, combinations(range(size), 2))):
        return [replace(case, pairs=None)]
    require_groundable_groups(rule_base, [with_pairs_to_ask(case)])
    pairs = _unordered(case.pairs or filter(is_open, combinations(range(size), 2)))
    implied = filter(is_open, _ends_of_chains(rule_base, case, set(pairs), random.Random(seed)))
    pairs = sorted([*pairs, *islice(implied, len(pairs))])
    return list(_cut(rule_base, case, pairs))


def group_constraints(
    rule_base: RuleBase, maker: ConstraintMaker, objectives: Sequence[str], case: GroupCase, seed: int
) -> Iterator[Constraint]:
    """The group's constraints, over its local atoms. A piece has a sample of its rules."""
    joined = ground(rule_base, case)
    values = np.full(joined.graph.atom_count, UNSET, np.int8)
    numbers = joined.graph.locate(case, case.facts)
    values[numbers[numbers != ABSENT]] = np.array(list(case.facts.values()), bool)[numbers != ABSENT]
    if isinstance(case, Piece):
        rules, maker = _sample(rule_base, joined, case, values, seed), maker.within(_ATOMS_IN_A_PIECES_CIRCUIT)
        maker.taken_apart = set()  # That is usual in a piece, and worth no warning.
    else:
        rules, maker = joined, maker.within(_ATOMS_IN_A_CIRCUIT)
    known = {joined.graph.atom(number): bool(values[number]) for number in np.flatnonzero(values != UNSET).tolist()}
    for constraint in maker.constraints(objectives, Case(case.id, case.entities, known), rules):
        if any(statement.atom in rules.atoms for statement in constraint.statements):
            yield constraint


def pack_group(
    case: GroupCase, constraints: Iterable[Constraint], reworder: Reworder, size: int, seed: int
) -> Iterator[Pack]:
    """The group's packs. Statements about one pair stay together, since they share its texts or its names."""
    runs: dict[tuple[bool, tuple[int, ...]], list[Row]] = {}
    for objective, shape, statements, weight, origin, optional, share in constraints:
        about = tuple(sorted({place for statement in statements for place in statement.atom.arguments}))
        row = Row(objective, shape, statements, origin, weight, share, optional)
        runs.setdefault((optional, about), []).append(row)
    shuffled = random.Random(f"{seed} {case.id}").sample(list(runs), len(runs))
    for optional in (False, True):
        in_order = chain.from_iterable(runs[key] for key in shuffled if key[0] == optional)
        for rows in fill(in_order, size):
            yield _in_words(reworder, case, make_pack(rows, case.id))


def _sample(rule_base: RuleBase, joined: JoinedRules, piece: Piece, values: np.ndarray, seed: int) -> GroundRules:
    """A sample of the rules that span several pairs, and every rule within a pair that is in play."""
    own = _own_atoms(joined, piece)
    in_play = own.copy()
    rng = np.random.default_rng(seed)
    chosen = []
    for instances in joined.instances:
        if not instances.is_within_a_pair:
            unsettled = np.flatnonzero(own[instances.atoms[:, -1]] & ~kept(instances, values))
            chosen.append(instances.only(rng.permutation(unsettled)[: _CLAUSES_PER_PAIR * max(1, piece.own_pairs)]))
            in_play[chosen[-1].atoms] = True
    chosen += [_touching(joined, instances, in_play) for instances in joined.instances if instances.is_within_a_pair]
    rules = [rule for instances in chosen for rule in joined.spelt_out(instances)]
    return GroundRules(rules, rule_base.limits, dict.fromkeys(map(joined.graph.atom, np.flatnonzero(own).tolist())))


def _in_words(reworder: Reworder, case: GroupCase, pack: Pack) -> Pack:
    """The pack with sentences in place of the local statements that it comes with."""
    texts: list[str] = []
    documents: list[str] = []
    for statement in pack.texts:
        assert isinstance(statement, Statement)
        about = focus(case, statement.atom.arguments)
        texts.append(reworder.sentence(Statement(Atom(statement.atom.predicate, about.arguments), statement.negated)))
        documents.append(about.text)
    return reworder.with_rewordings(replace(pack, texts=texts, documents=documents if any(documents) else []))


def _unordered(pairs: Iterable[Pair]) -> list[Pair]:
    return list(dict.fromkeys((min(pair), max(pair)) for pair in pairs))


def _ends_of_chains(rule_base: RuleBase, case: GroupCase, taken: set[Pair], rng: random.Random) -> Iterator[Pair]:
    """New pairs that two facts settle through a transitive relation, at most a few for each fact, in any order."""
    traits = traits_of(rule_base, with_soft=True)
    places = {entity.name: place for place, entity in enumerate(case.entities)}
    stated: dict[Pair, dict[Atom, bool]] = {}
    for row, value in case.facts.items():
        if row.object and traits.transitive:
            stated.setdefault((places[row.subject], places[row.object]), {})[forward(row.predicate)] = value
    below: dict[tuple[str, int], list[int]] = {}
    for (first, second), known in stated.items():
        forced = traits.forced(known)
        for name in traits.transitive:
            for atom, upper, lower in ((forward(name), first, second), (backward(name), second, first)):
                if forced.get(atom):
                    below.setdefault((name, upper), []).append(lower)
    ends = []
    for (name, upper), middles in below.items():
        for middle in middles:
            lowers = below.get((name, middle), [])
            ends += [(upper, lower) for lower in rng.sample(lowers, min(len(lowers), _CLAUSES_PER_PAIR))]
    new = [pair for pair in _unordered(ends) if pair[0] != pair[1] and pair not in taken]
    return iter(rng.sample(new, len(new)))


def _cut(rule_base: RuleBase, case: GroupCase, pairs: list[Pair]) -> Iterator[Piece]:
    paired = set(chain.from_iterable(pairs))
    rows = [RowId(case.entities[first].name, "", case.entities[second].name, case.id) for first, second in pairs]
    alone = [RowId(entity.name, "", "", case.id) for place, entity in enumerate(case.entities) if place not in paired]
    entities = {entity.name: entity for entity in case.entities}
    size = max(PAIRS_PER_PIECE, -(-len(rows) // _MOST_PIECES))
    for start in range(0, max(1, len(rows)), size):
        own = rows[start : start + size] + ([] if start else alone)
        names = {name for row in own for name in row.arguments}
        near = [row for row in rows if row.subject in names or row.object in names]
        part = as_one_case(rule_base, own + near)
        facts = {row: value for row, value in case.facts.items() if {row.subject, row.object} & names or not row.object}
        members = tuple(entities[entity.name] for entity in part.entities)
        yield Piece(case.id, members, facts, case.owned, part.pairs, case.context, min(size, len(rows) - start))


def _own_atoms(joined: JoinedRules, piece: Piece) -> np.ndarray:
    """A mask of the atoms of the piece's own pairs, of their entities, of entities in no pair, and of propositions."""
    graph = joined.graph
    first, second = np.array((piece.pairs or ())[: piece.own_pairs], np.int64).reshape(-1, 2).T
    alone = np.flatnonzero(np.diff(graph.edge_starts) == 0)
    own = np.zeros(graph.atom_count, bool)
    for name, arity in graph.arities.items():
        ends = [np.concatenate([first, second]), np.concatenate([second, first])]
        own[graph.numbers(name, ends if arity == 2 else [np.concatenate([ends[0], alone])])] = True
    return own


def _touching(joined: JoinedRules, instances: Instances, in_play: np.ndarray) -> Instances:
    """The instances whose pair, or failing a pair whose entity, has an atom in play."""
    arities = np.array([joined.graph.arities[predicate_of(atom)] for atom in instances.rule.predicates])
    return instances.only(in_play[instances.atoms[:, arities == arities.max()]].any(1))
