"""Draws a sample of rewrites of FOLIO's validation sentences, and counts the labels that were given to it.

    python benchmarks/folio_rewrites.py data/folio          # the counts by rule
    python benchmarks/folio_rewrites.py data/folio --show   # the sample itself

Labels are kept in folio_rewrites.json under a hash of source and rewrite, so a changed rewrite shows as unlabelled.
"""

import argparse
import json
import random
from collections import Counter
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from loco_ray.english.symmetry import RULES, SymmetryEngine
from loco_ray.io.files import hash_json, read_json
from loco_ray.io.text import read_saved_text

LABELS = Path(__file__).with_suffix(".json")
COLUMNS = ("good", "source_faulty", "meaning_changed", "ungrammatical", "unlabelled")


class Pair(NamedTuple):
    rule: str
    source: str
    rewritten: str

    @property
    def key(self) -> str:
        return hash_json([self.source, self.rewritten])[:12]


def sentences(path: Path) -> set[str]:
    rows = [json.loads(line) for line in read_saved_text(path).splitlines()]
    return {text.strip() for row in rows for text in [*row["premises"], row["conclusion"]]} - {""}


def draw(folder: Path, size: int, seed: int) -> list[Pair]:
    """Takes from each rule in turn, as far as its rewrites go. The rules were developed on the training sentences."""
    sources = sorted(sentences(folder / "folio-validation.jsonl") - sentences(folder / "folio-train.jsonl"))
    by_rule: dict[str, list[Pair]] = {rule: [] for rule in RULES}
    for source, rewrites in zip(sources, SymmetryEngine().rewrite(sources), strict=True):
        for rule, text in rewrites:
            by_rule[rule].append(Pair(rule, source, text))
    for pairs in by_rule.values():
        random.Random(seed).shuffle(pairs)
    in_turn = [pair for turn in zip_longest(*by_rule.values()) for pair in turn if pair]
    return sorted(in_turn[:size], key=lambda pair: RULES.index(pair.rule))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds folio-train.jsonl and folio-validation.jsonl")
    parser.add_argument("--size", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="print the sample as JSON Lines")
    options = parser.parse_args()
    sample = draw(options.folder, options.size, options.seed)
    labels = read_json(LABELS)["labels"]
    if options.show:
        for pair in sample:
            print(json.dumps({"key": pair.key, **pair._asdict(), "label": labels.get(pair.key)}, ensure_ascii=False))
        return
    print("rule", "sampled", *COLUMNS, sep="\t")
    for rule in (*RULES, "all"):
        counts = Counter(labels.get(pair.key, "unlabelled") for pair in sample if rule in (pair.rule, "all"))
        print(rule, counts.total(), *(counts[column] for column in COLUMNS), sep="\t")


if __name__ == "__main__":
    main()
