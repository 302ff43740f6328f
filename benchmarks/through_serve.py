"""An evaluation's scoring through Ray Serve, as a share of the rate of the same scorer in this process."""

import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import torch

from benchmarks.common import Result, race, ratio, silver_statements
from benchmarks.padded import MODEL, PROMPT
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.engines import StatementEngine
from loco_ray.model.loading import load_scorer
from loco_ray.runtime.backend import RayBackend

_STATEMENTS = {"cpu": 640, "cuda": 16384}


def measure(data: Path, rounds: int) -> Result:
    scorer = load_scorer(MODEL)
    statements = sorted(silver_statements(data, _STATEMENTS[scorer.device.type]))  # As an evaluation sends them.
    backend = RayBackend()
    with (
        tempfile.TemporaryDirectory() as folder,
        backend.session(Path(folder, "ray.log")),
        backend.serve(partial(StatementEngine, ScorerSpec(MODEL, None, PROMPT))) as model,
    ):
        sides = {
            "served": lambda: [p for p, _ in model.map(statements)],
            "in_process": lambda: scorer.score(statements, PROMPT).p,
        }
        torch.testing.assert_close(sides["served"](), sides["in_process"](), atol=1e-4, rtol=0)
        seconds = race(sides, rounds)
    return {
        "ratio": ratio(seconds["in_process"], seconds["served"]),
        "statements_per_second": len(statements) / median(seconds["served"]),
        "baseline_per_second": len(statements) / median(seconds["in_process"]),
    }
