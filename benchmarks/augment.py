"""Times `loco-ray augment`, on Ray, on ProofWriter's and FOLIO's training problems and on ten times as many.

    python -m benchmarks.augment DATA_DIR

A sentence is parsed only once, so plain copies would cost almost nothing. Each further copy of ProofWriter has other
adjectives and animals instead, which makes most of its sentences new. FOLIO's are repeated as they are. The output
gives the number of distinct sentences in each input.
"""

import argparse
import json
import random
import re
import tempfile
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from benchmarks.footprint import run_command
from loco_ray.data.questions.augmentation import Augmentation
from loco_ray.data.questions.question import Question
from loco_ray.data.questions.reading import read_problems

# ProofWriter's own words, and those that replace them.
_VOCABULARIES = {
    "big blue cold furry green kind nice quiet red rough round smart white young": """
        angry black bold brave bright brown busy calm cheap clean clever cruel dark dirty dull eager famous fierce
        friendly gentle greedy happy healthy heavy honest huge hungry lazy lonely loud loyal lucky noisy pale polite
        poor proud rich sad shy silly sleepy slow small soft strange strong tall thin tiny ugly warm weak wet wild wise
    """,
    "bear cat cow dog lion mouse rabbit squirrel tiger": """
        beaver camel cheetah chicken crab crow dolphin donkey elephant falcon fox frog giraffe goat gorilla hamster hen
        horse kitten leopard lizard monkey otter owl panda parrot penguin pig pony puppy rat shark snake sparrow spider
        swan turtle whale wolf zebra
    """,
}


def renaming(copy: int) -> Callable[[str], str]:
    rng, words = random.Random(copy), dict[str, str]()
    for own, others in _VOCABULARIES.items() if copy else ():
        for old, new in zip(own.split(), rng.sample(others.split(), len(own.split())), strict=True):
            words |= {old: new, old.title(): new.title()}
    return lambda text: re.sub(r"\w+", lambda word: words.get(word[0], word[0]), text)


def write_input(path: Path, proofwriter: list[Question], folio: list[Question], copies: int) -> None:
    with path.open("w") as file:
        for copy in range(copies):
            for problems, rename in ((proofwriter, renaming(copy)), (folio, renaming(0))):
                for problem in problems:
                    *premises, question = map(rename, problem.original.sentences)
                    row = {"id": f"{problem.id}-{copy}", "question": question, "label": problem.answer}
                    print(json.dumps(row | {"premises": premises}), file=file)


def measure(source: Path, out: Path) -> dict[str, Any]:
    with closing(Augmentation(source)) as work:
        sizes = {"problems": work.items, "distinct_sentences": work.distinct}
    footprint = run_command(["augment", str(source), "--ray", "--out", str(out)])
    with out.open("rb") as lines:
        return {**sizes, "pairs": sum(1 for _ in lines), **footprint}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--times", type=int, default=10, help="how many copies make the larger input")
    parser.add_argument("--limit", type=int, help="take only so many problems of each set, for a trial")
    options = parser.parse_args()
    proofwriter = read_problems(options.data_dir / "proofwriter" / "train.json")[: options.limit]
    folio = read_problems(options.data_dir / "folio" / "folio-train.jsonl")[: options.limit]
    runs = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, copies in (("once", 1), ("larger", options.times)):
            write_input(Path(scratch, "problems.jsonl"), proofwriter, folio, copies)
            runs[name] = measure(Path(scratch, "problems.jsonl"), Path(scratch, "pairs.jsonl"))
    ratios = {key: round(runs["larger"][key] / value, 2) for key, value in runs["once"].items()}
    print(json.dumps({**runs, "ratios": ratios}, indent=2))


if __name__ == "__main__":
    main()
