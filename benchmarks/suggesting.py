"""The `suggest` command against `predict` on the same texts, and again once its rows have labels."""

from pathlib import Path

import pandas as pd

from benchmarks.common import Result
from benchmarks.setfit_speed import TEXTS, desk_with

_CHOSEN = 80


def measure(data: Path, rounds: int, count: int = TEXTS) -> Result:
    """Each figure is a multiple of `predict`'s time, so lower is better. One round, since each takes minutes."""
    with desk_with(data, count) as desk:
        command = ["suggest", "many.csv", "--run", desk.run, "--count", _CHOSEN, "--out", "chosen.csv"]
        predicting, first = desk.predict("many.csv", "auto"), desk.seconds(*command)
        items, chosen = (pd.read_csv(desk.folder / name, index_col="id") for name in ("many.csv", "chosen.csv"))
        assert len(chosen) == _CHOSEN
        items.assign(labels=chosen.suggested).to_csv(desk.folder / "many.csv")
        second = desk.seconds(*command)
    return {"first_round": first / predicting, "second_round": second / predicting, "predict_seconds": predicting}
