"""What the export of a run on questions or on problems is checked on. Such a run has no belief table."""

import random
from typing import Any

from loco_ray.config.model import ModelConfig
from loco_ray.io.files import read_json
from loco_ray.io.tables import read_rows
from loco_ray.model.adapters import HEAD, ScorerSpec, read_note
from loco_ray.model.askings import Asking
from loco_ray.model.engines import ClassifierEngine
from loco_ray.records import LABELS
from loco_ray.runs.runfolder import RunFolder
from loco_ray.runs.tuned import tuned_spec
from loco_ray.scorers.claims import claim_texts

_CHECKED_PROBLEMS = 32


class Examination:
    """A sample of what the run evaluated, to be put to its tuned weights and to their merged copy."""

    def __init__(self, folder: RunFolder) -> None:
        weights, model = folder.weights(), ModelConfig(**folder.settings()["model"])
        self.classifies = bool(weights and (weights / HEAD).exists())
        self.askings: list[Asking] = []
        self.texts: list[str] = []
        if weights and self.classifies:
            is_whole = (weights / "config.json").exists()
            whole = model.model_copy(update={"name": str(weights), "revision": None})
            prompt = read_note(weights).prompt
            assert prompt
            self.spec = ScorerSpec(whole, None, prompt) if is_whole else ScorerSpec(model, weights, prompt)
        else:
            self.spec = tuned_spec(folder.path)
        if folder.askings.exists():
            self.askings = list(map(Asking.from_json, read_json(folder.askings)))
        else:
            rows = [row for _, row in read_rows(folder.predictions("tuned"))]
            for row in random.Random(0).sample(rows, min(len(rows), _CHECKED_PROBLEMS)):
                self.texts += claim_texts(Asking(row["question"], row["premises"], LABELS), self.classifies)

    def answers(self, spec: ScorerSpec, dtype: str) -> list[Any]:
        """For each thing that is asked, the probability of each answer."""
        from loco_ray.model.merging import Examinee, Probe

        if self.classifies:
            engine = ClassifierEngine(spec.in_dtype(dtype))
            return engine.compute(engine.encode(self.texts))
        model = Examinee(spec, {}, dtype)
        if self.askings:
            return model.choices(self.askings)
        return [[p, 1 - p] for p in model.probabilities([Probe("", "", "", text) for text in self.texts])]
