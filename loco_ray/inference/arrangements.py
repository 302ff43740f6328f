"""Answers about pairs, written out as the ranking or the clusters that they make."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from loco_ray.errors import InputError
from loco_ray.logic.orders import cluster_numbers, fitted_scores, topological_places
from loco_ray.records import Atom, Belief, Entity
from loco_ray.rules.groups import as_one_case
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.traits import backward, forward, traits_of

Rows = list[dict[str, Any]]


class _Accepted(NamedTuple):
    """The pairs for which a relation holds, by the answers and by what follows from them on the same pair."""

    entities: tuple[Entity, ...]
    sources: np.ndarray
    targets: np.ndarray
    scores: np.ndarray
    """Of each entity, fitted to the model's own probabilities."""


def relations_for(kind: str, rule_base: RuleBase | None) -> list[str]:
    """Those that make a `ranking`, or `clusters`. It is an error if none does."""
    traits = traits_of(rule_base, with_soft=True) if rule_base and rule_base.relates else None
    found = traits and (traits.orders if kind == "ranking" else traits.equivalences)
    if not found:
        other = "asymmetric" if kind == "ranking" else "symmetric"
        raise InputError(f"no {kind} can be written: the rules make no relation both transitive and {other}.")
    return found


def ranking(rule_base: RuleBase, beliefs: Sequence[Belief]) -> Rows:
    """Each group's entities from the top down. Where the answers leave two unordered, the probabilities decide."""
    return list(_rows("ranking", rule_base, beliefs, "rank", _ranks))


def clusters(rule_base: RuleBase, beliefs: Sequence[Belief]) -> Rows:
    return list(_rows("clusters", rule_base, beliefs, "cluster", _clusters))


ARRANGEMENTS = {"ranking": ranking, "clusters": clusters}


def _rows(
    kind: str, rule_base: RuleBase, beliefs: Sequence[Belief], column: str, number: Callable[[_Accepted], list[int]]
) -> Iterator[dict[str, Any]]:
    for relation in relations_for(kind, rule_base):
        accepted = _accepted(rule_base, relation, beliefs)
        groups = {group: place for place, group in enumerate(dict.fromkeys(each.group for each in accepted.entities))}
        numbered = zip(accepted.entities, number(accepted), strict=True)
        for entity, value in sorted(numbered, key=lambda each: (groups[each[0].group], each[1])):
            group = {"group": entity.group} if any(groups) else {}
            yield group | {"predicate": relation, column: value, "subject": entity.name}


def _accepted(rule_base: RuleBase, relation: str, beliefs: Sequence[Belief]) -> _Accepted:
    """An entity that is in no pair is left out: nothing says where it belongs."""
    connected = rule_base.connected(relation)
    beliefs = [belief for belief in beliefs if belief.object and belief.predicate in connected]
    entities = as_one_case(rule_base, (belief.row for belief in beliefs)).entities
    places = {(entity.group, entity.name): place for place, entity in enumerate(entities)}
    answers: dict[tuple[int, int], dict[Atom, bool]] = {}
    leanings = []
    for belief in beliefs:
        first, second = (places[belief.group, name] for name in belief.row.arguments)
        if not belief.abstained:
            atom = forward(belief.predicate) if first < second else backward(belief.predicate)
            answers.setdefault((min(first, second), max(first, second)), {})[atom] = belief.believed
        if belief.predicate == relation:
            leanings.append((first, second, belief.p - 0.5))
    traits = traits_of(rule_base, with_soft=True)
    edges = []
    for pair, known in answers.items():
        forced = traits.forced(known)
        edges += [ends for ends, way in ((pair, forward), (pair[::-1], backward)) if forced.get(way(relation))]
    firsts, seconds, margins = np.array(leanings).reshape(-1, 3).T
    scores = fitted_scores(len(entities), firsts.astype(int), seconds.astype(int), margins)
    sources, targets = np.array(edges, np.int64).reshape(-1, 2).T
    return _Accepted(entities, sources, targets, scores)


def _ranks(accepted: _Accepted) -> list[int]:
    """Entities that are each ranked with the other, as under "at least as good", share a rank."""
    entities, sources, targets, scores = accepted
    size = len(entities)
    is_mutual = np.isin(sources * size + targets, targets * size + sources)
    ties = cluster_numbers(size, sources[is_mutual], targets[is_mutual]).tolist()
    counts: Counter[str] = Counter()
    rank_of_tie: dict[int, int] = {}
    for place in np.argsort(topological_places(sources, targets, scores)).tolist():
        counts[entities[place].group] += 1
        rank_of_tie.setdefault(ties[place], counts[entities[place].group])
    return [rank_of_tie[tie] for tie in ties]


def _clusters(accepted: _Accepted) -> list[int]:
    """Numbered from 1 in each group."""
    found = cluster_numbers(len(accepted.entities), accepted.sources, accepted.targets).tolist()
    numbers: dict[str, dict[int, int]] = {}
    numbered = []
    for entity, cluster in zip(accepted.entities, found, strict=True):
        own = numbers.setdefault(entity.group, {})
        numbered.append(own.setdefault(cluster, len(own) + 1))
    return numbered
