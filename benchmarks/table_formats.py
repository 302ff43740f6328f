"""`metrics` and `correct` on a million beliefs from each kind of table, against a long CSV file, in processor seconds.

`ratio` is that of the slowest kind. `shared_ratio` is that of the same rows under a rule that shares a proposition.
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import loco_ray
from benchmarks.common import Result

_SUBJECTS, _PREDICATES = 100_000, 10


def measure(data: Path, rounds: int) -> Result:
    names = [f"c{number}" for number in range(_PREDICATES)]
    rules: dict[str, Any] = {
        "predicates": {name: f"{{x}} is a {name}." for name in names},
        "rules": [f"{names[child]} -> {names[(child - 1) // 3]}" for child in range(1, _PREDICATES)],
    }
    with_shared = {
        "predicates": rules["predicates"] | {"open": "It is open."},
        "rules": [*rules["rules"], "c9 -> open"],
    }
    wide = pd.DataFrame(np.random.default_rng(0).random((_SUBJECTS, _PREDICATES)).round(6), columns=names)
    wide.insert(0, "subject", [f"s{number}" for number in range(_SUBJECTS)])
    long = wide.set_index("subject").rename_axis(columns="predicate").stack().reset_index(name="p")
    result: Result = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        long.to_csv(folder / "long.csv", index=False)
        long.to_parquet(folder / "long.parquet")
        wide.to_csv(folder / "wide.csv", index=False)
        (folder / "shared.csv").write_text((folder / "long.csv").read_text() + ",open,0.4\n")
        tables = {
            "csv": folder / "long.csv",
            "frame": long,
            "parquet": folder / "long.parquet",
            "wide": folder / "wide.csv",
        }
        kinds = {kind: (table, rules) for kind, table in tables.items()} | {
            "shared": (folder / "shared.csv", with_shared)
        }
        for step in (loco_ray.metrics, loco_ray.correct):
            step(wide.head(), rules)  # Imports and compiling are not timed.
            seconds = {kind: min(_seconds(partial(step, *each)) for _ in range(rounds)) for kind, each in kinds.items()}
            result[f"{step.__name__}_csv_seconds"] = base = seconds.pop("csv")
            result |= {f"{step.__name__}_{kind}_ratio": own / base for kind, own in seconds.items()}
    ratios = {key: float(value or 0) for key, value in result.items() if key.endswith("ratio")}
    shared = [ratios.pop(key) for key in list(ratios) if "shared" in key]
    return {"ratio": max(ratios.values()), "shared_ratio": max(shared), **result}


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start
