"""How `check`, `metrics` and `correct` grow with a graph of pairs, in processor seconds of whole commands.

The inputs are generated from a hidden truth, with a share of the verdicts wrong and less sure.
"""

import random
import tempfile
from collections.abc import Iterable
from functools import partial
from itertools import combinations
from pathlib import Path
from statistics import fmean, median

import yaml

from benchmarks.common import Result
from benchmarks.whole_commands import command, processor_seconds, write_csv
from loco_ray.data.belief_files import read_beliefs
from loco_ray.evaluation.metrics import compute_metrics
from loco_ray.inference.reasons import MAY_NOT_BE_BEST
from loco_ray.rules.formats.rules import read_rules

Truth = dict[tuple[int, int], bool]

_ORDER = {"predicates": {"r": "{x} is better than {y}."}, "rules": ["r(x, y) ^ r(y, x)", "transitive(r)"]}
_MATCHING = {"predicates": {"r": "{x} is the same as {y}."}, "rules": ["symmetric(r)", "transitive(r)"]}
_SIZES = (10_000, 100_000)
_PAIRS_AN_ENTITY = 5
_CLUSTER = 4
_NEAR = 12
_WRONG_SHARE = 0.1


def measure(data: Path, rounds: int) -> Result:
    all_pairs = list(combinations(range(30), 2))
    rng = random.Random(0)
    graphs = {
        "order_30": (_ORDER, dict.fromkeys(all_pairs, True)),
        "coin_flips_30": (_ORDER, {pair: rng.random() < 0.5 for pair in all_pairs}),
    }
    for pairs in _SIZES:
        graphs[f"matching_{pairs}"] = _MATCHING, _near_duplicates(pairs)
        graphs[f"order_{pairs}"] = _ORDER, _random_matches(pairs)
    result: Result = {}
    for name, (rules, truth) in graphs.items():
        with tempfile.TemporaryDirectory() as folder:
            result |= {f"{name}_{key}": value for key, value in _measured(Path(folder), rules, truth, rounds).items()}
    for kind in ("matching", "order"):
        for step in ("check", "metrics", "correct"):
            small, large = (float(result[f"{kind}_{pairs}_{step}_seconds"] or 0) for pairs in _SIZES)
            result[f"{kind}_{step}_ratio"] = large / small
    return result


def _measured(folder: Path, rules: dict, truth: Truth, rounds: int) -> Result:
    rule_file, table, facts, out = (folder / name for name in ("rules.yaml", "p.csv", "facts.csv", "corrected.csv"))
    rule_file.write_text(yaml.safe_dump(rules))
    verdicts = list(_noisy(truth, is_order=rules is _ORDER))
    write_csv(table, "subject,object,r", ((first, second, p) for first, second, p, _ in verdicts))
    write_csv(facts, "subject,object,r", ((first, second, p > 0.5) for first, second, p, _ in verdicts))
    steps = {
        "check": partial(command, "check", "--rules", rule_file, "--facts", facts, exits_with=1),
        "metrics": partial(command, "metrics", "--rules", rule_file, "--beliefs", table),
        "correct": partial(command, "correct", "--rules", rule_file, "--beliefs", table, "--out", out),
    }
    result: Result = {}
    for step, work in steps.items():
        result[f"{step}_seconds"] = median(processor_seconds(work) for _ in range(rounds))
    rule_base = read_rules(rule_file)
    corrected = read_beliefs(out, rule_base)
    assert not compute_metrics(rule_base, {}, corrected)["rules"]["violated"]
    return result | {
        "right_before": fmean((p > 0.5) == is_true for _, _, p, is_true in verdicts),
        "right_after": fmean(belief.answer == row[-1] for belief, row in zip(corrected, verdicts, strict=True)),
        "search": "timed out" if any(MAY_NOT_BE_BEST in belief.reason for belief in corrected) else "exact",
    }


def _noisy(truth: Truth, is_order: bool) -> Iterable[tuple[str, str, float, bool]]:
    """Each pair one way round, with its probability and its truth. Neither names nor rows follow the truth."""
    rng = random.Random(0)
    size = max(map(max, truth)) + 1
    names = [f"e{number}" for number in rng.sample(range(size), size)]
    for (first, second), is_true in rng.sample(list(truth.items()), len(truth)):
        if rng.random() < 0.5:
            first, second, is_true = second, first, is_true != is_order
        is_wrong = rng.random() < _WRONG_SHARE
        confidence = rng.uniform(0.55, 0.8 if is_wrong else 0.99)
        yield names[first], names[second], round(confidence if is_true != is_wrong else 1 - confidence, 4), is_true


def _near_duplicates(pairs: int) -> Truth:
    """As a matcher meets them: each record beside others that sort near it, of which a few are the same thing."""
    rng = random.Random(0)
    truth = {}
    for first in range(pairs // _PAIRS_AN_ENTITY):
        for step in rng.sample(range(1, _NEAR + 1), _PAIRS_AN_ENTITY):
            truth[first, first + step] = first // _CLUSTER == (first + step) // _CLUSTER
    return truth


def _random_matches(pairs: int) -> Truth:
    """Anyone may meet anyone, so the wrong verdicts tie nearly all entities into one knot of cycles."""
    rng = random.Random(0)
    truth: Truth = {}
    while len(truth) < pairs:
        first, second = sorted(rng.sample(range(pairs // _PAIRS_AN_ENTITY), 2))
        truth[first, second] = True
    return truth
