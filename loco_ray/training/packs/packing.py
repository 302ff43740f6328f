"""Gathers a subject's constraints into packs, in which each distinct sentence is scored once."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from loco_ray.records import Constraint, Group, Pack, Statement


@dataclass
class Row:
    """A constraint on texts. Identical ones are one row, with their weights and counts summed."""

    objective: str
    shape: str
    texts: Sequence[Any]
    origin: str
    weight: float = 1.0
    count: float = 1
    optional: bool = False


def pack_subject(
    subject: str, constraints: Iterable[Constraint], sentence: Callable[[Statement], str], size: int, seed: int
) -> Iterator[Pack]:
    """The subject's packs. One passes `size` sentences only where a single constraint does."""
    sentence = cache(sentence)
    merged: dict[tuple, Row] = {}
    for objective, shape, statements, weight, origin, optional, share in constraints:
        key = (objective, shape, statements, optional)
        if key not in merged:
            merged[key] = Row(objective, shape, list(map(sentence, statements)), origin, 0.0, 0, optional)
        merged[key].weight += weight
        merged[key].count += share

    for optional in (False, True):
        # Constraints that start with the same sentence stay together, since they share it.
        # Those that are sampled are spread out instead, so that a sample meets many sentences.
        runs: dict[tuple[str, ...], list[Row]] = {}
        for row in merged.values():
            if row.optional == optional:
                runs.setdefault(tuple(row.texts if optional else row.texts[:1]), []).append(row)
        shuffled = random.Random(f"{seed} {subject}").sample(list(runs.values()), len(runs))
        for rows in fill(chain.from_iterable(shuffled), size):
            yield make_pack(rows, subject)


def pack_for_head(constraints: Iterable[Constraint]) -> Pack | None:
    """All of a case's constraints, since one pass answers them all. It is optional unless the case is settled."""
    rows = []
    for objective, shape, statements, weight, origin, optional, share in constraints:
        names = [statement.atom.predicate for statement in statements]
        rows.append(Row(objective, shape, names, origin, weight, share, optional))
    return make_pack(rows) if rows else None


def make_pack(rows: Sequence[Row], subject: str = "") -> Pack:
    """Each distinct text once, and the rows in groups of one objective and shape."""
    index: dict[str, int] = {}
    alike: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        alike.setdefault((row.objective, row.shape), []).append(row)
        for text in row.texts:
            index.setdefault(text, len(index))
    groups = []
    for (objective, shape), members in alike.items():
        slots = np.array([[index[text] for text in row.texts] for row in members], np.int32)
        weights = np.array([row.weight for row in members], np.float32)
        groups.append(Group(objective, shape, slots, weights, sum(row.count for row in members), members[0].origin))
    return Pack(subject, list(index), groups, any(row.optional for row in rows))


def fill(rows: Iterable[Row], size: int) -> Iterator[list[Row]]:
    members: list[Row] = []
    texts: set[str] = set()
    for row in rows:
        if members and len(texts) + len(set(row.texts) - texts) > size:
            yield members
            members, texts = [], set()
        members.append(row)
        texts.update(row.texts)
    if members:
        yield members
