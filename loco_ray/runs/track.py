"""A kind of data's way through a job."""

from collections.abc import Collection, Iterator

from loco_ray.config.model import HostedConfig
from loco_ray.evaluation.metrics import Metrics
from loco_ray.io.storage import Location
from loco_ray.model.engines import ModelPool
from loco_ray.reporting.html import ReportRules
from loco_ray.runs.backend import Backend
from loco_ray.runs.job import Job
from loco_ray.runs.results import Results
from loco_ray.training.packs.shards import Summary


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
