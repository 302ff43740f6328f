"""Gathers a subject's constraints into packs, in which each distinct sentence is scored once."""

import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from loco_ray.records import Constraint, Group, Pack, Statement


@dataclass
class _Merged:
    """Identical constraints, as one."""

    constraint: Constraint
    texts: list[str]
    weight: float = 0.0
    count: float = 0


def pack_subject(
    subject: str, constraints: Iterable[Constraint], sentence: Callable[[Statement], str], size: int, seed: int
) -> Iterator[Pack]:
    """A pack passes `size` sentences only where one constraint alone does."""
    sentence = cache(sentence)
    merged: dict[tuple, _Merged] = {}
    for constraint in constraints:
        key = (constraint.objective, constraint.shape, constraint.statements, constraint.optional)
        if (entry := merged.get(key)) is None:
            entry = merged[key] = _Merged(constraint, [sentence(statement) for statement in constraint.statements])
        entry.weight += constraint.weight
        entry.count += constraint.share

    for optional in (False, True):
        # Constraints that start with the same sentence stay together, since they share it.
        # Those that are sampled are spread out instead, so that a sample meets many sentences.
        runs: dict[tuple[str, ...], list[_Merged]] = {}
        for entry in merged.values():
            if entry.constraint.optional == optional:
                runs.setdefault(tuple(entry.texts if optional else entry.texts[:1]), []).append(entry)
        shuffled = random.Random(f"{seed} {subject}").sample(list(runs.values()), len(runs))
        for members in _fill((entry for run in shuffled for entry in run), size):
            yield _pack(subject, members, optional)


def _fill(entries: Iterable[_Merged], size: int) -> Iterator[list[_Merged]]:
    members: list[_Merged] = []
    texts: set[str] = set()
    for entry in entries:
        if members and len(texts) + len(set(entry.texts) - texts) > size:
            yield members
            members, texts = [], set()
        members.append(entry)
        texts.update(entry.texts)
    if members:
        yield members


def _pack(subject: str, members: list[_Merged], optional: bool) -> Pack:
    texts = list(dict.fromkeys(text for entry in members for text in entry.texts))
    index = {text: number for number, text in enumerate(texts)}
    alike: dict[tuple[str, str], list[_Merged]] = {}
    for entry in members:
        alike.setdefault((entry.constraint.objective, entry.constraint.shape), []).append(entry)
    groups = [
        Group(
            objective,
            shape,
            slots=np.array([[index[text] for text in entry.texts] for entry in entries], np.int32),
            weights=np.array([entry.weight for entry in entries], np.float32),
            count=sum(entry.count for entry in entries),
            origin=entries[0].constraint.origin,
        )
        for (objective, shape), entries in alike.items()
    ]
    return Pack(subject, texts, groups, optional)
