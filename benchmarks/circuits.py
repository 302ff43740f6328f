"""BeliefBank's whole circuit with every marginal, for 85 subjects, against PySDD's own weighted model counter."""

import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import torch
from torch import Tensor

from benchmarks.common import Result, beliefbank_rules, race, ratio
from loco_ray.logic.cache import CircuitCache
from loco_ray.logic.formula import conjoin, shape_of
from loco_ray.logic.inference import Diagram, Inference
from loco_ray.logic.sdd import build_sdd

_SUBJECTS = 85
_CALLS_PER_ROUND = 5


def pysdd_marginals(counter: Any, log_odds: Tensor, log_mode: bool) -> Tensor:
    """One counter, reused for every subject, with each subject's weights set in one call."""
    # Its order of literals is -n ... -1, 1 ... n.
    literals = torch.cat([-log_odds.flip(1), log_odds], 1)
    weights = (torch.nn.functional.logsigmoid(literals) if log_mode else literals.sigmoid()).numpy()
    variables, rows = range(1, log_odds.shape[1] + 1), []
    for row in weights:
        counter.set_literal_weights_from_array(row)
        counter.propagate()
        rows.append(list(map(counter.literal_pr, variables)))
    return torch.from_numpy(np.exp(rows) if log_mode else np.array(rows))


def measure(data: Path, rounds: int) -> Result:
    shape, names = shape_of(conjoin(rule.formula for rule in beliefbank_rules(data).rules))
    with tempfile.TemporaryDirectory() as folder:
        diagram = Diagram(CircuitCache(Path(folder)).fetch([shape]).circuits[shape])
    _manager, root = build_sdd(shape)  # The same diagram. It lives only as long as its manager.
    in_logs, linear = root.wmc(log_mode=True), root.wmc(log_mode=False)
    log_odds = torch.rand(
        _SUBJECTS, len(names), dtype=torch.float64, generator=torch.Generator().manual_seed(0)
    ).logit()
    sides = {
        "ours": lambda: torch.from_numpy(Inference(diagram, np.arange(len(names)), log_odds.numpy()).marginals()),
        "pysdd": lambda: pysdd_marginals(in_logs, log_odds, True),
        # Quicker, and right on this input, but it underflows where many confident beliefs break the rules.
        "linear": lambda: pysdd_marginals(linear, log_odds, False),
    }
    for name in ("pysdd", "linear"):
        torch.testing.assert_close(sides["ours"](), sides[name](), atol=1e-9, rtol=0)
    seconds = race(sides, rounds * _CALLS_PER_ROUND)
    return {
        "ratio": ratio(seconds["pysdd"], seconds["ours"]),
        "ratio_without_log_space": ratio(seconds["linear"], seconds["ours"]),
        "seconds": median(seconds["ours"]),
        "baseline_seconds": median(seconds["pysdd"]),
    }
