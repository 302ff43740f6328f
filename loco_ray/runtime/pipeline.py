"""Joins the stages into the jobs `run`, `prepare`, `train` and `evaluate`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import yaml

from loco_ray.config import Config
from loco_ray.configfile import flatten
from loco_ray.corpus.packfile import FORMAT_VERSION as PACK_VERSION
from loco_ray.corpus.readers.tables import write_rows
from loco_ray.errors import InputError
from loco_ray.evaluation.beliefs import count_changes, read_beliefs, write_beliefs
from loco_ray.evaluation.metrics import baseline_metrics, compute_metrics
from loco_ray.evaluation.violations import COLUMNS, violation_rows
from loco_ray.files import hash_json, read_json, require_format, write_json, write_text
from loco_ray.model.engines import warn_of_low_label_mass
from loco_ray.progress import say
from loco_ray.records import Belief
from loco_ray.runtime.job import Job, plan_job
from loco_ray.runtime.resources import require_local_fit
from loco_ray.runtime.runfolder import FORMAT_VERSION
from loco_ray.runtime.session import is_local, ray_session


def run_job(config: Config, command: str) -> dict[str, Any]:
    """Returns what results.json holds, or for `prepare` and `train` as much of it as there is."""
    job = plan_job(config, command)
    if command != "prepare":
        _require_same_inputs(job, command)
        if is_local():
            require_local_fit(config.resources)
    from loco_ray.tracking import tracked

    with job.folder.locked(), tracked(config.tracking, config.name) as tracker:
        pipeline = _Pipeline(job, tracker, command)
        try:
            with ray_session(job.folder.log):
                pipeline.run(command)
        finally:
            tracker.artifact(job.folder.log)
    return pipeline.results


def _require_same_inputs(job: Job, command: str) -> None:
    """Packs and unreported beliefs are made again when their inputs change. What cannot be is never replaced."""
    folder = job.folder
    trained = any(
        path.exists()
        for path in (folder.tuned("lora"), folder.tuned("full"), *folder.checkpoints.glob("checkpoint_*/"))
    )
    kept = {
        "train": trained and not job.config.evaluation.adapter,
        "base": folder.results_file.exists() and command != "train",
    }
    for stage in (stage for stage, exists in kept.items() if exists):
        if changed := folder.changes(stage, job.inputs(stage)):
            what = "training" if stage == "train" else "results"
            raise InputError(
                f"{folder.path} holds {what} from other inputs. Changed: {', '.join(changed)}. "
                "Change that back, or choose another output_dir."
            )


class _Pipeline:
    def __init__(self, job: Job, tracker: Any, command: str) -> None:
        self.job, self.config, self.folder, self.tracker = job, job.config, job.folder, tracker
        self.beliefs: dict[str, list[Belief]] = {}
        self.results: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "loco_ray": version("loco-ray"),
            "name": self.config.name,
            "output_dir": str(self.folder.path),
            "mlflow_run_id": tracker.run_id,
            "model": {"name": self.config.model.name, "revision": job.revision},
            "data": job.hashes,
            "seconds": {},
            "stages": {},
        }
        # A database's address may hold its password.
        resolved = self.config.model_dump(mode="json", exclude={"tracking": {"uri"}})
        write_text(self.folder.config, yaml.safe_dump(resolved, sort_keys=False, allow_unicode=True))
        tracker.parameters(flatten(resolved | {"sha256": job.hashes, "model_revision": job.revision}))
        tracker.tags({"command": command})
        tracker.artifact(self.folder.config)

    def run(self, command: str) -> None:
        evaluates = command in ("run", "evaluate")
        trains = command in ("run", "train") and not self.job.tuned_weights.exists()
        if command == "prepare" or trains:
            with self.timed("prepare"):
                self.prepare()
        if evaluates:
            self.evaluate("base", is_last=not trains and not self.job.tuned_weights.exists())
        if trains:
            with self.timed("train"):
                self.train()
        if command in ("run", "train"):
            self.tracker.artifact(self.job.tuned_weights)
        if evaluates:
            if self.job.tuned_weights.exists():
                self.evaluate("tuned", is_last=True)
            self.correct("tuned" if "tuned" in self.beliefs else "base")
            self.report()
        self.tracker.metrics([(0, flatten({"seconds": self.results["seconds"]}))])

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.results["seconds"][stage] = round(time.monotonic() - start, 2)

    def reuses(self, stage: str, output: Path) -> bool:
        if output.exists() and not self.folder.changes(stage, self.job.inputs(stage)):
            say(f"Reusing {output}")
            return True
        self.folder.record(stage, {})  # Until the new output is whole, whatever is there matches no inputs.
        return False

    def prepare(self) -> None:
        from loco_ray.runtime.compilers import pooled_cache
        from loco_ray.runtime.prepare import MANIFEST, prepare

        if not self.reuses("packs", self.folder.packs / MANIFEST):
            splits = {"train": self.job.splits.train, "validation": self.job.splits.validation}
            prepare(self.config, self.job.rule_base, splits, pooled_cache(self.config), self.folder.packs)
            self.folder.record("packs", self.job.inputs("packs"))
        path = self.folder.packs / MANIFEST
        self.manifest = require_format(path, read_json(path), PACK_VERSION)
        self.results["packs"] = {key: value for key, value in self.manifest["train"].items() if key != "files"}
        self.tracker.metrics([(0, flatten({"packs": self.results["packs"]}))])

    def train(self) -> None:
        from loco_ray.runtime.compilers import pooled_cache
        from loco_ray.runtime.train import Record, train

        compiled = pooled_cache(self.config).fetch(self.manifest["shapes"])
        for shape, failure in compiled.failures.items():
            raise InputError(f"cannot compile {self.manifest['shapes'][shape]!r}: {failure.cause}.")
        files = {s: [self.folder.packs / name for name in self.manifest[s]["files"]] for s in ("train", "validation")}

        def log_curves(records: list[Record]) -> None:
            self.tracker.metrics(
                (int(r["step"]), {f"train.{k}": v for k, v in r.items() if k != "step"}) for r in records
            )

        self.folder.record("train", self.job.inputs("train"))
        train(self.config, files, compiled.circuits, self.folder.checkpoints, self.job.tuned_weights, log_curves)

    def evaluate(self, stage: str, is_last: bool) -> None:
        from loco_ray.runtime.evaluate import ask_model

        tables = {stage: self.job.evaluated()}
        if is_last and self.config.correction.tune:
            tables[f"{stage}-validation"] = self.job.evaluated("validation")
        paths = [self.folder.beliefs(name) for name in tables]
        note = paths[0].with_suffix(".json")
        if not self.reuses(stage, paths[-1]):
            with self.timed(stage):
                answers = ask_model(self.job, stage, list(tables.values()))
            for path, (beliefs, _) in zip(paths, answers, strict=True):
                write_beliefs(path, beliefs)
            write_json(note, {"label_mass": answers[0][1]})
            self.folder.record(stage, self.job.inputs(stage))
        self.add_stage(stage, read_beliefs(paths[0]), read_json(note))
        warn_of_low_label_mass(f"the {stage} model", self.results["stages"][stage]["label_mass"])

    def correct(self, stage: str) -> None:
        from loco_ray.runtime.evaluate import corrections

        config = self.config.correction
        validation = read_beliefs(self.folder.beliefs(f"{stage}-validation")) if config.tune else []
        start = time.monotonic()
        for method, beliefs, settings in corrections(self.job, self.beliefs[stage], validation):
            name = "corrected" if method == config.methods[0] else f"corrected_{method}"
            self.results["seconds"][name] = round(time.monotonic() - start, 2)
            write_beliefs(self.folder.beliefs(name), beliefs)
            changed = count_changes(beliefs)
            self.add_stage(name, beliefs, {"method": method, "settings": settings, "of": stage, "changed": changed})
            start = time.monotonic()

    def add_stage(self, name: str, beliefs: list[Belief], extra: dict[str, Any]) -> None:
        self.beliefs[name] = beliefs
        self.results["stages"][name] = metrics = (
            compute_metrics(self.job.rule_base, self.job.evaluated(), beliefs) | extra
        )
        self.log_metrics(name, metrics)

    def log_metrics(self, name: str, metrics: dict[str, Any]) -> None:
        flat = flatten({name: metrics})
        self.tracker.metrics([(0, {key.removesuffix(".value"): value for key, value in flat.items()})])

    def report(self) -> None:
        rule_base, facts = self.job.rule_base, self.job.evaluated()
        self.results["baselines"] = baseline_metrics(rule_base, facts, self.beliefs["base"])
        for name, metrics in self.results["baselines"].items():
            self.log_metrics(name, metrics)
        self.results["evaluated"] = {
            "split": self.config.evaluation.split,
            "subjects": len(facts),
            "sha256": hash_json(facts),
        }
        # A base model's evaluation leaves the folder open, so that training can follow in it.
        self.results["finished"] = "tuned" in self.beliefs
        rows = (row for stage, beliefs in self.beliefs.items() for row in violation_rows(rule_base, stage, beliefs))
        write_rows(self.folder.violations, COLUMNS, rows)
        write_json(self.folder.results_file, self.results)
        for path in (self.folder.results_file, self.folder.violations, self.folder.beliefs("base").parent):
            self.tracker.artifact(path)
