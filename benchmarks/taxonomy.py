"""How `check`, `correct` and compiling grow with a rule base, in processor seconds of whole commands.

The inputs are generated. Start-up, reading and writing count, and so does the compiler's process.
"""

import random
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.common import Result, ratio
from benchmarks.whole_commands import command, processor_seconds, write_csv
from loco_ray.logic.compiler import Compiler, Failure
from loco_ray.records import Limits

_BRANCHING = 8
_ROWS_A_SUBJECT = 10
_WRONG_SHARE = 0.1


def measure(data: Path, rounds: int) -> Result:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        sides: dict[str, Callable[[], object]] = {}
        for labels in (1_000, 10_000):
            sides[f"check_{labels}"] = partial(_check, _tree(folder / f"check_{labels}", labels, subjects=100))
        for labels in (500, 5_000):
            tree = _tree(folder / f"correct_{labels}", labels, subjects=1_000)
            sides[f"correct_{labels}"] = partial(_correct_uncached, tree)
            sides[f"correct_cached_{labels}"] = partial(_correct, tree)
        sides["compile_exactly_one_2000"] = partial(_compile_exactly_one, 2_000)
        tangle = _tangle(folder / "tangle")
        sides["correct_after_failed_compile"] = partial(_correct, tangle, "compiler.memory_mb=200")
        _correct(tangle, "compiler.memory_mb=200")
        assert list(tangle.rglob("*.failed.json")), "the tangle compiled, so this would not measure MaxSAT"
        seconds: dict[str, list[float]] = {side: [] for side in sides}
        for _ in range(rounds):
            for side, work in sides.items():
                seconds[side].append(processor_seconds(work))
    return {
        "check_ratio": ratio(seconds["check_10000"], seconds["check_1000"]),
        "correct_ratio": ratio(seconds["correct_5000"], seconds["correct_500"]),
        "correct_cached_ratio": ratio(seconds["correct_cached_5000"], seconds["correct_cached_500"]),
        **{f"{side}_seconds": median(times) for side, times in seconds.items()},
    }


def _check(folder: Path) -> None:
    command("check", "--rules", folder / "rules.csv", "--facts", folder / "facts.csv")


def _correct(folder: Path, *settings: str) -> None:
    (rules,) = folder.glob("rules.*")
    files = ["--rules", rules, "--beliefs", folder / "beliefs.csv", "--out", folder / "corrected.csv"]
    command("correct", *files, f"cache_dir={folder / 'cache'}", *settings)


def _correct_uncached(folder: Path) -> None:
    for circuit in folder.rglob("*.npz"):
        circuit.unlink()
    _correct(folder)


def _compile_exactly_one(size: int) -> None:
    with Compiler(Limits()) as compiler:
        circuit = compiler.compile(f"exactly_one({', '.join(f'v{number}' for number in range(size))})")
    assert not isinstance(circuit, Failure), circuit


def _tree(folder: Path, labels: int, subjects: int) -> Path:
    """A folder with a tree of exclusive siblings, and facts and noisy beliefs on each subject's path and off it."""
    rng = random.Random(0)
    parents = {label: (label - 1) // _BRANCHING for label in range(1, labels)}
    facts = []
    beliefs = []
    for subject in range(subjects):
        path = [rng.randrange(labels)]
        while path[-1] in parents:
            path.append(parents[path[-1]])
        asked = list(dict.fromkeys(path + rng.sample(range(labels), _ROWS_A_SUBJECT)))[:_ROWS_A_SUBJECT]
        for label in asked:
            is_believed = (label in path) != (rng.random() < _WRONG_SHARE)
            confidence = rng.uniform(0.55, 0.99)
            facts.append((f"item{subject}", f"k{label}", label in path))
            beliefs.append((f"item{subject}", f"k{label}", confidence if is_believed else 1 - confidence))
    links = [(f"k{label}", f"k{parent}", "yes") for label, parent in parents.items()]
    write_csv(folder / "rules.csv", "class,parent,exclusive", links)
    write_csv(folder / "facts.csv", "subject,predicate,value", facts)
    write_csv(folder / "beliefs.csv", "subject,predicate,p", beliefs)
    return folder


def _tangle(folder: Path, labels: int = 500, rules: int = 600) -> Path:
    """A folder with random rules of three predicates, which no compiler survives, and one subject's beliefs."""
    rng = random.Random(0)
    names = [f"k{label}" for label in range(labels)]
    write_csv(folder / "beliefs.csv", "subject,predicate,p", [("item", name, rng.uniform(0.3, 0.99)) for name in names])
    lines = ["predicates:", *(f'  {name}: "{{x}} is a {name}."' for name in names), "rules:"]
    for _ in range(rules):
        lines.append("  - {} & {} -> ~{}".format(*rng.sample(names, 3)))
    (folder / "rules.yaml").write_text("\n".join(lines))
    return folder
