"""Joins the stages into the jobs `run`, `prepare`, `train` and `evaluate`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

from loco_ray.errors import InputError
from loco_ray.evaluation.gate import judge
from loco_ray.io.files import hash_json, read_json, require_format, write_json, write_text
from loco_ray.model.engines import StatementEngine
from loco_ray.packs.packfile import FORMAT_VERSION as PACK_VERSION
from loco_ray.pipeline.asking import ask_perplexity
from loco_ray.pipeline.job import Job, only_asks_hosted
from loco_ray.pipeline.prepare import MANIFEST, SPLITS, prepare
from loco_ray.pipeline.problem_track import ProblemStages
from loco_ray.pipeline.publish import log_results
from loco_ray.pipeline.rule_track import RuleStages
from loco_ray.pipeline.runfolder import FORMAT_VERSION
from loco_ray.records import Pack
from loco_ray.reporting.html import render_report
from loco_ray.runtime.compilers import pooled_cache
from loco_ray.runtime.pool import ModelPool, served
from loco_ray.tracking import Tracker


class Pipeline:
    def __init__(self, job: Job, tracker: Tracker, command: str) -> None:
        self._job, self._config, self._folder, self._tracker, self._command = (
            job,
            job.config,
            job.folder,
            tracker,
            command,
        )
        config = job.config
        self._trains = command in ("run", "train") and not job.is_tuned()
        self._prepares, self._evaluates = self._trains or command == "prepare", command in ("run", "evaluate")
        splits = [*(SPLITS if self._prepares else []), *([config.evaluation.split] if self._evaluates else [])]
        self._rules = job.rules and RuleStages(job, job.rules)
        self._problems = (
            ProblemStages(job, job.problems, config.problems, splits) if job.problems and config.problems else None
        )
        self._results: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "loco_ray": version("loco-ray"),
            "name": config.name,
            "output_dir": str(self._folder.path),
            "mlflow_run_id": tracker.run_id,
            "model": {"name": config.model.name, "revision": job.revision},
            "data": job.hashes,
            "seconds": {},
            "stages": {},
        }

    def run(self) -> dict[str, Any]:
        if self._prepares:
            with self._timed("prepare"):
                manifest = self._prepare()
        if self._evaluates and self._problems and self._config.hosted:
            with self._timed("hosted"):
                self._add_stage("hosted", self._problems.evaluate_hosted(self._config.hosted))
        own_model = self._evaluates and not only_asks_hosted(self._config, self._command)
        has_tuned = self._trains or self._job.is_tuned()
        # An untrained head has no answers to speak of.
        if own_model and not self._config.trains_head and (self._config.evaluation.base or not has_tuned):
            self._evaluate("base", is_last=not has_tuned)
        if self._trains:
            with self._timed("train"):
                self._train(manifest)
        if own_model and has_tuned:
            self._evaluate("tuned", is_last=True)
        if own_model and self._rules:
            self._correct_and_compare(self._rules, "tuned" if has_tuned else "base")
        log_results(self._tracker, self._results)
        if self._evaluates:
            self._finish()
        return self._results

    @contextmanager
    def _timed(self, stage: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self._results["seconds"][stage] = round(time.monotonic() - start, 2)

    def _prepare(self) -> dict[str, Any]:
        path, inputs = self._folder.packs / MANIFEST, self._job.inputs("packs")
        if not self._folder.reuses("packs", inputs, path):
            pairs = {split: self._pair_packs(split) for split in SPLITS}
            notes = {"too_long": self._problems.too_long} if self._problems else {}
            prepare(self._config, self._job.rules, pairs, notes, pooled_cache(self._config), self._folder.packs)
            self._folder.record("packs", inputs)
        manifest = require_format(path, read_json(path), PACK_VERSION)
        self._results["packs"] = manifest["totals"]["train"] | manifest["notes"]
        return manifest

    def _pair_packs(self, split: str) -> list[Pack]:
        packs = list(self._problems.packs(split)) if self._problems else []
        if self._rules and "equiv" in self._config.objectives:
            packs += self._rules.equivalence_packs(split)
        return packs

    def _train(self, manifest: dict[str, Any]) -> None:
        from loco_ray.runtime.train import Assignment, train  # Only training needs torch in the driver.

        compiled = pooled_cache(self._config).fetch(manifest["shapes"])
        for shape, failure in compiled.failures.items():
            raise InputError(f"cannot compile {manifest['shapes'][shape]!r}: {failure.cause}.")
        files = {split: [self._folder.packs / name for name in manifest["files"][split]] for split in SPLITS}
        self._folder.record("train", self._job.inputs("train"))
        anchor_text = self._job.text(self._config.train.anchor.text) if self._config.train.anchor else ""
        train(Assignment(self._config, files, compiled.circuits, anchor_text), self._tracker.curves)

    def _evaluate(self, stage: str, is_last: bool) -> None:
        with self._timed(stage):
            with served(partial(StatementEngine, self._job.spec(stage)), self._config.resources) as model:
                metrics = self._rules.evaluate(stage, model, is_last) if self._rules else {}
                metrics |= self._perplexity(stage, model)
            self._add_stage(stage, metrics | (self._problems.evaluate(stage) if self._problems else {}))

    def _perplexity(self, stage: str, model: ModelPool) -> dict[str, float]:
        if not (settings := self._config.perplexity):
            return {}
        path, text = self._folder.path / f"perplexity-{stage}.json", self._job.text(settings.text)
        inputs = self._job.inputs(stage) | settings.model_dump(exclude={"text"}) | {"text": hash_json(text)}
        if not self._folder.reuses(path.stem, inputs, path):
            write_json(path, {"perplexity": ask_perplexity(model, text, settings, f"The {stage} model's perplexity")})
            self._folder.record(path.stem, inputs)
        return read_json(path)

    def _correct_and_compare(self, rules: RuleStages, stage: str) -> None:
        start = time.monotonic()
        for name, metrics in rules.corrections(stage):
            self._results["seconds"][name] = round(time.monotonic() - start, 2)
            self._add_stage(name, metrics)
            start = time.monotonic()
        self._results |= rules.report()

    def _add_stage(self, name: str, metrics: dict[str, Any]) -> None:
        self._results["stages"][name] = metrics
        log_results(self._tracker, self._results)

    def _finish(self) -> None:
        folder = self._folder
        # A base model's evaluation leaves the folder open, so that training can follow in it.
        self._results["finished"] = any(stage in self._results["stages"] for stage in ("tuned", "hosted"))
        if self._config.gate:
            self._results["gate"] = judge(self._config.gate, self._results["stages"])
        history = read_json(folder.history) if folder.history.exists() else []
        write_text(folder.report, render_report(self._results, history, self._rules.evaluated if self._rules else None))
        folder.record("results", self._job.inputs("base"))
        write_json(folder.results_file, self._results)
