"""`Track`: one kind of data's way through a job. `Results`: what the tracks have found so far."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from loco_ray.config.model import HostedConfig
from loco_ray.evaluation.metrics import Metrics
from loco_ray.io.storage import Location
from loco_ray.model.engines import ModelPool
from loco_ray.records import RUN_FORMAT
from loco_ray.reporting.html import ReportRules
from loco_ray.runs.backend import Backend
from loco_ray.runs.job import Job
from loco_ray.runs.publish import log_results
from loco_ray.tracking import Tracker
from loco_ray.training.packs.shards import Summary


class Results:
    """Each stage is logged as it ends."""

    def __init__(self, job: Job, tracker: Tracker) -> None:
        self._tracker = tracker
        self.document: dict[str, Any] = {
            "format_version": RUN_FORMAT,
            "loco_ray": version("loco-ray"),
            "name": job.config.name,
            "output_dir": str(job.folder.path),
            "mlflow_run_id": tracker.run_id,
            "model": {"name": job.config.model.name, "revision": job.revision},
            "data": job.hashes,
            "seconds": {},
            "stages": {},
        }
        if job.rules and job.rules.long_texts:
            self.document["long_texts"] = job.rules.long_texts

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.document["seconds"][name] = round(time.monotonic() - start, 2)
        log_results(self._tracker, self.document)

    @contextmanager
    def stage(self, name: str) -> Iterator[dict[str, Any]]:
        """Yields the stage's metrics, to be filled in."""
        with self.timed(name):
            yield self.document["stages"].setdefault(name, {})


class Track:
    """A track overrides the steps in which it has a part."""

    def __init__(self, job: Job, backend: Backend) -> None:
        self.job, self.backend = job, backend
        self.config, self.folder = job.config, job.folder

    def packs(self, folder: Location, too_hard: Collection[str]) -> Iterator[Summary]:
        """Writes the packs of each training split into the folder, with no shape that is `too_hard` to compile."""
        return iter(())

    def pack_notes(self) -> Metrics:
        """What packing left out."""
        return {}

    def evaluate(self, stage: str, model: ModelPool) -> Metrics:
        return {}

    def evaluate_hosted(self, hosted: HostedConfig) -> Metrics:
        return {}

    def finish(self, results: Results) -> ReportRules | None:
        """Adds what follows the last evaluation, and gives the track's part of the report."""
        return None
