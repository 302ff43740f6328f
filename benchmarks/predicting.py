"""`predict` from file to file, with correction, as a share of the rate of the bare encoder on the same texts."""

import tempfile
from pathlib import Path
from statistics import median

import pandas as pd
import torch
from transformers import AutoModel, AutoTokenizer

from benchmarks.common import Result, race, ratio
from benchmarks.hwu64 import ENCODER
from loco_ray.api.models import model_for
from loco_ray.io.conversions import convert
from loco_ray.model.devices import default_device
from loco_ray.model.hub import model_source
from loco_ray.runs.labelling import Labelling
from loco_ray.runs.local import LocalBackend

_TEXTS = 4096
_BATCH = 128


def measure(data: Path, rounds: int) -> Result:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        convert("hwu64", data / "hwu64", folder)
        items = pd.read_csv(folder / "train.csv").sample(_TEXTS, random_state=0)
        items.to_csv(folder / "items.csv", index=False)
        predictor = model_for(None, ENCODER, folder / "rules.yaml")
        source = model_source(predictor.spec.model)
        model, tokenizer = AutoModel.from_pretrained(source).to(default_device()), AutoTokenizer.from_pretrained(source)

        @torch.inference_mode()
        def bare() -> torch.Tensor:
            """Plain transformers at its best: texts in order of their tokens, so that little is padding."""
            rows = sorted(tokenizer(items.text.tolist())["input_ids"], key=len)
            states = []
            for start in range(0, len(rows), _BATCH):
                inputs = tokenizer.pad({"input_ids": rows[start : start + _BATCH]}, return_tensors="pt").to(
                    model.device
                )
                real = inputs["attention_mask"][..., None]
                states.append((model(**inputs).last_hidden_state * real).sum(1) / real.sum(1))
            return torch.cat(states)

        def ours() -> None:
            Labelling(predictor, folder / "items.csv", folder / "out.csv").run(lambda _: LocalBackend())

        ours()
        assert pd.read_csv(folder / "out.csv").labels.str.count(";").eq(1).all(), "an intent and its scenario"
        seconds = race({"ours": ours, "bare": bare}, rounds)
    return {
        "ratio": ratio(seconds["bare"], seconds["ours"]),
        "items_per_second": _TEXTS / median(seconds["ours"]),
        "baseline_per_second": _TEXTS / median(seconds["bare"]),
    }
