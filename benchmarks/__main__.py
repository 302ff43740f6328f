"""`python -m benchmarks [NAME ...] [--json]`. Each checks that both sides give the same numbers, then times them."""

import argparse
import json
import os
from importlib import import_module
from pathlib import Path

NAMES = ("scoring", "exact", "serving")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)} (default: all)")
    parser.add_argument(
        "--data", type=Path, help="the folder that holds beliefbank/ (default: data, or ../shared/data)"
    )
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    folders = [options.data] if options.data else [Path("data"), Path("../shared/data")]
    if not (data := next((folder for folder in folders if (folder / "beliefbank").is_dir()), None)):
        parser.error(f"BeliefBank is not in {folders[0] / 'beliefbank'}. docs/results.md says where to get it.")
    os.environ["RAY_ADDRESS"] = "local"  # A benchmark's load stays on this machine.
    results = {}
    for name in options.names or NAMES:
        results[name] = import_module(f"benchmarks.{name}").measure(data, options.rounds)
        if not options.json:
            print(name, *(f"  {key}: {round(value, 4)}" for key, value in results[name].items()), sep="\n", flush=True)
    if options.json:
        print(json.dumps(results, indent=2))


main()
