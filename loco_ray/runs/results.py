"""A job's results as they grow, each stage logged as it ends."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from loco_ray.records import RUN_FORMAT
from loco_ray.runs.job import Job
from loco_ray.runs.publish import log_results
from loco_ray.tracking import Tracker


class Results:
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
