"""`correct` on a million candidate pairs under `one_to_one`, against reading with pyarrow and solving with SciPy."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

RECORDS, CANDIDATES = 200_000, 5
_RULES = 'predicates: {match: "{x} is the same as {y}."}\nrules: ["one_to_one(match)"]\n'


def measure(data: Path, rounds: int) -> dict:
    import pandas as pd

    from benchmarks.whole_commands import command, processor_seconds

    random = np.random.default_rng(0)
    left = np.repeat(np.arange(RECORDS), CANDIDATES)
    is_true = np.arange(len(left)) % CANDIDATES == 0
    right = np.where(is_true, left, random.integers(RECORDS, size=len(left)))
    p = np.where(is_true, random.beta(5, 2, len(left)), random.beta(2, 3, len(left))).clip(0.001, 0.999).round(3)
    pairs = pd.DataFrame({"subject": [f"L{n}" for n in left], "object": [f"R{n}" for n in right], "match": p})
    with tempfile.TemporaryDirectory() as folder:
        table, rules, out = (Path(folder, name) for name in ("pairs.csv", "rules.yaml", "out.csv"))
        pairs.drop_duplicates(["subject", "object"]).to_csv(table, index=False)
        rules.write_text(_RULES)
        ours = partial(command, "correct", "--rules", rules, "--beliefs", table, "--out", out)
        theirs = partial(subprocess.run, [sys.executable, "-m", __name__, table, Path(folder, "best")], check=True)
        seconds = [float(median(processor_seconds(each) for _ in range(rounds))) for each in (ours, theirs)]
        chosen = pd.read_csv(out, usecols=["subject", "object", "p", "answer"]).query("answer")
        assert chosen.subject.is_unique and chosen.object.is_unique
        np.testing.assert_allclose(
            np.log(chosen.p / (1 - chosen.p)).sum(), float(Path(folder, "best").read_text()), rtol=1e-9
        )
    return {"seconds": seconds[0], "baseline_seconds": seconds[1], "times_the_baseline": seconds[0] / seconds[1]}


def _best_total(path: str) -> float:
    from pyarrow import csv
    from scipy.sparse import coo_array, eye_array, hstack
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    table = csv.read_csv(path).combine_chunks()
    left, right = (np.from_dlpack(table[key].chunk(0).dictionary_encode().indices) for key in ("subject", "object"))
    p = np.from_dlpack(table["match"].chunk(0)).astype(float)
    kept = p > 0.5
    gains = coo_array((np.log(p / (1 - p))[kept] + 1, (left[kept], right[kept])))
    matrix = hstack([gains, eye_array(gains.shape[0])], format="csr")
    return float((matrix[min_weight_full_bipartite_matching(matrix, maximize=True)] - 1).sum())


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(str(_best_total(sys.argv[1])))
