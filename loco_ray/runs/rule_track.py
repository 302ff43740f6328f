"""A rule base's way through a job: grounding, scoring, correction, and its part of the report."""

import random
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from urllib.parse import quote

import numpy as np

from loco_ray.config.model import HostedConfig, PromptFormat
from loco_ray.data.belief_files import read_beliefs, write_beliefs
from loco_ray.data.tables import Beliefs
from loco_ray.english.symmetry import Rewrite
from loco_ray.evaluation.across_forms import ask_across_forms, form_metrics
from loco_ray.evaluation.answers import Answers
from loco_ray.evaluation.baselines import baselines
from loco_ray.evaluation.collapse import constant_answer_warnings, varied_beliefs
from loco_ray.evaluation.forms import held_out_forms
from loco_ray.evaluation.metrics import Metrics, averaged, measure
from loco_ray.evaluation.rates import Rate
from loco_ray.evaluation.subject_counts import write_subject_counts
from loco_ray.evaluation.unrelated import unrelated_metrics
from loco_ray.evaluation.violations import COLUMNS, violation_rows
from loco_ray.inference import confidence
from loco_ray.inference.decisions import with_policy
from loco_ray.inference.model import Model
from loco_ray.inference.negation_weight import store_negation_weight
from loco_ray.inference.select import select
from loco_ray.io.files import read_json, write_json
from loco_ray.io.storage import Location, remove
from loco_ray.io.tables import write_rows
from loco_ray.model.engines import ModelPool, warn_of_low_label_mass
from loco_ray.model.hosted import HostedModel
from loco_ray.model.prompts import WIDE, document_context, evaluation_name, other_prompts, variety
from loco_ray.papers.entailmentbank import depth_metrics
from loco_ray.progress import Bar, say, warn
from loco_ray.reporting.html import ReportRules
from loco_ray.rules.cases import cases_of
from loco_ray.rules.grounding import ground
from loco_ray.runs.backend import Backend
from loco_ray.runs.calibration import coverage, evidence_of, graded
from loco_ray.runs.correcting import JobCorrectors
from loco_ray.runs.groups import Groups
from loco_ray.runs.job import Job
from loco_ray.runs.plan import TRAINING_SPLITS
from loco_ray.runs.probing import FILE_NAME as PROBE_FILE
from loco_ray.runs.probing import Findings
from loco_ray.runs.settings import hosted_endpoint
from loco_ray.runs.subjects import Subjects
from loco_ray.runs.tools import circuit_cache, rewrite_sentences
from loco_ray.runs.track import Results, Track
from loco_ray.runs.tuned import hosted_model
from loco_ray.scorers.ask import AskingScorer, label_metrics
from loco_ray.scorers.scored import Request, Scored, Scorer, as_one_table
from loco_ray.training.packs.constraints import OBJECTIVES
from loco_ray.training.packs.question_packs import equivalence_packs, sentence_pairs
from loco_ray.training.packs.shards import Packer, Summary, write_packs

_REWRITTEN_PER_CASE = 4

Rewritten = dict[str, list[tuple[str, Rewrite]]]
"""Sentences with a rewrite each, by the text that they are about. Sentences about names have an empty one."""


