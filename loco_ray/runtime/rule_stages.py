"""The stages that a rule base goes through: scoring by Ray Serve, correction, and its part of the report."""

from collections.abc import Iterator
from functools import cached_property, partial
from statistics import fmean
from typing import Any

import numpy as np

from loco_ray.config import ModelConfig
from loco_ray.corpus.pair_packs import equivalence_packs, sentence_pairs
from loco_ray.corpus.readers.tables import write_rows
from loco_ray.corpus.splits import sample_facts
from loco_ray.corpus.symmetry import Rewrite
from loco_ray.evaluation.beliefs import count_changes, read_beliefs, write_beliefs
from loco_ray.evaluation.correction.by_nli import correct_by_nli, tune
from loco_ray.evaluation.correction.exact import ExactCorrector
from loco_ray.evaluation.correction.relations import CachedJudge
from loco_ray.evaluation.metrics import Metric, Metrics, baseline_metrics, compute_metrics
from loco_ray.evaluation.violations import COLUMNS, violation_rows
from loco_ray.files import hash_json, read_json, write_json
from loco_ray.logic.sat import Theory
from loco_ray.model.engines import NliEngine, StatementEngine, warn_of_low_label_mass
from loco_ray.model.hub import resolve_model
from loco_ray.records import Belief, Facts, Pack, share_propositions
from loco_ray.runtime.augment import rewrite_sentences
from loco_ray.runtime.compilers import pooled_cache
from loco_ray.runtime.inference import served
from loco_ray.runtime.job import Job, RuleData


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

    def evaluate(self, stage: str, is_last: bool) -> Metrics:
        tables = {stage: self._evaluated}
        if is_last and self._config.correction.tune:
            tables[f"{stage}-validation"] = self._sample(self._splits.validation)
        note = self._folder.beliefs(stage).with_suffix(".json")
        inputs = self._job.inputs(stage)
        if not self._folder.reuses(stage, inputs, note, *map(self._folder.beliefs, tables)):
            write_json(note, self._ask_model(stage, tables))
            self._folder.record(stage, inputs)
        metrics = self._measure(stage, read_beliefs(self._folder.beliefs(stage))) | read_json(note)
        warn_of_low_label_mass(f"the {stage} model", metrics["label_mass"])
        return metrics

    def corrections(self, stage: str) -> Iterator[tuple[str, Metrics]]:
        """The first method's stage is `corrected`, and any other's `corrected_METHOD`."""
        for method, beliefs, settings in self._corrected(stage):
            name = "corrected" if method == self._config.correction.methods[0] else f"corrected_{method}"
            write_beliefs(self._folder.beliefs(name), beliefs)
            about = {"method": method, "settings": settings, "of": stage, "changed": count_changes(beliefs)}
            yield name, self._measure(name, beliefs) | about

    def report(self) -> dict[str, Any]:
        tables = self._beliefs.items()
        write_rows(
            self._folder.violations,
            COLUMNS,
            (row for stage, beliefs in tables for row in violation_rows(self._rule_base, stage, beliefs)),
        )
        facts = self._evaluated
        return {
            "baselines": baseline_metrics(self._rule_base, facts, self._beliefs["base"]),
            "evaluated": {"split": self._config.evaluation.split, "subjects": len(facts), "sha256": hash_json(facts)},
        }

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
        return compute_metrics(self._rule_base, self._evaluated, beliefs)

    def _ask_model(self, stage: str, tables: dict[str, Facts]) -> Metrics:
        """Writes a belief table for each, and returns the metrics that a table cannot hold."""
        say = self._rule_base.say
        rows = {
            name: [(s, p, say(s, p), say(s, p, False)) for s in facts for p in facts[s]]
            for name, facts in tables.items()
        }
        asked = {text for table in rows.values() for row in table for text in row[2:]}
        # Sorted, neighbours share the longest prefixes.
        texts = sorted(asked | {rewrite.text for _, rewrite in self._test_pairs})
        with served(partial(StatementEngine, self._job.reading(stage)), self._config.resources) as model:
            scores = dict(zip(texts, model.map(texts, f"Scoring the {stage} model"), strict=True))
        for name, table in rows.items():
            beliefs = [
                Belief(subject, predicate, scores[yes][0], scores[no][0], yes) for subject, predicate, yes, no in table
            ]
            write_beliefs(self._folder.beliefs(name), beliefs)
        differ = [(scores[text][0] > 0.5) != (scores[rewrite.text][0] > 0.5) for text, rewrite in self._test_pairs]
        equiv = Metric(sum(differ), len(differ))
        mass = fmean(scores[text][1] for row in rows[stage] for text in row[2:])
        return {"label_mass": mass} | ({"equiv": equiv.as_json()} if self._test_pairs else {})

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
                    validation = read_beliefs(self._folder.beliefs(f"{stage}-validation"))
                    config = tune(method, validation, self._splits.validation, self._rule_base, judge, config)
                settings = getattr(config, method).model_dump(exclude_none=True)
                yield method, correct_by_nli(method, beliefs, self._rule_base, judge, config), settings
