"""The form in which a pack is put to the model, which gets harder as training goes on.

A small model that meets every form at once learns to spot negations, and little about the subjects.
"""

import random
from collections.abc import Sequence
from typing import NamedTuple

from loco_ray.config.model import PromptFormat
from loco_ray.records import Pack

NEGATIONS_FROM = 0.25
ALL_FORMS_FROM = 0.5


class Lesson(NamedTuple):
    prompt: PromptFormat
    sentences: Sequence[str]
    """One for each of the pack's texts."""
    signs: Sequence[int]
    """-1 where a sentence stands in for its own negation."""


def lesson(pack: Pack, prompts: Sequence[PromptFormat], draw: random.Random, progress: float) -> Lesson:
    """Only the packs of varied training have `affirmations`, and so have easier stages."""
    as_they_are = [1] * len(pack.texts)
    if not pack.affirmations or progress >= ALL_FORMS_FROM:
        return Lesson(draw.choice(prompts), draw.choice([pack.texts, *pack.rewordings]), as_they_are)
    if progress >= NEGATIONS_FROM:
        return Lesson(prompts[0], pack.texts, as_they_are)
    signs = [1 if text == affirmed else -1 for text, affirmed in zip(pack.texts, pack.affirmations, strict=True)]
    return Lesson(prompts[0], pack.affirmations, signs)
