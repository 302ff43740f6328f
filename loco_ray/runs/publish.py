"""Puts a run folder into MLflow. The folder is the record, so this can be done at any time, and more than once."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import yaml

from loco_ray.config.keys import flatten
from loco_ray.config.sections import TrackingConfig
from loco_ray.errors import InputError
from loco_ray.evaluation.metrics import SCORE_KEYS, averaged, metric_value
from loco_ray.io.files import read_json, write_json, write_text
from loco_ray.progress import warn
from loco_ray.records import RUN_FORMAT
from loco_ray.rules.stored import store_rules
from loco_ray.runs.job import Job
from loco_ray.runs.plan import COMMANDS
from loco_ray.runs.runfolder import RunFolder
from loco_ray.tracking import Tracker, tracked

_LAST_FIRST = ("corrected", "tuned", "base", "hosted")
"""The stages of a model's pipeline. The last one that a run has gives its metrics their plain names."""
_DETAILS = ("f1_counts", "per_predicate", "per_rule", "unrelated_replies")


@contextmanager
def tracked_job(job: Job, parent_run: str | None) -> Iterator[Tracker]:
    """A job that takes up an unfinished one's folder takes up its MLflow run too."""
    folder, command = job.folder, job.plan.command
    earlier = folder.job()
    run_id = earlier["mlflow_run_id"] if earlier.get("command") == command and not earlier["ended"] else None
    # A database's address may hold its password.
    resolved = job.config.model_dump(mode="json", exclude={"tracking": {"uri"}})
    write_text(folder.config, yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True))
    if job.rules:
        store_rules(folder.path, job.rules.as_written)
    with tracked(job.config.tracking, job.config.name, run_id, parent_run) as tracker:
        about = {"command": command, "sha256": job.hashes, "model_revision": job.revision, "ended": False}
        _note(folder, **about, mlflow_run_id=tracker.run_id)
        _log_settings(tracker, folder)
        try:
            yield tracker
        except BaseException:
            with suppress(InputError):  # The storage may be what failed.
                tracker.artifact(folder.log)
            raise
        tracker.connect()
        _note(folder, mlflow_run_id=tracker.run_id, ended=True)
        _log_everything(tracker, folder)
    if tracker.failure:
        warn(f"MLflow lacks part of this job, which is stored whole. To add it later: loco-ray log {folder.path}")


def log_later(folder: RunFolder, uri: str | None) -> str:
    """Returns the MLflow run's id: that of the folder's last job, where this store has it."""
    if not (note := folder.job()):
        raise InputError(f"{folder.path} is not a run folder: it has no {folder.job_file.name}.")
    if not note["ended"] and not folder.results().get("finished"):
        raise InputError(f"the job in {folder.path} has not ended. Submit it again, and it continues.")
    settings = folder.settings()
    config = TrackingConfig(uri=uri, experiment=settings["tracking"]["experiment"])
    with tracked(config, settings["name"], note["mlflow_run_id"]) as tracker:
        _note(folder, mlflow_run_id=tracker.run_id)
        _log_everything(tracker, folder)
    if tracker.failure or not tracker.run_id:
        raise InputError(tracker.failure or "MLflow is not installed.")
    return tracker.run_id


def log_results(tracker: Tracker, results: dict[str, Any]) -> None:
    """Under the same names in every run, so that MLflow can compare them."""
    named: dict[str, Any] = {key: results[key] for key in ("seconds", "packs") if key in results}
    # Only the values of the baselines, and no F1's counts: MLflow's comparison is one list in alphabetical order.
    named |= {name: averaged([metrics]) for name, metrics in results.get("baselines", {}).items()}
    stages = results.get("stages", {})
    named |= _without_details(stages)
    named |= {"gate": {"passed": results["gate"]["passed"]}} if "gate" in results else {}
    last = next((stage for stage in _LAST_FIRST if stage in stages), None)
    if last and "finished" in results:  # Until then, a later stage may follow.
        named |= {key: metric_value(stages[last], key) for key in SCORE_KEYS}
        tracker.tags({"headline_stage": last})
    tracker.summary({key.removesuffix(".value"): value for key, value in flatten(named).items()})


def _without_details(metrics: dict[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in metrics.items() if key not in _DETAILS}
    return {key: _without_details(value) if isinstance(value, dict) else value for key, value in kept.items()}


def _note(folder: RunFolder, **values: Any) -> None:
    write_json(folder.job_file, {"format_version": RUN_FORMAT} | folder.job() | values)


def _log_settings(tracker: Tracker, folder: RunFolder) -> None:
    note, settings = folder.job(), folder.settings()
    tracker.parameters(flatten(settings | {key: note[key] for key in ("sha256", "model_revision")}))
    tracker.tags({"command": note["command"]})


def _log_everything(tracker: Tracker, folder: RunFolder) -> None:
    _log_settings(tracker, folder)
    command = COMMANDS[folder.job()["command"]]
    artifacts = [folder.config, folder.rule_base, folder.log]
    if command.trains:
        tracker.curves(read_json(folder.history))
        artifacts += filter(None, [folder.weights()])
    if command.evaluates:
        log_results(tracker, folder.results())
        artifacts += [folder.results_file, folder.report, folder.subjects, folder.violations]
        artifacts += [folder.beliefs("base").parent, folder.predictions("base").parent]
    for path in artifacts:
        tracker.artifact(path)
