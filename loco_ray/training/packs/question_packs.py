"""Packs that teach a model one answer in several wordings: of a question, of a problem or of a rule base's sentence."""

import json
import random
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations
from typing import NamedTuple

from loco_ray.english.symmetry import Rewrite
from loco_ray.model.askings import Asking
from loco_ray.records import AGREE, HEAD_OBJECTIVES, INVARIANCE_OBJECTIVES, Pack
from loco_ray.scorers.claims import Claims
from loco_ray.training.packs.packing import Row, make_pack

QUESTION_OBJECTIVES = (*HEAD_OBJECTIVES, AGREE)
PROBLEM_OBJECTIVES = (*HEAD_OBJECTIVES, "answers")
"""Those that need problems. `agree` and `equiv` work on problems and on a rule base's sentences alike."""

_MOST_ASKINGS = 16
_LEAST_SHARE = 1e-3
_EQUIVALENCE = "v0 <-> v1"
_ANSWER_SHAPES = {"true": "v0 & ~v1", "false": "~v0 & v1", "unknown": "~v0 & ~v1"}


class Lesson(NamedTuple):
    """The askings of one thing, and the answer that all of them are taught."""

    texts: Sequence[Sequence[str]]
    """What the model reads for each asking."""
    target: Mapping[str, float] = {}
    """The probability of each answer, if any is known: by a claim's label, or by an option's place when sorted."""


def lesson_of(
    askings: Sequence[Asking], target: Mapping[str, float], seed: int, claims: Claims | None = None
) -> Lesson:
    """The first asking and a sample of the others. `target` is by option. A free answer becomes the only option."""
    first, *others = askings
    askings = [first, *random.Random(f"{seed} {first}").sample(others, min(len(others), _MOST_ASKINGS - 1))]
    if claims:
        return Lesson(list(map(claims.texts, askings)), target)
    options = sorted(first.options or target)
    texts = [[json.dumps(each._replace(options=each.options or tuple(target)))] for each in askings if options]
    return Lesson(texts, {str(options.index(option)): p for option, p in target.items()})


def lesson_packs(
    lessons: Iterable[Lesson], objectives: Collection[str], size: int = 1, seed: int | None = None
) -> list[Pack]:
    """Packs of `size` lessons, which a seed shuffles first. Every objective gets the same lessons in the same packs."""
    taught = [rows for each in lessons if (rows := [row for name in objectives for row in _rows(name, each)])]
    if seed is not None:
        taught = random.Random(seed).sample(taught, len(taught))
    return [make_pack(list(chain(*taught[start : start + size]))) for start in range(0, len(taught), size)]


def sentence_pairs(
    sentences: Sequence[str], rewrites: Mapping[str, Sequence[Rewrite]], rules: Collection[str], seed: int
) -> list[tuple[str, Rewrite]]:
    """One rewrite of each sentence that has any, drawn evenly among the rules that apply to it."""
    pairs = []
    for sentence in sentences:
        rng = random.Random(f"{seed} {sentence}")
        if usable := sorted({rewrite.rule for rewrite in rewrites[sentence]}.intersection(rules)):
            rule = rng.choice(usable)
            pairs.append((sentence, rng.choice([rewrite for rewrite in rewrites[sentence] if rewrite.rule == rule])))
    return pairs


def equivalence_packs(
    pairs: Sequence[tuple[str, Rewrite]], objectives: Collection[str], size: int, seed: int
) -> list[Pack]:
    return lesson_packs((Lesson([[sentence], [rewrite.text]]) for sentence, rewrite in pairs), objectives, size, seed)


def _rows(objective: str, lesson: Lesson) -> Iterator[Row]:
    """The objective's rows, weighted so that a lesson counts once however many askings it has."""
    texts = lesson.texts
    if objective in INVARIANCE_OBJECTIVES:
        pairs = list(combinations(texts, 2))
        for pair in pairs:
            for slots in zip(*pair, strict=True):
                yield Row(objective, _EQUIVALENCE, slots, objective, 1 / len(pairs), 1 / len(pairs))
    elif objective in PROBLEM_OBJECTIVES and lesson.target:
        taught = texts if objective == "augmented" else texts[:1]
        if objective == "cct":
            taught = [[*texts[0], *other] for other in texts[1:] or texts]
        for answer, p in lesson.target.items():
            shape = _ANSWER_SHAPES[answer] if objective == "answers" else answer
            if p >= _LEAST_SHARE:
                yield from (Row(objective, shape, each, objective, p / len(taught), p / len(taught)) for each in taught)
