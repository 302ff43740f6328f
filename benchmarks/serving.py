"""The HTTP service with 32 clients, whose statements are batched, against one client sending one at a time."""

import random
import tempfile
from pathlib import Path
from statistics import median

import torch

from benchmarks.common import Result, ratio, silver_statements
from benchmarks.load import free_port, run_load
from loco_ray.config.model import ModelConfig
from loco_ray.config.sections import ServeConfig
from loco_ray.model.loading import load_scorer
from loco_ray.model.prompts import BUILT_IN
from loco_ray.runtime.hosting import hosted

_ALONE, _TOGETHER = 64, 384


def measure(data: Path, rounds: int) -> Result:
    # Drawn from all subjects: separate clients do not share as long a prefix as one subject's statements do.
    statements, model = random.Random(0).sample(silver_statements(data, 30_000), _TOGETHER), ModelConfig()
    expected = load_scorer(model).score(statements, BUILT_IN["true-false"]).p
    alone, together = [], []
    with (
        tempfile.TemporaryDirectory() as folder,
        hosted(ServeConfig(model=model.name), "127.0.0.1", free_port(), Path(folder, "ray.log")) as url,
    ):
        run_load(url, statements[:_ALONE], clients=8)
        for _ in range(rounds):
            alone.append(run_load(url, statements[:_ALONE], clients=1).seconds / _ALONE)
            outcome = run_load(url, statements, clients=32, malformed_every=10)
            torch.testing.assert_close(outcome.p, expected, atol=1e-4, rtol=0)
            assert all(400 <= status < 500 for status in outcome.refusals)
            together.append(outcome.seconds / _TOGETHER)
    return {
        "ratio": ratio(alone, together),
        "statements_per_second": 1 / median(together),
        "baseline_per_second": 1 / median(alone),
    }
