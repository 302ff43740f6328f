"""Compares training arms on one config of problems: a line of JSON for each arm and seed.

    python -m benchmarks.cct_arms CONFIG [key=value ...] --arms vanilla augmented cct --seeds 0 1 2

Each is the job that `loco-ray run` does, in this process, which saves starting Ray for every one.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from loco_ray.config.loading import load_config
from loco_ray.english.symmetry import Rewrite, SymmetryEngine
from loco_ray.logic.cache import CircuitCache
from loco_ray.model.engines import Engine
from loco_ray.model.loading import default_device
from loco_ray.packs.shards import write_packs
from loco_ray.pipeline.job import plan_job
from loco_ray.pipeline.problem_track import ProblemStages
from loco_ray.training.setup import build_trainer


@cache
def _rewritten(sentences: tuple[str, ...], converses: tuple[tuple[str, str], ...]) -> dict[str, list[Rewrite]]:
    return dict(zip(sentences, SymmetryEngine(converses=dict(converses)).rewrite(sentences), strict=True))


class InProcess(ProblemStages):
    def _ask(self, build: Callable[[], Engine], texts: list[str], stage: str) -> list[Any]:
        engine = build()
        return engine.compute(engine.encode(texts))

    def _rewrite(self, sentences: list[str]) -> dict[str, list[Rewrite]]:
        return _rewritten(tuple(sentences), tuple(self._config.symmetry.converses.items()))


def run_arm(path: Path, overrides: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        job = plan_job(load_config(path, [*overrides, f"output_dir={folder}"]), "run")
        assert job.problems and job.config.problems, "the config has no problems"
        stages = InProcess(job, job.problems, job.config.problems, ["train", job.config.evaluation.split])
        packs = Path(folder, "train.parquet")
        circuits = CircuitCache(job.config.cache_dir).fetch(write_packs(list(stages.packs("train")), packs).shapes)
        trainer, save = build_trainer(
            job.config, {"train": [packs], "validation": []}, circuits.circuits, default_device()
        )
        start = time.monotonic()
        list(trainer.steps())
        seconds = round(time.monotonic() - start)
        save(Path(folder, job.tuned_weights.name))
        return {"training_seconds": seconds, **stages.evaluate("tuned")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument(
        "--arms", nargs="+", default=["vanilla", "augmented", "cct"], help="objectives, as in answers,equiv"
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    options = parser.parse_args()
    for seed in options.seeds:
        for arm in options.arms:
            results = run_arm(options.config, [*options.overrides, f"objectives=[{arm}]", f"seed={seed}"])
            print(json.dumps({"arm": arm, "seed": seed, **results}), flush=True)


if __name__ == "__main__":
    main()
