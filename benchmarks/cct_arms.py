"""Compares training arms on one config of problems: a line of JSON for each arm and seed.

    python -m benchmarks.cct_arms CONFIG [key=value ...] --arms vanilla augmented cct --seeds 0 1 2

Each is the job that `loco-ray run` does, on the local backend, which saves starting Ray for every one.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from loco_ray.config.loading import load_config
from loco_ray.runs.launch import run_job
from loco_ray.runs.local import LocalBackend


def run_arm(path: Path, overrides: list[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        config = load_config(path, [*overrides, f"output_dir={folder}", "evaluation.base=false"])
        results = run_job(config, "run", LocalBackend())
    return {"training_seconds": round(results["seconds"]["train"]), **results["stages"]["tuned"]}


def weights_of(arm: str) -> dict[str, float]:
    parts = (part.partition("=") for part in arm.split(","))
    return {name: float(weight or 1) for name, _, weight in parts}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("config", type=Path)
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument(
        "--arms",
        nargs="+",
        default=["vanilla", "augmented", "cct"],
        help="objectives and weights, as in vanilla,agree=2",
    )
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    options = parser.parse_args()
    for seed in options.seeds:
        for arm in options.arms:
            results = run_arm(
                options.config, [*options.overrides, f"objectives={json.dumps(weights_of(arm))}", f"seed={seed}"]
            )
            print(json.dumps({"arm": arm, "seed": seed, **results}), flush=True)


if __name__ == "__main__":
    main()
