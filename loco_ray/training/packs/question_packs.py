"""Packs of questions. Each holds the askings of one, and the answer that all of them are taught."""

import json
import random
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations

from loco_ray.model.askings import Asking
from loco_ray.records import AGREE, HEAD_OBJECTIVES, Pack
from loco_ray.training.packs.packing import Row, make_pack

QUESTION_OBJECTIVES = (*HEAD_OBJECTIVES, AGREE)

_MOST_ASKINGS = 16
_LEAST_SHARE = 1e-3


def question_pack(
    askings: Sequence[Asking], target: Mapping[str, float], objectives: Collection[str], seed: int
) -> Pack | None:
    """`target` has the probability of each answer, or is empty. A group's shape is an option's place, when sorted."""
    first, *others = askings
    others = random.Random(f"{seed} {first}").sample(others, min(len(others), _MOST_ASKINGS - 1))
    if not first.options and not target:
        return None
    texts = [json.dumps(each if each.options else each._replace(options=tuple(target))) for each in (first, *others)]
    rows = [row for name in objectives for row in _rows(name, texts, target, sorted(first.options or target))]
    return make_pack(rows) if rows else None


def asking_of(text: str) -> Asking:
    return Asking.from_json(json.loads(text))


def _rows(objective: str, texts: list[str], target: Mapping[str, float], options: list[str]) -> Iterator[Row]:
    """Each question counts once, however many askings it has."""
    if objective == AGREE:
        pairs = list(combinations(texts, 2))
        yield from (Row(AGREE, "", pair, AGREE, 1 / len(pairs), 1 / len(pairs)) for pair in pairs)
        return
    taught = {
        "vanilla": [texts[:1]],
        "augmented": [[text] for text in texts],
        "cct": [[texts[0], text] for text in texts[1:] or texts],
    }[objective]
    for option, p in target.items():
        for slots in taught if p >= _LEAST_SHARE else ():
            yield Row(objective, str(options.index(option)), slots, objective, p / len(taught), p / len(taught))
