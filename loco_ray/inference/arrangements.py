"""Answers about pairs, written out as the ranking, the clusters or the leaderboard that they make."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from loco_ray.data.tables import ABSTAINED, Beliefs, Scores, pool
from loco_ray.data.verdicts import Verdicts, by_number_of_votes
from loco_ray.errors import InputError
from loco_ray.inference.leaderboard import DECIMALS, standings
from loco_ray.io.coded import numbered
from loco_ray.logic.bradley_terry import differences, fitted_strengths
from loco_ray.logic.orders import cluster_numbers, levels
from loco_ray.records import Atom, Belief
from loco_ray.rules.groups import EntityId
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.traits import backward, forward, traits_of

Rows = list[dict[str, Any]]
_NEEDS = {
    "ranking": ("orders", "both transitive and asymmetric"),
    "clusters": ("equivalences", "both transitive and symmetric"),
    "leaderboard": ("leads", "asymmetric"),
}


class _Accepted(NamedTuple):
    """What the answers, and what follows from them on the same pair, say of the entities that are in a pair."""

    places: dict[EntityId, int]
    holds: set[tuple[int, int]]
    ties: set[tuple[int, int]]


def relations_for(kind: str, rule_base: RuleBase | None) -> list[str]:
    """The relations that make a `ranking`, `clusters` or a `leaderboard`. It is an error if none does."""
    trait, words = _NEEDS[kind]
    found = rule_base and rule_base.relates and getattr(traits_of(rule_base, with_soft=True), trait)
    if not found:
        raise InputError(f"no {kind} can be written: the rules make no relation {words}.")
    return found


def ranking(rule_base: RuleBase, beliefs: Sequence[Belief], are_votes: bool = False) -> Rows:
    """Each group's entities from the top down. Where the best answers leave two unordered, their scores decide.

    The beliefs of a winner table `are_votes`, which are weighed as its corrector weighed them.
    """
    from loco_ray.inference.search import unsettled  # SciPy's optimisers are slow to import.

    rows, askings = [], Scores.of(beliefs)
    table = by_number_of_votes(pool(askings), askings, rule_base) if are_votes else pool(askings)
    for relation in relations_for("ranking", rule_base):
        is_open = unsettled(rule_base.components[rule_base.component_of[relation]], table)
        places, holds, ties = _accepted(rule_base, relation, table, is_open)
        verdicts = Verdicts.of(askings, rule_base, relation).given()
        entities = zip(verdicts.keys.group.cells() * 2, verdicts.names.cells(), strict=True)
        ends = np.array([places[entity] for entity in entities], int).reshape(2, -1)
        design = differences(len(places), *ends)
        scores = fitted_strengths(design, verdicts.share, np.ones(len(verdicts.share))).round(DECIMALS) + 0.0
        firsts, pair = numbered(ends.min(0), ends.max(0))
        is_even = np.bincount(pair, (verdicts.share - 0.5) * np.sign(ends[0] - ends[1])).round(9) == 0
        ties |= {(one, other) for one, other in ends.T[firsts[is_even]].tolist()}
        wins = {(one, other) for one, other in holds if (other, one) not in holds}
        ties = {(one, other) for one, other in ties | (holds - wins) if not {(one, other), (other, one)} & wins}
        level = levels(_edges(wins), _edges(ties), scores)
        group = np.unique([group for group, _ in places], return_inverse=True)[1] * len(places)
        in_order = np.sort(group + level)
        ranks = np.searchsorted(in_order, group + level) - np.searchsorted(in_order, group) + 1
        rows += _rows(relation, places, "rank", ranks.tolist(), score=scores.tolist())
    return rows


def clusters(rule_base: RuleBase, beliefs: Sequence[Belief]) -> Rows:
    """A row for each entity with its cluster, which is numbered from 1 in each group."""
    rows, table = [], pool(Scores.of(beliefs))
    for relation in relations_for("clusters", rule_base):
        places, holds, _ = _accepted(rule_base, relation, table, table.answer == ABSTAINED)
        by_group: dict[str, dict[int, int]] = {}
        numbers = []
        for (group, _), cluster in zip(places, cluster_numbers(len(places), *_edges(holds)).tolist(), strict=True):
            own = by_group.setdefault(group, {})
            numbers.append(own.setdefault(cluster, len(own) + 1))
        rows += _rows(relation, places, "cluster", numbers)
    return rows


def leaderboard(rule_base: RuleBase, beliefs: Sequence[Belief]) -> Rows:
    """A row for each name, over all groups. It has its `predicate` where several relations have winners."""
    relations = relations_for("leaderboard", rule_base)
    return [
        ({"predicate": relation} if relations[1:] else {}) | row
        for relation in relations
        for row in standings(Verdicts.of(Scores.of(beliefs), rule_base, relation).given())
    ]


ARRANGEMENTS = {"ranking": ranking, "clusters": clusters, "leaderboard": leaderboard}


def _rows(relation: str, places: dict[EntityId, int], column: str, numbers: list[int], **others: list[float]) -> Rows:
    groups = {group: place for place, group in enumerate(dict.fromkeys(group for group, _ in places))}
    return [
        ({"group": group} if any(groups) else {})
        | {"predicate": relation, column: numbers[place], "subject": name}
        | {key: values[place] for key, values in others.items()}
        for (group, name), place in sorted(places.items(), key=lambda e: (groups[e[0][0]], numbers[e[1]], e[0][1]))
    ]


def _accepted(rule_base: RuleBase, relation: str, table: Beliefs, is_open: np.ndarray) -> _Accepted:
    keys, traits = table.keys, traits_of(rule_base, with_soft=True)
    rows = np.flatnonzero(keys.object.apply(bool) & keys.predicate.apply(rule_base.connected(relation).__contains__))
    accepted, tie = _Accepted({}, set(), set()), traits.tie_of(relation)
    answers: dict[tuple[int, int], dict[Atom, bool]] = {}
    for row, answer, is_left_out in zip(keys.rows(rows), table.believed[rows].tolist(), is_open[rows], strict=True):
        first, second = (accepted.places.setdefault((row.group, name), len(accepted.places)) for name in row.arguments)
        if not is_left_out:
            atom = forward(row.predicate) if first < second else backward(row.predicate)
            answers.setdefault((min(first, second), max(first, second)), {})[atom] = answer
    for pair, known in answers.items():
        forced = traits.forced(known)
        accepted.holds.update(
            ends for ends, way in ((pair, forward), (pair[::-1], backward)) if forced.get(way(relation))
        )
        if tie and forced.get(forward(tie)):
            accepted.ties.add(pair)
    return accepted


def _edges(pairs: set[tuple[int, int]]) -> np.ndarray:
    return np.array(list(pairs), np.int64).reshape(-1, 2).T
