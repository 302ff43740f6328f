"""Opens the model that answers questions, and checks the export of a run on questions or problems."""

import random
from typing import Any

from loco_ray.config.model import ModelConfig
from loco_ray.errors import InputError
from loco_ray.io.files import read_json
from loco_ray.io.storage import Location, location
from loco_ray.io.tables import read_rows
from loco_ray.model.adapters import HEAD, NOTE, ScorerSpec, read_note, spec_for
from loco_ray.model.askings import Asking
from loco_ray.model.engines import ClassifierEngine, ModelPool
from loco_ray.records import LABELS
from loco_ray.runs.runfolder import RunFolder
from loco_ray.runs.tuned import pinned, tuned_spec
from loco_ray.scorers.claims import Claims, has_classifier
from loco_ray.scorers.questions import Asker

_CHECKED_PROBLEMS = 32


def answers_questions(path: Location) -> bool:
    """Whether it is a run on questions or problems with no rule base, or the export of one."""
    folder = RunFolder(path)
    if folder.job_file.exists():
        data = folder.settings().get("data")
        return not data or bool(data.get("questions"))
    return (path / NOTE).exists() and bool(read_json(path / NOTE).get("questions"))


def answering_spec(name: str) -> ScorerSpec:
    """The model that a name, a model's folder, a run or an export stands for, if it can answer questions."""
    path = location(name)
    if spec := _classifier_spec(path):  # As a head, it takes no system prompt and scores no statement.
        return spec._replace(model=spec.model.model_copy(update={"readout": "head"}))
    spec = tuned_spec(path) if RunFolder(path).job_file.exists() else pinned(spec_for(name, None, None))
    if spec.model.readout != "ask":
        raise InputError(f"{name} is no language model and was not tuned on problems, so it cannot answer questions.")
    return spec


def asker_for(spec: ScorerSpec, model: ModelPool) -> Asker:
    """An asker that puts problems to the model as its job did, if it was tuned on any."""
    return Asker(model, claims=Claims(has_classifier(spec)) if knows_problems(spec) else None)


def knows_problems(spec: ScorerSpec) -> bool:
    """Whether the weights come from a job with problems. A run's settings say so, and an export's note."""
    weights = spec.adapter or location(spec.model.name)
    if not (weights / NOTE).exists():
        return False
    run = RunFolder(weights.parent)
    record = run.settings() if run.job_file.exists() and run.weights() == weights else read_json(weights / NOTE)
    return has_classifier(spec) or bool(record.get("problems"))


def _classifier_spec(path: Location) -> ScorerSpec | None:
    """For a run or a folder of weights that holds the CCT paper's head. None for anything else."""
    folder = RunFolder(path)
    settings = folder.settings() if folder.job_file.exists() else None
    chosen = settings and settings["evaluation"]["adapter"]
    weights = (location(chosen) if chosen else folder.weights() if settings else None) or path
    if not ((weights / HEAD).exists() and (prompt := read_note(weights).prompt)):
        return None
    model, weights = ModelConfig(**settings["model"] if settings else {}), weights.absolute()
    if (weights / "config.json").exists():
        return ScorerSpec(model.model_copy(update={"name": str(weights), "revision": None}), None, prompt)
    return ScorerSpec(model, weights, prompt) if settings else None


class Examination:
    """A sample of what the run evaluated, to be put to its tuned weights and to their merged copy."""

    def __init__(self, folder: RunFolder) -> None:
        self.spec = _classifier_spec(folder.path) or tuned_spec(folder.path)
        self.classifies = has_classifier(self.spec)
        self.askings: list[Asking] = []
        self.texts: list[str] = []
        if folder.askings.exists():
            self.askings = list(map(Asking.from_json, read_json(folder.askings)))
        else:
            rows = [row for _, row in read_rows(folder.predictions("tuned"))]
            for row in random.Random(0).sample(rows, min(len(rows), _CHECKED_PROBLEMS)):
                self.texts += Claims(self.classifies).texts(Asking(row["question"], row["premises"], LABELS))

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
