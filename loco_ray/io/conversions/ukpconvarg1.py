"""UKPConvArg1: for each side of a debate, its arguments with a rank that is lower for those that convince more."""

import random
from itertools import combinations
from typing import Any, NamedTuple

from loco_ray.io.conversions.converted import Converted, PairFact, RuleFile
from loco_ray.io.datasets import catalogue
from loco_ray.io.storage import Location
from loco_ray.io.text import read_saved_text

_PREFIXES = {"ban-plastic-water-bottles": "test_", "tv-is-better-than-books": "dev_"}
"""Of the files that a debate goes to. Its two sides are two topics."""
_ONE_WINNER = {"name": "one winner", "rule": "better(x, y) ^ better(y, x)"}
_RULE_FILES = {
    "rules.yaml": RuleFile({"better": "{x} is more convincing than {y}."}, [_ONE_WINNER]),
    "transitive.yaml": RuleFile({}, ["transitive(better)"]),
}


class Argument(NamedTuple):
    group: str
    id: str
    text: str


def convert(source: Location) -> Converted:
    tables: dict[str, list[Any]] = {}
    for file in catalogue()["ukpconvarg1"].files:
        topic = file.path.rpartition("/")[2].removesuffix(".csv")
        prefix = _PREFIXES.get(topic.partition("_")[0], "")
        ranks = _ranked(topic, source / "arguments" / f"{topic}.csv")
        tables.setdefault(f"{prefix}arguments.csv", []).extend(ranks)
        tables.setdefault(f"{prefix}pairs.csv", []).extend(_facts(topic, ranks))
    return Converted(_RULE_FILES, tables)


def _ranked(topic: str, path: Location) -> dict[Argument, float]:
    ranks = {}
    for line in read_saved_text(path).strip().split("\n")[1:]:  # Quotes are text here, so it is no real CSV.
        name, rank, text = line.split("\t")
        ranks[Argument(topic, name, " ".join(text.replace("<br/>", " ").split()))] = float(rank)
    return ranks


def _facts(topic: str, ranks: dict[Argument, float]) -> list[PairFact]:
    """One for each pair of unequal rank, in a random order of the two."""
    rng = random.Random(topic)
    pairs = (rng.sample(pair, 2) for pair in combinations(ranks, 2))
    return [PairFact(topic, a.id, "better", b.id, ranks[a] < ranks[b]) for a, b in pairs if ranks[a] != ranks[b]]