class RuleTrack(Track):
    def __init__(self, job: Job, backend: Backend) -> None:
        super().__init__(job, backend)
        assert job.rules
        self._correctors = JobCorrectors(job, backend)
        self._data, self._rule_base, self._splits = job.rules, job.rules.rule_base, job.rules.splits
        self._cases = Groups(job) if job.rules.groups else Subjects(job, backend)
        self._beliefs: dict[str, Beliefs] = {}
        self._hosted: dict[str, Beliefs] = {}
        self._coverage: Metrics = {}

    def packs(self, folder: Location, too_hard: Collection[str]) -> Iterator[Summary]:
        config = self.config
        if OBJECTIVES.keys() & config.objectives.keys():
            if (findings := self._cases.findings).chances or findings.self_training:
                write_json(folder / PROBE_FILE, findings.as_stored())
            shards = [shard for split in TRAINING_SPLITS for shard in self._cases.shards(split)]
            with Bar("Grounding", len(shards), "shards") as bar:
                for summary in self.backend.map_shards(Packer(self._rule_base, config, folder, too_hard), shards):
                    yield summary
                    bar.advance()
        if config.invariance_objectives:
            for split in TRAINING_SPLITS:
                yield from self._equivalence_packs(folder, split)

    def evaluate(self, stage: str, model: ModelPool) -> Metrics:
        table = self.folder.beliefs(stage)
        note = table.with_suffix(".json")
        validates = self._correctors.need_validation and stage == self.job.plan.stages[-1]
        outputs = [note, table, self.folder.beliefs(f"{stage}-validation")] if validates else [note, table]
        inputs = self.job.inputs(stage)
        if not self.folder.reuses(stage, inputs, *outputs):
            write_json(note, self._ask_model(stage, model, validates))
            self.folder.record(stage, inputs, *outputs)
        self._beliefs[stage] = read_beliefs(table, ours=True).with_known(self._rule_base.policy.comparisons)
        metrics = self._metrics(self._beliefs[stage]) | read_json(note)
        if stage == self.job.plan.stages[-1] and self._cases.have_confidence:
            self._calibrate(stage, model)
        warn_of_low_label_mass(f"the {stage} model", metrics.get("label_mass", 1))
        return metrics

    def evaluate_hosted(self, hosted: HostedConfig) -> Metrics:
        prompt, split = self.job.spec("base").prompt, self.config.evaluation.split
        # Replies are kept with the run: an interrupted job continues, and a new one asks afresh.
        model = hosted_model(HostedModel(hosted_endpoint(hosted, prompt.system), self.folder.path), self._rule_base)
        model.spec, model.asking = model.spec._replace(prompt=prompt), self.config.evaluation
        scores = model.scorer([], f"Asking {hosted.model}").score(self._cases.requests(split))
        beliefs = as_one_table(self._rule_base, scores).without_invalid_replies()
        beliefs = self._hosted["hosted"] = with_policy(self._rule_base, beliefs, getattr(self._splits, split))
        write_beliefs(self.folder.beliefs("hosted"), beliefs)
        return self._metrics(beliefs)

    def finish(self, results: Results) -> ReportRules:
        if self._beliefs:
            self._correct(self.job.plan.stages[-1], results)
            store_negation_weight(self.folder.path, self._negation_weight)
        if note := self._stored_findings.self_training:
            results.document["self_training"] = note
        results.document |= self._coverage
        return self._summarise(results, self._beliefs | self._hosted)

    def _summarise(self, results: Results, tables: dict[str, Beliefs]) -> ReportRules:
        """Writes every stage's contradictions and counts, and adds the baselines to the results."""
        cases = self._cases
        rule_base, facts, texts = cases.worded, cases.evaluated, self._data.texts
        rows = (violation_rows(rule_base, stage, beliefs, texts) for stage, beliefs in tables.items())
        write_rows(self.folder.violations, COLUMNS, chain.from_iterable(rows))
        if documents := cases.documents():
            write_rows(self.folder.texts, list(documents[0]), documents)
        stages = {stage: Answers.of(rule_base, facts, beliefs) for stage, beliefs in tables.items()}
        first = next(iter(stages.values()))
        naive = baselines(first, self._splits.train, self._data.whole_texts)
        write_subject_counts(self.folder.subjects, stages | naive, documents if rule_base.relates else texts)
        beside = {name: measure(answers) | depth_metrics(answers) for name, answers in naive.items()}
        for last in self.job.plan.stages[-1:]:
            for sentence in constant_answer_warnings(results.document["stages"][last], beside, tables[last]):
                warn(sentence)
        results.document["baselines"] = beside
        results.document["evaluated"] = {"split": self.config.evaluation.split, **cases.described(first)}
        return ReportRules(rule_base, facts, tables, texts)

    @property
    def _is_trained_here(self) -> bool:
        return "tuned" in self.job.plan.stages and not self.config.evaluation.adapter

    @cached_property
    def _stored_findings(self) -> Findings:
        path = self.folder.packs / PROBE_FILE
        return Findings(**read_json(path)) if self._is_trained_here and path.exists() else Findings()

    def _equivalence_packs(self, folder: Location, split: str) -> Iterator[Summary]:
        """Sentences about the split's cases, each tied to one of its rewrites."""
        config, cases = self.config, [case for shard in self._cases.shards(split) for case in shard.cases]
        if not (self._rule_base.relates or self._data.texts):  # Of a name, all that its facts settle.
            cases = [replace(case, facts=ground(self._rule_base, case).theory.forced(case.facts)) for case in cases]
        size = max(1, config.packing.statements // 2)
        packs = [
            replace(pack, document=text)
            for text, pairs in self._rewritten(select(self._rule_base, cases), split).items()
            for pack in equivalence_packs(pairs, config.invariance_objectives, size, config.seed)
        ]
        if packs:
            yield write_packs(packs, folder, split, "rewrites")

    @cached_property
    def _test_pairs(self) -> Rewritten:
        split = self.config.evaluation.split
        return self._rewritten(self._cases.requests(split), "test") if self.config.invariance_objectives else {}

    def _rewritten(self, requests: list[Request], split: str) -> Rewritten:
        """Each sentence about a name that has a fact. Where that cannot be said, a few sentences of each request."""
        rule_base, seed = self._rule_base, self.config.seed
        by_text: dict[str, set[str]] = {}
        for case, predicates in requests:
            names = [name for name in case.facts if name not in rule_base.policy]
            if case.text or not names:
                rng = random.Random(f"{seed} {case.row('')}")
                names = rng.sample(predicates, min(len(predicates), _REWRITTEN_PER_CASE))
            by_text.setdefault(case.text, set()).update(rule_base.say(case.arguments, name) for name in names)
        rules, sentences = self.job.rewrite_rules(split), sorted(set().union(*by_text.values()))
        rewrites = rewrite_sentences(self.backend, sentences, rules, self.config.symmetry.converses)
        pairs = dict(sentence_pairs(sentences, rewrites, rules, seed))
        return {text: [(each, pairs[each]) for each in sorted(own & pairs.keys())] for text, own in by_text.items()}

    def _metrics(self, beliefs: Beliefs) -> Metrics:
        answers = Answers.of(self._rule_base, self._cases.evaluated, beliefs)
        metrics = measure(answers) | depth_metrics(answers)
        if not metrics["per_predicate"]:
            metrics["varied_answers"] = varied_beliefs(beliefs).as_share()
        return metrics

    def _ask_model(self, stage: str, model: ModelPool, validates: bool) -> Metrics:
        """The metrics that the stage's own belief table cannot give. It writes all of the stage's tables."""
        config = self.config
        pairs = self._test_pairs  # Before the model is loaded, since rewriting would unload it.

        scorer = partial(self._scorer, stage, model)
        own = scorer("")
        scores = self._score(own, config.evaluation.split, stage)
        metrics = label_metrics(scores, config.evaluation)
        if others := other_prompts(config.prompts):
            by_prompt = {
                evaluation_name(config.prompts): self._metrics(as_one_table(self._rule_base, scores)) | metrics
            }
            for name, prompt in others.items():
                table = f"{stage}-as-{quote(name, safe='')}"
                other = self._score(scorer(f" as {name}", prompt), config.evaluation.split, table)
                by_prompt[name] = self._metrics(as_one_table(self._rule_base, other))
                by_prompt[name] |= label_metrics(other, config.evaluation)
            metrics |= {"by_prompt": by_prompt, "prompt_average": averaged(list(by_prompt.values()))}
        if config.evaluation.held_out and isinstance(own, AskingScorer):
            is_test = config.evaluation.split == "test"
            forms = held_out_forms(is_test, variety(config.prompts) == WIDE)
            asked = ask_across_forms(own, scores, forms, config.evaluation.held_out)
            metrics |= form_metrics(own, self._cases.evaluated, asked)
            metrics |= unrelated_metrics(model, is_test, f"Chatting with the {stage} model")
        if validates:
            self._score(scorer(" on validation"), "validation", f"{stage}-validation")
        if any(pairs.values()):
            asking = scorer(" on rewrites")
            assert isinstance(asking, AskingScorer)
            metrics["equiv"] = _changed_by_rewriting(asking, pairs).as_violations()
        return metrics

    def _model(self, stage: str, pool: ModelPool, prompt: PromptFormat | None = None) -> Model:
        spec, config = self.job.spec(stage), self.config
        spec = spec._replace(prompt=prompt or spec.prompt)
        circuits = circuit_cache(config, self.backend)
        return Model(
            spec,
            self._rule_base,
            pool=pool,
            fits_texts=False,
            asking=config.evaluation,
            seed=config.seed,
            circuits=circuits,
        )

    def _scorer(self, stage: str, model: ModelPool, how: str, prompt: PromptFormat | None = None) -> Scorer:
        return self._model(stage, model, prompt).scorer([], f"Scoring the {stage} model{how}")

    def _calibrate(self, stage: str, pool: ModelPool) -> None:
        """Learns how far `predict`'s confidence can be trusted, and tries that on the evaluated split."""
        remove(self.folder.path / confidence.FILE_NAME)
        model = self._model(stage, pool).weighing_negations(self._negation_weight)
        scorer = model.scorer([], f"Scoring the {stage} model for its confidence")
        findings = self._stored_findings
        facts, requests = self._cases.held_out(self._is_trained_here)
        if requests:
            beliefs = as_one_table(self._rule_base, scorer.score(requests), with_sentences=False)
            calibration = confidence.calibrate(*graded(model, with_policy(self._rule_base, beliefs, facts), facts))
        elif findings.chances:
            requests = select(self._rule_base, cases_of({name: {} for name in findings.chances}, self._data.texts))
            labelled = model.labelled(as_one_table(self._rule_base, scorer.score(requests), with_sentences=False))
            chances = np.array(list(findings.chances.values()))
            calibration = confidence.calibrate_by_rank(evidence_of(labelled.values()), chances)
            calibration = calibration._replace(is_measured=findings.is_measured)
        else:
            calibration = None
        if stage == "tuned" and not (self._rule_base.policy.decisions or (calibration and calibration.is_measured)):
            say(confidence.ONLY_RANKS)
        if calibration:
            calibration.store(self.folder.path)
            evidence, is_right = graded(model, self._beliefs[stage], self._cases.judgeable(self._cases.evaluated))
            self._coverage = {"confidence": coverage(calibration, evidence, is_right)} if len(is_right) else {}

    def _score(self, scorer: Scorer, split: str, table: str) -> list[Scored]:
        scores = scorer.score(self._cases.requests(split))
        beliefs = with_policy(self._rule_base, as_one_table(self._rule_base, scores), getattr(self._splits, split))
        write_beliefs(self.folder.beliefs(table), beliefs)
        return scores

    @cached_property
    def _negation_weight(self) -> float:
        return self._correctors.negation_weight(self._beliefs[self.job.plan.stages[-1]])

    def _correct(self, stage: str, results: Results) -> None:
        with self._correctors.resources() as resources:
            for method, name in self._correctors.methods():
                with results.stage(name) as metrics:
                    corrector = self._correctors.corrector(method, resources)
                    beliefs = self._beliefs[name] = Beliefs.of(corrector(self._beliefs[stage]))
                    write_beliefs(self.folder.beliefs(name), beliefs)
                    metrics |= self._metrics(beliefs)
                    metrics.update(method=method, settings=corrector.settings, of=stage, changed=beliefs.changed)
                    metrics |= {"validation": corrector.validation} if corrector.validation else {}


def _changed_by_rewriting(scorer: AskingScorer, rewritten: Rewritten) -> Rate:
    pairs = [
        ((document_context(text), sentence), (document_context(text), rewrite.text))
        for text, own in rewritten.items()
        for sentence, rewrite in own
    ]
    believed = {question: p > 0.5 for question, (p, _) in scorer.ask(set(chain.from_iterable(pairs))).items()}
    return Rate.of(believed[first] != believed[second] for first, second in pairs)
