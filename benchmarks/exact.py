"""Exact correction on BeliefBank's circuit against the RC2 MaxSAT solver: 85 subjects, every predicate at random."""

import math
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from pysat.examples.rc2 import RC2, RC2Stratified
from pysat.formula import WCNF

from benchmarks.common import Result, beliefbank_rules, race, ratio
from loco_ray.data.tables import Beliefs
from loco_ray.inference.corrector import Resources
from loco_ray.inference.exact import ExactCorrector
from loco_ray.logic.cache import CircuitCache
from loco_ray.logic.cnf import Encoder
from loco_ray.logic.formula import conjoin, shape_of
from loco_ray.logic.inference import Diagram, Inference
from loco_ray.records import RowId
from loco_ray.rules.keys import Keys

_SUBJECTS = 85
_WEIGHT_UNITS = 1e6
_REPEATS = 50  # One call takes 5 ms, and twice that if the side before it has just returned memory to the system.


def rc2_optimum(solver: type[RC2], clauses: list[list[int]], log_odds: list[float]) -> list[bool]:
    problem = WCNF()
    problem.extend(clauses)
    for variable, odds in enumerate(log_odds, 1):
        problem.append([variable if odds > 0 else -variable], weight=max(1, round(abs(odds) * _WEIGHT_UNITS)))
    with solver(problem) as running:
        return [value > 0 for value in running.compute()]


def as_columns(p: np.ndarray, predicates: list[str]) -> Beliefs:
    """The form in which the `correct` command holds a table."""
    keys = Keys.of(RowId(f"subject {number}", name) for number in range(len(p)) for name in predicates)
    return Beliefs.asked(keys, p.ravel())


def measure(data: Path, rounds: int) -> Result:
    rule_base, encoder = beliefbank_rules(data), Encoder()
    formula = conjoin(rule.formula for rule in rule_base.rules)
    shape, names = shape_of(formula)
    clauses = encoder.clauses(formula)
    assert list(encoder.ids) == names
    p = torch.rand(_SUBJECTS, len(names), dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    log_odds = p.logit()
    table = as_columns(p.numpy(), names)
    beliefs = list(table)
    with tempfile.TemporaryDirectory() as folder:
        cache, start = CircuitCache(Path(folder)), time.perf_counter()
        circuit = cache.fetch([shape]).circuits[shape]
        compile_seconds = time.perf_counter() - start
        diagram, corrector = Diagram(circuit), ExactCorrector(Resources(rule_base, cache))

        def bare() -> torch.Tensor:
            return torch.from_numpy(Inference(diagram, np.arange(len(names)), log_odds.numpy()).most_probable())

        sides: dict[str, Callable[[], Any]] = {
            "ours": lambda: [bare() for _ in range(_REPEATS)],
            "rc2": lambda: [rc2_optimum(RC2, clauses, row) for row in log_odds.tolist()],
            "stratified": lambda: [rc2_optimum(RC2Stratified, clauses, row) for row in log_odds.tolist()],
            "whole": lambda: list(corrector(beliefs)),
            "arrays": lambda: corrector(table),
        }
        optimum = (torch.tensor(sides["rc2"]()) * log_odds).sum(1)
        corrected = [[belief.answer for belief in sides[name]()] for name in ("whole", "arrays")]
        for answers in (bare(), *torch.tensor(corrected).view(-1, *p.shape)):
            torch.testing.assert_close((answers * log_odds).sum(1), optimum, atol=1e-3, rtol=0)
        seconds = race(sides, rounds)
    seconds["ours"] = [each / _REPEATS for each in seconds["ours"]]
    baseline = min(seconds["rc2"], seconds["stratified"], key=median)
    return {
        "ratio": ratio(baseline, seconds["ours"]),
        "ratio_with_posteriors_and_reasons": ratio(baseline, seconds["whole"]),
        "ratio_with_those_as_arrays": ratio(baseline, seconds["arrays"]),
        "seconds": median(seconds["ours"]),
        "baseline_seconds": median(baseline),
        "compile_seconds": compile_seconds,
        "log_model_count": diagram.log_shares[diagram.root].item() + len(names) * math.log(2),
    }
