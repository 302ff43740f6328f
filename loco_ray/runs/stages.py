"""Takes a job through the stages of its plan."""

from typing import Any

from loco_ray.errors import InputError
from loco_ray.evaluation.across_forms import made_worse
from loco_ray.evaluation.gate import judge
from loco_ray.evaluation.rates import Rate
from loco_ray.inference import confidence
from loco_ray.io.files import read_json, require_format, write_json, write_text
from loco_ray.io.storage import files_in, remove
from loco_ray.model.agreement import FEWER_BITS, SamplingPool, in_words
from loco_ray.progress import say, warn
from loco_ray.reporting.html import render_report
from loco_ray.rules.verbalise import topics
from loco_ray.runs.backend import Backend
from loco_ray.runs.job import Job
from loco_ray.runs.perplexity_track import PerplexityTrack
from loco_ray.runs.prepare import MANIFEST, prepare
from loco_ray.runs.problem_track import ProblemTrack
from loco_ray.runs.publish import log_results
from loco_ray.runs.question_track import QuestionTrack
from loco_ray.runs.rule_track import RuleTrack
from loco_ray.runs.tools import circuit_cache
from loco_ray.runs.track import Results, Track
from loco_ray.runs.tuning import Follower
from loco_ray.scorers.readouts import engine_for
from loco_ray.tracking import Tracker
from loco_ray.training.assignment import Assignment
from loco_ray.training.packs.packfile import FORMAT_VERSION as PACK_VERSION


class Pipeline:
    def __init__(self, job: Job, backend: Backend, tracker: Tracker) -> None:
        self._job, self._backend, self._tracker = job, backend, tracker
        self._config, self._folder = job.config, job.folder
        kinds = {
            RuleTrack: job.rules,
            PerplexityTrack: job.config.perplexity,
            QuestionTrack: job.config.asks_questions,
            ProblemTrack: job.config.problems,
        }
        self._tracks: list[Track] = [kind(job, backend) for kind, is_wanted in kinds.items() if is_wanted]
        self._circuits = circuit_cache(job.config, backend)
        self._results = Results(job, tracker)

    def run(self) -> dict[str, Any]:
        plan = self._job.plan
        if plan.prepares:
            manifest = self._prepare()
        if plan.asks_hosted:
            self._evaluate_hosted()
        if "base" in plan.stages:
            self._evaluate("base")
        if plan.trains:
            self._train(manifest)
        if "tuned" in plan.stages:
            self._evaluate("tuned")
        if plan.evaluated_split:
            self._finish()
        return self._results.document

    def _prepare(self) -> dict[str, Any]:
        path = self._folder.packs / MANIFEST
        inputs = self._job.inputs("packs")
        with self._results.timed("prepare"):
            if not self._folder.reuses("packs", inputs, path):
                source = self._job.rules.rule_base.source if self._job.rules else "the problems"
                prepare(self._tracks, self._circuits, self._folder.packs, source)
                self._folder.record(
                    "packs", inputs, *(self._folder.packs / file.name for file in files_in(self._folder.packs))
                )
            manifest = require_format(path, read_json(path), PACK_VERSION)
            self._results.document["packs"] = manifest["totals"]["train"] | manifest["notes"]
        return manifest

    def _train(self, manifest: dict[str, Any]) -> None:
        with self._results.timed("train"), Follower(self._tracker.curves) as follower:
            compiled = self._circuits.fetch(manifest["shapes"])
            for shape, failure in compiled.failures.items():
                raise InputError(f"cannot compile {manifest['shapes'][shape]!r}: {failure.cause}.")
            files = {split: [self._folder.packs / name for name in names] for split, names in manifest["files"].items()}
            anchor = self._config.train.anchor
            anchor_text = self._job.text(anchor.text) if anchor else ""
            rules = self._job.rules
            words = topics(rules.as_written) if rules and self._config.model.readout == "head" else {}
            config, spec = self._job.training_config, self._job.spec("base")
            assignment = Assignment(config, spec, files, compiled.circuits, anchor_text, words)
            remove(self._folder.path / confidence.FILE_NAME)  # It was learnt for other weights.
            self._folder.record("train", self._job.inputs("train"))
            try:
                self._backend.train(assignment, follower)
            finally:
                if self._folder.weights():
                    remove(self._folder.checkpoints)

    def _evaluate(self, stage: str) -> None:
        spec, rules = self._job.spec(stage), self._job.rules
        engine = engine_for(spec, rules.as_written if rules else None)
        with self._results.stage(stage) as metrics, self._backend.serve(engine) as pool:
            model = SamplingPool(pool)
            for track in self._tracks:
                metrics |= track.evaluate(stage, model)
            if spec.model.dtype in FEWER_BITS:
                say(in_words(spec.model.dtype, agreement := model.agreement()))
                metrics |= {"float32_agreement": Rate(*agreement).as_share()} if agreement else {}

    def _evaluate_hosted(self) -> None:
        assert self._config.hosted
        with self._results.stage("hosted") as metrics:
            for track in self._tracks:
                metrics |= track.evaluate_hosted(self._config.hosted)

    def _finish(self) -> None:
        folder, results = self._folder, self._results.document
        parts = [track.finish(self._results) for track in self._tracks]
        # A base model's evaluation leaves the folder open, so that training can follow in it.
        results["finished"] = "tuned" in results["stages"] or "hosted" in results["stages"]
        for sentence in made_worse(results["stages"]):
            warn(sentence)
        if self._config.gate:
            results["gate"] = judge(self._config.gate, results["stages"])
        log_results(self._tracker, results)
        history = read_json(folder.history) if folder.history.exists() else []
        write_text(folder.report, render_report(results, history, next(filter(None, parts), None)))
        folder.record("results", self._job.inputs("base"))
        write_json(folder.results_file, results)
