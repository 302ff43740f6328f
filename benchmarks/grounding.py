"""Times `loco-ray prepare` on 100 and on 1,000 subjects against BeliefBank's rules, and samples the driver's memory.

    python -m benchmarks.grounding DATA_DIR

Each subject has a name of its own and the facts of one of silver's 85. The objective is `super`, which grounds every
rule that mentions a known fact.
"""

import argparse
import json
import tempfile
from itertools import cycle
from pathlib import Path
from typing import Any

from benchmarks.footprint import run_command
from loco_ray.io.files import read_json, write_json


def measure(data: Path, subjects: int, scratch: Path) -> dict[str, Any]:
    silver = read_json(data / "beliefbank" / "silver_facts.json")
    facts = {f"{name} {number}": silver[name] for number, name in zip(range(subjects), cycle(silver))}
    write_json(scratch / "facts.json", facts)
    files = {"rules": str(data.absolute() / "beliefbank" / "constraints_v2.json"), "facts": "facts.json"}
    write_json(scratch / "job.yaml", {"data": files | {"test_subjects": 0, "train_on": "t1"}, "objectives": "super"})
    output = scratch / f"run-{subjects}"
    settings = [f"output_dir={output}", f"tracking.uri=sqlite:///{output}.db"]
    footprint = run_command(["prepare", str(scratch / "job.yaml"), *settings])
    totals = read_json(output / "packs" / "manifest.json")["totals"]["train"]
    return {"subjects": subjects, "ground_rules": totals["constraints"], **footprint}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data_dir", type=Path)
    data = parser.parse_args().data_dir
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (measure(data, subjects, Path(scratch)) for subjects in (100, 1000))
    ratios = {key: round(large[key] / value, 2) for key, value in small.items()}
    print(json.dumps({"small": small, "large": large, "ratios": ratios}, indent=2))


if __name__ == "__main__":
    main()
