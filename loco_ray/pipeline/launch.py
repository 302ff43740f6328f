"""Starts a job: checks all that can be checked, and only then opens MLflow and Ray."""

import sys
from contextlib import ExitStack, redirect_stdout
from typing import Any

from loco_ray.config.sections import Config
from loco_ray.errors import InputError
from loco_ray.pipeline.job import Job, only_asks_hosted, plan_job
from loco_ray.pipeline.sharing import require_shared
from loco_ray.progress import say
from loco_ray.runtime.capacity import cluster_capacity
from loco_ray.runtime.resources import require_cluster_fit, require_local_fit, resources_for
from loco_ray.runtime.session import appendable, is_local, is_own_ray, ray_session


def run_job(config: Config, command: str, parent_run: str | None = None) -> dict[str, Any]:
    """Returns what results.json holds, or for `prepare` and `train` as much of it as there is."""
    job = plan_job(config, command)
    _require_same_inputs(job, command)
    with ExitStack() as stack:
        if is_local():
            require_local_fit(_processes(job, command), config.resources.cpus, config.resources.gpu)
        else:
            stack.enter_context(redirect_stdout(sys.stderr))  # The cluster speaks before the log is open, too.
            stack.enter_context(ray_session())
            _require_cluster_fit(job, command)
            if not is_own_ray():
                from loco_ray.runtime.driver import claimed

                stack.enter_context(claimed(job.folder.path))
        from loco_ray.pipeline.publish import tracked_job

        stack.enter_context(job.folder.locked())
        tracker = stack.enter_context(tracked_job(job, command, parent_run))
        stack.enter_context(ray_session(stack.enter_context(appendable(job.folder.log))))
        from loco_ray.pipeline.stages import Pipeline

        return Pipeline(job, tracker, command).run()


def _processes(job: Job, command: str) -> dict[str, int]:
    """Those that hold a model, by config key."""
    resources, counts = job.config.resources, {}
    if command in ("run", "train"):
        counts["resources.workers"] = resources.workers
    if command in ("run", "evaluate") and not only_asks_hosted(job.config, command):
        counts["resources.replicas"] = resources.replicas
    return counts


def _require_cluster_fit(job: Job, command: str) -> None:
    from loco_ray.tracking import tracking_uri

    if cluster_capacity().has_several_nodes:
        require_shared(job.config, tracking_uri(job.config.tracking))
    for key, count in _processes(job, command).items():
        require_cluster_fit(key, count, resources_for(count, job.config.resources))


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
    untrained = command == "evaluate" and not job.is_tuned() and not only_asks_hosted(config, command)
    if config.trains_head and untrained:
        raise InputError(
            "there is no head to evaluate yet. Train first, in this output_dir, or set evaluation.adapter."
        )
    if untrained:
        say(f"{folder.path} holds no tuned weights, so only the base model is evaluated.")
