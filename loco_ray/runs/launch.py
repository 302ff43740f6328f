"""Starts a job: checks all that can be checked, and only then opens the backend and MLflow."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from loco_ray.config.sections import Config
from loco_ray.errors import InputError
from loco_ray.io.storage import remove
from loco_ray.process.signals import sigterm_as_interrupt
from loco_ray.progress import say
from loco_ray.runs.backend import Backend
from loco_ray.runs.job import Job, plan_job
from loco_ray.runs.publish import tracked_job
from loco_ray.runs.runfolder import RunFolder
from loco_ray.runs.stages import Pipeline
from loco_ray.tracking import database_made_meanwhile


@sigterm_as_interrupt()
def run_job(config: Config, command: str, backend: Backend, parent_run: str | None = None) -> dict[str, Any]:
    """What results.json holds, or for `prepare` and `train` as much of it as there is."""
    job = plan_job(config, command)
    _require_same_inputs(job)
    if job.plan.stages == ("base",):
        say(f"{job.folder.path} holds no tuned weights, so only the base model is evaluated.")
    with (
        backend.admit(job),
        job.folder.locked(),
        _without_drafts(job.folder),
        database_made_meanwhile(config.tracking),
        backend.session(job.folder.log),  # Its workers start while MLflow is imported.
        tracked_job(job, parent_run) as tracker,
    ):
        try:
            results = Pipeline(job, backend, tracker).run()
        except KeyboardInterrupt:
            say(f"To continue, give the same command with output_dir={shlex.quote(str(job.folder.path))}")
            raise
    if job.plan.asked.trains and not job.plan.evaluated_split:
        say(f"To finish the run, give `evaluate` the same config, with output_dir={shlex.quote(str(job.folder.path))}")
    return results


@contextmanager
def _without_drafts(folder: RunFolder) -> Iterator[None]:
    """A worker that is killed, with this job or an earlier one, cannot remove the file that it was writing."""
    try:
        yield
    finally:
        if isinstance(path := folder.path, Path):  # An object store gets only whole files.
            patterns = [f"{inner.name}/.*.tmp" for inner in (folder.packs, folder.checkpoints)]
            patterns += [f".{own.name}.*.tmp" for own in (folder.history, folder.tuned("lora"), folder.tuned("full"))]
            for draft in [draft for pattern in patterns for draft in path.glob(pattern)]:
                remove(draft)


def _require_same_inputs(job: Job) -> None:
    """Packs and unreported beliefs are made again when their inputs change. Training and results never are."""
    folder, plan = job.folder, job.plan
    is_trained = folder.has_training()
    is_reported = folder.results_file.exists()
    ignores_training = plan.asked.prepares or job.config.evaluation.adapter or plan.only_asks_hosted
    if (is_trained and ignores_training) or (is_reported and plan.only_asks_hosted):
        raise InputError(f"{folder.path} already holds training or results. Choose another output_dir.")
    if is_trained:
        _require_unchanged(job, "training", folder.changes("train", job.inputs("train")))
    if is_reported and not plan.asked.prepares:
        _require_unchanged(job, "results", folder.changes("results", job.inputs("base")))


def _require_unchanged(job: Job, what: str, changed: list[str]) -> None:
    if changed:
        raise InputError(
            f"{job.folder.path} holds {what} from other inputs. Changed: {', '.join(changed)}. "
            "Change that back, or choose another output_dir."
        )
