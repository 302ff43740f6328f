"""Times `loco-ray predict` on Ray for a table and for one ten times as long, and samples the memory of each.

    python -m benchmarks.predict_scale [--items 100000]

The model is tiny and random, so that all that is around it shows.
"""

import argparse
import json
import random
import tempfile
from pathlib import Path

from benchmarks.footprint import run_command
from loco_ray.io.tables import write_rows

ROOT = Path(__file__).parents[1]
RULES = ROOT / "loco_ray" / "demo" / "texts" / "rules.yaml"
MODEL = ROOT / "tests" / "released" / "v1" / "model"
_WORDS = ["bird", "tree", "water", "green", "long", "roots", "summer", "penguin", "oak", "leaves"]


def write_items(path: Path, count: int) -> None:
    rng = random.Random(0)
    rows = ({"id": number, "text": " ".join(rng.choices(_WORDS, k=4))} for number in range(count))
    write_rows(path, ["id", "text"], rows)


def tune_tiny_head(folder: Path) -> None:
    import loco_ray

    loco_ray.tune(
        rules=RULES,
        items=RULES.with_name("items.csv"),
        model={"name": MODEL, "readout": "head"},
        train={"max_steps": 1},
        output_dir=folder,
        tracking={"uri": f"sqlite:///{folder}.db"},
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--items", type=int, default=100_000)
    smaller = parser.parse_args().items
    runs = {}
    with tempfile.TemporaryDirectory() as scratch:
        run, items, out = (Path(scratch, name) for name in ("run", "items.csv", "out.csv"))
        tune_tiny_head(run)
        for name, count in (("small", smaller), ("large", 10 * smaller)):
            write_items(items, count)
            footprint = run_command(["predict", str(items), "--run", str(run), "--out", str(out), "--ray"])
            with out.open("rb") as lines:
                runs[name] = {"items": sum(1 for _ in lines) - 1, **footprint}
    ratios = {key: round(runs["large"][key] / value, 2) for key, value in runs["small"].items()}
    print(json.dumps({**runs, "ratios": ratios}, indent=2))


if __name__ == "__main__":
    main()
