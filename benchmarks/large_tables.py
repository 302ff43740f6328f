"""`metrics` and `correct` on 100,000 subjects of 10 beliefs, as whole commands, against the last release."""

import json
import random
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from benchmarks.common import Result
from benchmarks.release import HERE, released_source, run_from
from benchmarks.whole_commands import write_csv

_SUBJECTS, _CLASSES, _BRANCHES, _ASKED = 100_000, 30, 8, 10
_MISTAKES = 0.1


def _write_inputs(folder: Path) -> None:
    draw, facts, beliefs = random.Random(0), [], []
    parents = {child: (child - 1) // _BRANCHES for child in range(1, _CLASSES)}
    write_csv(folder / "rules.csv", "class,parent,exclusive", ((f"c{a}", f"c{b}", "yes") for a, b in parents.items()))
    for subject in range(_SUBJECTS):
        true = [draw.randrange(_CLASSES)]
        while true[-1] in parents:
            true.append(parents[true[-1]])
        others = [number for number in range(_CLASSES) if number not in true]
        for number in true + draw.sample(others, _ASKED - len(true)):
            sure = draw.uniform(0.55, 0.99)
            p = sure if (number in true) != (draw.random() < _MISTAKES) else 1 - sure
            facts.append((f"s{subject}", f"c{number}", number in true))
            beliefs.append((f"s{subject}", f"c{number}", f"{p:.6f}", f"{1 - p:.6f}"))
    write_csv(folder / "facts.csv", "subject,predicate,value", facts)
    write_csv(folder / "beliefs.csv", "subject,predicate,p,p_negated", beliefs)


def measure(data: Path, rounds: int) -> Result:
    """One round."""
    with released_source() as release:
        folder, given = release.parent, ["--rules", "rules.csv", "--beliefs", "beliefs.csv", "--json"]
        with ProcessPoolExecutor(1) as pool:  # A command's peak memory counts what it inherits.
            pool.submit(_write_inputs, folder).result()
        sources = {"ours": HERE, "release": release}
        outcomes = {
            "metrics": [
                run_from(source, folder, "metrics", *given, "--facts", "facts.csv") for source in sources.values()
            ],
            "correct": [
                run_from(source, folder, "correct", *given, "--out", f"{name}.csv") for name, source in sources.items()
            ],
        }
        answers = [pd.read_csv(folder / f"{name}.csv", usecols=["answer"]) for name in sources]
    assert (answers[0] != answers[1]).answer.mean() < 1e-4, "only ties may fall otherwise"
    found, expected = (json.loads(outcome.output) for outcome in outcomes["metrics"])
    assert all(found[key] == expected[key] for key in ("f1", "imp", "neg", "rules"))
    assert found["subjects_consistent"]["value"] <= expected["subjects_consistent"]["value"]  # It misses broken chains.
    result: Result = {"ratio": min(theirs.seconds / ours.seconds for ours, theirs in outcomes.values())}
    for name, (ours, theirs) in outcomes.items():
        result |= {
            f"{name}_ratio": theirs.seconds / ours.seconds,
            f"{name}_memory_share": ours.peak_mb / theirs.peak_mb,
        }
        result |= {f"{name}_seconds": ours.seconds, f"{name}_mb": ours.peak_mb}
    return result
