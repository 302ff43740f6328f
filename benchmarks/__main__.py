"""`python -m benchmarks [NAME ...] [--json]`. Each checks that both sides give the same numbers, then times them."""

import argparse
import json
import os
import sys
from functools import partial
from pathlib import Path
from pkgutil import resolve_name

from benchmarks.common import machine
from benchmarks.release import ALSO_IN_THE_RELEASE, beside_the_release

BENCHMARKS = {
    "large_tables": "large_tables:measure",  # First, while this process is small.
    "table_formats": "table_formats:measure",
    "scoring": "scoring:measure",
    "scoring_vs_lm_eval": "harness:measure",
    "fewer_bits": "fewer_bits:measure",
    "super_epoch": "training:measure_super",
    "f_imp_epoch": "training:measure_f_imp",
    "trunk": "trunk:measure",
    "predicting": "predicting:measure",
    "predicting_vs_setfit": "setfit_speed:measure",
    "ten_texts": "setfit_speed:measure_ten_texts",
    "suggesting": "suggesting:measure",
    "top_down": "top_down:measure",
    "circuits": "circuits:measure",
    "exact": "exact:measure",
    "taxonomy": "taxonomy:measure",
    "relations": "relations:measure",
    "assignment": "assignment:measure",
    "matching": "matching:measure",
    "serving": "serving:measure",
    "through_serve": "through_serve:measure",
    "short_job": "demo_job:measure_short_job",
    "busy_job": "demo_job:measure_busy_job",
    "text_job": "demo_job:measure_text_job",
    "demo": "demo_job:measure_demo",
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)} (default: all)")
    parser.add_argument(
        "--data", type=Path, help="the folder that holds beliefbank/ (default: data, or ../shared/data)"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--release", action="store_true", help="give times and memory as shares of the last release's")
    options = parser.parse_args()
    offered = ALSO_IN_THE_RELEASE if options.release else BENCHMARKS
    if unknown := set(options.names) - set(offered):
        parser.error(f"no such benchmark: {', '.join(unknown)}. Choose from {', '.join(offered)}.")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    folders = [options.data] if options.data else [Path("data"), Path("../shared/data")]
    if not (data := next((folder for folder in folders if (folder / "beliefbank").is_dir()), None)):
        parser.error(f"BeliefBank is not in {folders[0] / 'beliefbank'}. `loco-ray fetch beliefbank` gets it.")
    os.environ["RAY_ADDRESS"] = "local"  # A benchmark's load stays on this machine.
    results = {}
    with os.fdopen(os.dup(1), "w") as out:
        os.dup2(2, 1)  # Whatever the libraries and their child processes print stays out of the results.
        for name in options.names or offered:
            own = f"benchmarks.{BENCHMARKS[name]}"
            measure = partial(beside_the_release, name) if options.release else resolve_name(own)
            results[name] = result = measure(data, options.rounds)
            result["machine"] = machine()
            lines = (f"  {key}: {round(v, 4) if isinstance(v, float) else v}" for key, v in result.items())
            print(name, *lines, sep="\n", file=sys.stderr if options.json else out, flush=True)
        if options.json:
            print(json.dumps(results, indent=2), file=out)


main()
