"""Reasoning problems: premises, and a conclusion to judge or a question with options."""

import random
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from loco_ray.errors import InputError
from loco_ray.io.files import hash_json


@dataclass(frozen=True)
class Problem:
    """`question` is the bare conclusion. With `options` it is a question, and `label` the right option's index."""

    id: str
    premises: tuple[str, ...]
    question: str
    label: str | None
    story: str
    options: tuple[str, ...] = ()


def story_of(premises: Iterable[str]) -> str:
    """The same for the same premises, in any order and from any file."""
    return hash_json(sorted(set(premises)))[:16]


def split_by_story(problems: Sequence[Problem], share: float, seed: int) -> tuple[list[Problem], list[Problem]]:
    """Those kept and those held out, in their order. Whole stories are held out, until they make up `share`."""
    if not 0 <= share <= 1:
        raise InputError(f"the share of problems to hold out is {share}; expected a number from 0 to 1.")
    sizes = Counter(problem.story for problem in problems)
    stories = sorted(sizes)
    random.Random(seed).shuffle(stories)
    wanted = max(1, round(share * len(problems))) if share else 0
    held_out = set()
    for story in stories if share == 1 else stories[:-1]:  # Short of all, one story is always kept.
        if wanted <= 0:
            break
        held_out.add(story)
        wanted -= sizes[story]
    return [p for p in problems if p.story not in held_out], [p for p in problems if p.story in held_out]
