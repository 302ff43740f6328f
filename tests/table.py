"""Models that answer from a table, so that a job's figures can be worked out by hand.

They know the subjects of `write_project`'s job, and give 0.9 to what is true and 0.1 to what is false, but for
their mistakes. Of the 12 test facts, 5 are true.
"""

import math
import shutil
from contextlib import nullcontext

import numpy as np

from loco_ray.model.engines import NliEngine, Passage
from loco_ray.model.local_pool import LocalPool
from loco_ray.runs.local import LocalBackend
from loco_ray.runs.runfolder import RunFolder
from loco_ray.scorers.scored import Scored
from tests.released.conftest import V1

TINY_MODEL = V1 / "model"

_KINDS = {"A gentoo": "penguin bird", "An owl": "bird flies", "A cod": "fish", "A robin": "bird flies"}
_PHRASES = {name: (f"is a {name}", f"is not a {name}") for name in ("penguin", "bird", "fish")}
_PHRASES["flies"] = ("can fly", "cannot fly")


def _truth():
    table = {}
    for subject, kinds in _KINDS.items():
        for name, (affirmed, negated) in _PHRASES.items():
            table[f"{subject} {affirmed}."] = 0.9 if name in kinds else 0.1
            table[f"{subject} {negated}."] = 0.1 if name in kinds else 0.9
    return table


TUNED = _truth() | {
    "A gentoo can fly.": 0.6,
    "A gentoo cannot fly.": 0.4,
    "A robin is a fish.": 0.6,
    "A robin is not a fish.": 0.4,
}
BASE = TUNED | {"A cod is a bird.": 0.7, "A cod is not a bird.": 0.3, "An owl is not a bird.": 0.6}
PERPLEXITY = {"base": 20, "tuned": 23}
LABEL_MASS = 0.75
UNWRITABLE = "An owl can fly."
"""Asked to write its answer to this, a model writes neither label."""
CLASHES = [{"A gentoo is a penguin.", "A gentoo can fly."}, {"A robin is a bird.", "A robin is a fish."}]
"""All that the NLI model finds."""


class _Engine:
    def __init__(self, answer):
        self._answer = answer

    def encode(self, items):
        return list(items)

    def compute(self, encoded):
        return [self._answer(item) for item in encoded]


class TableBackend(LocalBackend):
    """Its training leaves a ready adapter. `work` lists what it was made to do: base, train, tuned or nli."""

    def __init__(self):
        super().__init__()
        self.work, self.asked = [], []

    def train(self, assignment, report):
        self.work.append("train")
        folder = RunFolder(assignment.config.output_dir)
        shutil.copy(V1 / "finished" / "history.json", folder.history)
        shutil.copytree(V1 / "finished" / "adapter", folder.tuned("lora"))

    def serve(self, build):
        def load():
            if build.func is NliEngine:
                self.work.append("nli")
                return _Engine(lambda pair: [0.0, 0.99 if set(pair) in CLASHES else 0.0])
            stage = "tuned" if build.args[-1].adapter else "base"
            self.work.append(stage)
            return _Engine(lambda item: self._reply(stage, item))

        return nullcontext(LocalPool(load))

    def _reply(self, stage, item):
        self.asked.append(item)
        if isinstance(item, Passage):
            return 10 * math.log(PERPLEXITY[stage]), 10
        if item.prompt.positive == " yes":  # In this format it agrees with everything.
            return 0.8, LABEL_MASS
        p = (TUNED if stage == "tuned" else BASE)[item.statement]
        if not item.new_tokens:
            return p, LABEL_MASS
        return (0.5, 0.0) if item.statement == UNWRITABLE else (float(p > 0.5), 1.0)


class TableScorer:
    """A `Scorer` over log-odds by subject and predicate. It knows no negated sentences."""

    def __init__(self, log_odds):
        self._log_odds = log_odds

    def score(self, requests):
        return [
            Scored(case, names, np.array([self._log_odds[case.id][name] for name in names], float))
            for case, names in requests
        ]
