"""Starts a job: checks all that can be checked, and only then opens MLflow and Ray."""

from typing import Any

from loco_ray.config import Config
from loco_ray.errors import InputError
from loco_ray.progress import say
from loco_ray.runtime.job import Job, only_asks_hosted, plan_job
from loco_ray.runtime.resources import require_local_fit
from loco_ray.runtime.session import is_local, ray_session


def run_job(config: Config, command: str) -> dict[str, Any]:
    """Returns what results.json holds, or for `prepare` and `train` as much of it as there is."""
    job = plan_job(config, command)
    _require_same_inputs(job, command)
    if command != "prepare" and is_local():
        resources = config.resources
        counts = {"resources.workers": resources.workers, "resources.replicas": resources.replicas}
        require_local_fit(counts, resources.cpus, resources.gpu)
    from loco_ray.tracking import tracked

    with job.folder.locked(), tracked(config.tracking, config.name) as tracker:
        try:
            with ray_session(job.folder.log):
                from loco_ray.runtime.pipeline import Pipeline

                return Pipeline(job, tracker, command).run()
        finally:
            tracker.artifact(job.folder.log)


def _require_same_inputs(job: Job, command: str) -> None:
    """Packs and unreported beliefs are made again when their inputs change. Training and results never are."""
    folder, config = job.folder, job.config
    trained, reported = folder.has_training(), folder.results_file.exists()
    if (trained and (command == "prepare" or config.evaluation.adapter)) or (
        (trained or reported) and only_asks_hosted(config, command)
    ):
        raise InputError(f"{folder.path} already holds training or results. Choose another output_dir.")
    changes = {
        "training": trained and folder.changes("train", job.inputs("train")),
        "results": reported and command != "prepare" and folder.changes("results", job.inputs("base")),
    }
    for what, changed in changes.items():
        if changed:
            raise InputError(
                f"{folder.path} holds {what} from other inputs. Changed: {', '.join(changed)}. "
                "Change that back, or choose another output_dir."
            )
    untrained = command == "evaluate" and not job.tuned_weights.exists() and not only_asks_hosted(config, command)
    if config.trains_head and untrained:
        raise InputError(
            "there is no head to evaluate yet. Train first, in this output_dir, or set evaluation.adapter."
        )
    if untrained:
        say(f"{folder.path} holds no tuned weights, so only the base model is evaluated.")
