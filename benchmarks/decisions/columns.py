"""CPU seconds to decide a table of columns alone, beside those that pandas takes to read and write it."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from loco_ray.cli import main

POLICY = """\
fields: {delivered: date, asked: date, price: number, channel: [web, shop, phone], gift_card: boolean, damaged: boolean}
decisions:
  refund: "~gift_card & (damaged | asked - delivered <= 14 | (asked - delivered <= 30 & channel in [web, phone]))"
  manager: "refund & price > 500"
"""


def table(rows: int) -> pd.DataFrame:
    """One cell in twenty is empty."""
    rng = np.random.default_rng(0)
    delivered = np.datetime64("2025-01-01") + rng.integers(365, size=rows)
    columns = {"delivered": delivered.astype(str), "asked": (delivered + rng.integers(60, size=rows)).astype(str)}
    columns |= {"price": rng.integers(100_000, size=rows) / 100, "channel": rng.choice(["web", "shop", "phone"], rows)}
    columns |= {name: rng.choice(["true", "false"], rows, p=[0.2, 0.8]) for name in ("gift_card", "damaged")}
    return pd.DataFrame(columns).mask(rng.random((rows, len(columns))) < 0.05).rename_axis("id")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        given, policy, out = (str(Path(scratch, name)) for name in ("in.csv", "policy.yaml", "out.csv"))
        table(int(sys.argv[1]) if sys.argv[1:] else 1_000_000).to_csv(given)
        Path(policy).write_text(POLICY)
        start = time.process_time()
        pd.read_csv(given).to_csv(out, index=False)
        middle = time.process_time()
        main(["predict", given, "--rules", policy, "--out", out])
        ours, theirs = time.process_time() - middle, middle - start
        print(f"predict {ours:.1f} s, pandas {theirs:.1f} s: {ours / theirs:.1f} times")
