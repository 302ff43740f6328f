"""The stages that a rule base goes through: scoring by Ray Serve, correction, and its part of the report."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any
from urllib.parse import quote

import numpy as np

from loco_ray.config.sections import ModelConfig, PromptFormat
from loco_ray.correction.by_nli import correct_by_nli, tune
from loco_ray.correction.exact import ExactCorrector
from loco_ray.correction.relations import CachedJudge
from loco_ray.english.symmetry import Rewrite
from loco_ray.evaluation.averages import averaged
from loco_ray.evaluation.beliefs import count_changes, read_beliefs, write_beliefs
from loco_ray.evaluation.metrics import Metric, Metrics, baseline_beliefs, compute_metrics
from loco_ray.evaluation.subject_counts import write_subject_counts
from loco_ray.evaluation.violations import COLUMNS, violation_rows
from loco_ray.io.files import hash_json, read_json, write_json
from loco_ray.io.tables import write_rows
from loco_ray.logic.sat import Theory
from loco_ray.model.engines import NliEngine, warn_of_low_label_mass
from loco_ray.model.hub import resolve_model
from loco_ray.model.prompts import evaluation_name, other_prompts
from loco_ray.packs.pair_packs import equivalence_packs, sentence_pairs
from loco_ray.papers.entailmentbank import depth_metrics
from loco_ray.pipeline.asking import Answers, ask_beliefs, ask_statements
from loco_ray.pipeline.job import Job, RuleData
from loco_ray.records import Belief, Facts, Pack, share_propositions
from loco_ray.reporting.html import ReportRules
from loco_ray.rules.splits import sample_facts
from loco_ray.runtime.compilers import pooled_cache
from loco_ray.runtime.data import rewrite_sentences
from loco_ray.runtime.pool import ModelPool, served


class RuleStages:
    def __init__(self, job: Job, data: RuleData) -> None:
        self._job, self._config, self._folder = job, job.config, job.folder
        self._rule_base, self._splits = data
        self._beliefs: dict[str, list[Belief]] = {}

    def equivalence_packs(self, split: str) -> Iterator[Pack]:
        """Each sentence that the split's facts settle, tied to one of its rewrites."""
        theory = Theory([rule.formula for rule in self._rule_base.hard_rules])
        facts = share_propositions(getattr(self._splits, split))
        settled = {subject: theory.forced(known) for subject, known in facts.items()}
        size = max(1, self._config.packing.statements // 2)
        return equivalence_packs(self._rewritten(settled, split), size, self._config.seed)

    def evaluate(self, stage: str, model: ModelPool, is_last: bool) -> Metrics:
        note, tables = self._folder.beliefs(stage).with_suffix(".json"), [self._folder.beliefs(stage)]
        if validates := is_last and self._config.correction.tune:
            tables.append(self._folder.beliefs(f"{stage}-validation"))
        inputs = self._job.inputs(stage)
        if not self._folder.reuses(stage, inputs, note, *tables):
            write_json(note, self._ask_model(stage, model, validates))
            self._folder.record(stage, inputs)
        metrics = self._measure(stage, read_beliefs(tables[0], ours=True)) | read_json(note)
        warn_of_low_label_mass(f"the {stage} model", metrics.get("label_mass", 1))
        return metrics

    def corrections(self, stage: str) -> Iterator[tuple[str, Metrics]]:
        """The first method's stage is `corrected`, and any other's `corrected_METHOD`."""
        for method, beliefs, settings in self._corrected(stage):
            name = "corrected" if method == self._config.correction.methods[0] else f"corrected_{method}"
            write_beliefs(self._folder.beliefs(name), beliefs)
            about = {"method": method, "settings": settings, "of": stage, "changed": count_changes(beliefs)}
            yield name, self._measure(name, beliefs) | about

    def report(self) -> dict[str, Any]:
        facts, tables = self._evaluated, self._beliefs.items()
        write_rows(
            self._folder.violations,
            COLUMNS,
            (row for stage, beliefs in tables for row in violation_rows(self._rule_base, stage, beliefs)),
        )
        write_subject_counts(self._folder.subjects, *self.evaluated)
        baselines = baseline_beliefs(facts, next(iter(self._beliefs.values())))
        return {
            "baselines": {name: self._metrics(beliefs) for name, beliefs in baselines.items()},
            "evaluated": {"split": self._config.evaluation.split, "subjects": len(facts), "sha256": hash_json(facts)},
        }

    @property
    def evaluated(self) -> ReportRules:
        return ReportRules(self._rule_base, self._evaluated, self._beliefs)

    @cached_property
    def _evaluated(self) -> Facts:
        return self._sample(getattr(self._splits, self._config.evaluation.split))

    @cached_property
    def _test_pairs(self) -> list[tuple[str, Rewrite]]:
        return self._rewritten(self._evaluated, "test") if "equiv" in self._config.objectives else []

    def _sample(self, facts: Facts) -> Facts:
        evaluation = self._config.evaluation
        return sample_facts(facts, evaluation.subjects, evaluation.facts_per_subject, self._config.seed)

    def _rewritten(self, facts: Facts, split: str) -> list[tuple[str, Rewrite]]:
        sentences = sorted({self._rule_base.say(subject, name) for subject, known in facts.items() for name in known})
        rules = self._job.rewrite_rules(split)
        rewrites = rewrite_sentences(sentences, rules, self._config.symmetry.converses) if sentences else {}
        return sentence_pairs(sentences, rewrites, rules, self._config.seed)

    def _measure(self, name: str, beliefs: list[Belief]) -> Metrics:
        self._beliefs[name] = beliefs
        return self._metrics(beliefs)

    def _metrics(self, beliefs: list[Belief]) -> Metrics:
        return compute_metrics(self._rule_base, self._evaluated, beliefs) | depth_metrics(self._rule_base, beliefs)

    def _ask_model(self, stage: str, model: ModelPool, validates: bool) -> Metrics:
        """Writes the stage's belief tables, and returns the metrics that its own table cannot give."""
        config, prompt = self._config, self._job.spec(stage).prompt
        pairs = self._test_pairs  # Rewriting comes first, while no replica holds the processors.

        def ask(table: str, facts: Facts, prompt: PromptFormat, how: str = "") -> Answers:
            answers = ask_beliefs(model, self._rule_base, facts, prompt, config, f"Scoring the {stage} model{how}")
            write_beliefs(self._folder.beliefs(table), answers.beliefs)
            return answers

        own = ask(stage, self._evaluated, prompt)
        metrics = dict(own.about_labels)
        if validates:
            ask(f"{stage}-validation", self._sample(self._splits.validation), prompt, " on validation")
        if pairs:
            texts = {("", text) for sentence, rewrite in pairs for text in (sentence, rewrite.text)}
            scores = ask_statements(model, texts, prompt, config, f"Scoring the {stage} model on rewrites")
            differ = [(scores["", text][0] > 0.5) != (scores["", rewrite.text][0] > 0.5) for text, rewrite in pairs]
            metrics["equiv"] = Metric(sum(differ), len(differ)).as_json()
        if others := other_prompts(config.prompts):
            asked = {evaluation_name(config.prompts): own}
            for name, other in others.items():
                asked[name] = ask(f"{stage}-as-{quote(name, safe='')}", self._evaluated, other, f" as {name}")
            by_prompt = {name: self._metrics(each.beliefs) | each.about_labels for name, each in asked.items()}
            metrics |= {"by_prompt": by_prompt, "prompt_average": averaged(list(by_prompt.values()))}
        return metrics

    def _corrected(self, stage: str) -> Iterator[tuple[str, list[Belief], dict[str, Any]]]:
        config, beliefs = self._config.correction, self._beliefs[stage]
        # The compilers come first, while no NLI replica holds the processors.
        if "exact" in config.methods:
            corrector = ExactCorrector(self._rule_base, pooled_cache(self._config), config.abstain_below)
            yield "exact", corrector(beliefs), {"abstain_below": config.abstain_below}
        if not (methods := [method for method in config.methods if method != "exact"]):
            return
        model, revision = resolve_model(ModelConfig(name=config.nli_model))
        with served(partial(NliEngine, model), self._config.resources) as nli:
            judge = CachedJudge(lambda pairs: np.array(nli.map(pairs)), self._config.cache_dir, model.name, revision)
            for method in methods:
                if config.tune:
                    validation = read_beliefs(self._folder.beliefs(f"{stage}-validation"), ours=True)
                    config = tune(method, validation, self._splits.validation, self._rule_base, judge, config)
                settings = getattr(config, method).model_dump(exclude_none=True)
                yield method, correct_by_nli(method, beliefs, self._rule_base, judge, config), settings
