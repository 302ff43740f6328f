"""A rule base's way through a job: grounding, scoring, correction, and its part of the report."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property, partial
from itertools import chain
from urllib.parse import quote

import numpy as np

from loco_ray.config.model import PromptFormat
from loco_ray.data.belief_files import read_beliefs, write_beliefs
from loco_ray.data.splits import sample_facts
from loco_ray.data.tables import Beliefs
from loco_ray.english.symmetry import Rewrite
from loco_ray.errors import InputError
from loco_ray.evaluation.across_forms import ask_across_forms, form_metrics
from loco_ray.evaluation.answers import Answers
from loco_ray.evaluation.averages import averaged
from loco_ray.evaluation.collapse import constant_answer_warnings, varied_beliefs
from loco_ray.evaluation.forms import held_out_forms
from loco_ray.evaluation.metrics import Metrics, baselines, compute_metrics, measure
from loco_ray.evaluation.rates import Rate
from loco_ray.evaluation.subject_counts import write_subject_counts
from loco_ray.evaluation.unrelated import unrelated_metrics
from loco_ray.evaluation.violations import COLUMNS, violation_rows
from loco_ray.inference import confidence
from loco_ray.inference.decisions import with_policy
from loco_ray.inference.model import Model
from loco_ray.inference.negation_weight import store_negation_weight
from loco_ray.inference.select import select
from loco_ray.io.files import hash_json, read_json, write_json
from loco_ray.io.storage import Location, remove
from loco_ray.io.tables import write_rows
from loco_ray.model.engines import ModelPool, warn_of_low_label_mass
from loco_ray.model.prompts import WIDE, evaluation_name, other_prompts, variety
from loco_ray.papers.entailmentbank import baseline_depths, depth_metrics
from loco_ray.progress import Bar, say, warn
from loco_ray.records import Case, Facts
from loco_ray.reporting.html import ReportRules
from loco_ray.rules.cases import cases_of
from loco_ray.rules.grounding import ground
from loco_ray.rules.rulebase import RuleBase
from loco_ray.runs.backend import Backend
from loco_ray.runs.calibration import coverage, evidence_of, graded, held_out_fold
from loco_ray.runs.correcting import JobCorrectors
from loco_ray.runs.job import Job
from loco_ray.runs.plan import TRAINING_SPLITS
from loco_ray.runs.probing import FILE_NAME as PROBE_FILE
from loco_ray.runs.probing import Findings, has_probe, probe_items
from loco_ray.runs.results import Results
from loco_ray.runs.tools import circuit_cache, rewrite_sentences
from loco_ray.runs.track import Track
from loco_ray.scorers.ask import AskingScorer, label_metrics
from loco_ray.scorers.scored import Request, Scored, Scorer, as_one_table
from loco_ray.training.packs.constraints import OBJECTIVES
from loco_ray.training.packs.pair_packs import equivalence_packs, sentence_pairs
from loco_ray.training.packs.shards import CasePacker, CaseShard, Summary, write_packs

_GROUND_RULES_PER_SHARD = 20_000
_FEWEST_ITEMS_PER_SHARD = 100  # Most items' labels settle every rule, and leave little to ground.


class RuleTrack(Track):
    _packer = CasePacker

    def __init__(self, job: Job, backend: Backend) -> None:
        super().__init__(job, backend)
        assert job.rules
        self._correctors = JobCorrectors(job, backend)
        self._rule_base, self._splits, self._texts = job.rules.rule_base, job.rules.splits, job.rules.texts
        self._has_items = bool(job.config.data and job.config.data.items)
        self._beliefs: dict[str, Beliefs] = {}
        self._coverage: Metrics = {}

    def packs(self, folder: Location, too_hard: Collection[str]) -> Iterator[Summary]:
        config = self.config
        if OBJECTIVES.keys() & config.objectives.keys():
            packer = self._packer(
                self._rule_base,
                config.objectives,
                config.packing,
                config.seed,
                folder,
                too_hard,
                config.model.readout,
                variety(config.prompts),
                config.model.negations,
            )
            if self._findings.chances or self._findings.self_training:
                write_json(folder / PROBE_FILE, self._findings.as_stored())
            shards = [shard for split in TRAINING_SPLITS for shard in self._shards(split)]
            with Bar("Grounding", len(shards), "shards") as bar:
                for summary in self.backend.map_shards(packer, shards):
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
        if not self.folder.reuses(stage, inputs, *outputs, looks_whole=partial(self._answers_every_fact, table)):
            write_json(note, self._ask_model(stage, model, validates))
            self.folder.record(stage, inputs, *outputs)
        self._beliefs[stage] = read_beliefs(table, ours=True).with_known(self._rule_base.policy.comparisons)
        metrics = self._metrics(self._beliefs[stage]) | read_json(note)
        if stage == self.job.plan.stages[-1] and (self._has_items or self._rule_base.relates):
            self._calibrate(stage, model)
        warn_of_low_label_mass(f"the {stage} model", metrics.get("label_mass", 1))
        return metrics

    def finish(self, results: Results) -> ReportRules | None:
        if not self._beliefs:
            return None
        self._correct(self.job.plan.stages[-1], results)
        store_negation_weight(self.folder.path, self._negation_weight)
        if note := self._stored_findings.self_training:
            results.document["self_training"] = note
        results.document |= self._coverage
        return self._summarise(results)

    def _write_violations(self, rule_base: RuleBase, texts: Mapping[str, str]) -> None:
        rows = (violation_rows(rule_base, stage, beliefs, texts) for stage, beliefs in self._beliefs.items())
        write_rows(self.folder.violations, COLUMNS, chain.from_iterable(rows))

    def _summarise(self, results: Results) -> ReportRules:
        self._write_violations(self._rule_base, self._texts)
        facts = self._evaluated
        texts = {subject: self._texts[subject] for subject in facts if subject in self._texts}
        if texts:
            write_rows(self.folder.texts, ["subject", "text"], ({"subject": s, "text": t} for s, t in texts.items()))
        stages = {stage: Answers.of(self._rule_base, facts, beliefs) for stage, beliefs in self._beliefs.items()}
        first = next(iter(stages.values()))
        naive = baselines(first, self._splits.train)
        write_subject_counts(self.folder.subjects, stages | naive, texts)
        beside = {name: measure(answers) for name, answers in naive.items()}
        for name, depths in baseline_depths(self._rule_base, facts, first.layout.beliefs).items():
            beside[name] |= depths
        last = self.job.plan.stages[-1]
        for sentence in constant_answer_warnings(results.document["stages"][last], beside, self._beliefs[last]):
            warn(sentence)
        results.document |= {
            "baselines": beside,
            "evaluated": {"split": self.config.evaluation.split, "subjects": len(facts), "sha256": hash_json(facts)},
        }
        return ReportRules(self._rule_base, facts, self._beliefs, texts)

    def _answers_every_fact(self, table: Location) -> bool:
        try:
            asked = {(belief.subject, belief.predicate) for belief in read_beliefs(table, ours=True)}
        except InputError:
            return False
        return all((subject, name) in asked for subject, known in self._evaluated.items() for name in known)

    def _shards(self, split: str) -> Iterator[CaseShard]:
        facts, guessed = getattr(self._splits, split), self._findings.guessed if split == "train" else {}
        left_out = {*self._fold, *self._findings.left_out, *guessed} if split == "train" else ()
        fewest = _FEWEST_ITEMS_PER_SHARD if self._has_items else 1
        size = max(fewest, _GROUND_RULES_PER_SHARD // max(1, len(self._rule_base.rules)))
        # An epoch takes every label, and a sample of the guesses, which would drown them.
        for kind, part in (("", {name: facts[name] for name in facts if name not in left_out}), ("guessed-", guessed)):
            cases = sorted(cases_of(part, self._texts), key=lambda case: case.id)
            for start in range(0, len(cases), size):
                yield CaseShard(split, f"{kind}{start // size:05}", cases[start : start + size], bool(kind))

    def _judgeable(self, facts: Facts) -> Facts:
        """A coarse label cannot say whether an answer is exactly right. Decisions have no confidence to judge."""
        policy, whole = self._rule_base.policy, len(self._rule_base.predicates)
        return (
            {}
            if policy.decisions
            else {name: own for name, own in facts.items() if len(policy.labels_in(own)) >= whole}
        )

    @cached_property
    def _fold(self) -> Facts:
        """Labelled training items that are not trained on, for want of a validation split."""
        if not self._has_items or len(self._judgeable(self._splits.validation)) >= confidence.FEWEST_ITEMS:
            return {}
        labelled = self._judgeable(self._splits.train)
        fold = held_out_fold(labelled, self.config, has_probe=has_probe(self.job))
        return {name: labelled[name] for name in sorted(fold)}

    @cached_property
    def _findings(self) -> Findings:
        if not (self._has_items and has_probe(self.job)):
            return Findings()
        train = {name: known for name, known in self._splits.train.items() if name not in self._fold}
        held_out = self._fold or self._judgeable(self._splits.validation)
        return probe_items(self.job, self.backend, train, held_out if len(held_out) >= confidence.FEWEST_ITEMS else {})

    @property
    def _is_trained_here(self) -> bool:
        return "tuned" in self.job.plan.stages and not self.config.evaluation.adapter

    @cached_property
    def _stored_findings(self) -> Findings:
        path = self.folder.packs / PROBE_FILE
        return Findings(**read_json(path)) if self._is_trained_here and path.exists() else Findings()

    def _equivalence_packs(self, folder: Location, split: str) -> Iterator[Summary]:
        """Each sentence that the split's facts settle, tied to one of its rewrites."""
        settled: Facts = {}
        for case in cases_of(getattr(self._splits, split)):
            settled[case.id] = ground(self._rule_base, case).theory.forced(case.facts)
        size = max(1, self.config.packing.statements // 2)
        pairs = self._rewritten(settled, split)
        if packs := list(equivalence_packs(pairs, self.config.invariance_objectives, size, self.config.seed)):
            yield write_packs(packs, folder, split, "rewrites")

    @cached_property
    def _evaluated(self) -> Facts:
        return self._rule_base.policy.labels_of(self._sample(getattr(self._splits, self.config.evaluation.split)))

    @cached_property
    def _test_pairs(self) -> list[tuple[str, Rewrite]]:
        return self._rewritten(self._evaluated, "test") if self.config.invariance_objectives else []

    def _sample(self, facts: Facts) -> Facts:
        evaluation = self.config.evaluation
        return sample_facts(facts, evaluation.subjects, evaluation.facts_per_subject, self.config.seed)

    def _rewritten(self, facts: Facts, split: str) -> list[tuple[str, Rewrite]]:
        sentences = sorted({self._rule_base.say(subject, name) for subject, known in facts.items() for name in known})
        rules = self.job.rewrite_rules(split)
        rewrites = rewrite_sentences(self.backend, sentences, rules, self.config.symmetry.converses)
        return sentence_pairs(sentences, rewrites, rules, self.config.seed)

    def _metrics(self, beliefs: Beliefs) -> Metrics:
        metrics = compute_metrics(self._rule_base, self._evaluated, beliefs) | depth_metrics(self._rule_base, beliefs)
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
            metrics |= form_metrics(own, self._evaluated, asked)
            metrics |= unrelated_metrics(model, is_test, f"Chatting with the {stage} model")
        if validates:
            self._score(scorer(" on validation"), "validation", f"{stage}-validation")
        if pairs:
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
        facts, requests = self._held_out()
        if requests:
            beliefs = as_one_table(self._rule_base, scorer.score(requests), with_sentences=False)
            calibration = confidence.calibrate(*graded(model, with_policy(self._rule_base, beliefs, facts), facts))
        elif findings.chances:
            requests = select(self._rule_base, cases_of({name: {} for name in findings.chances}, self._texts))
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
            evidence, is_right = graded(model, self._beliefs[stage], self._judgeable(self._evaluated))
            self._coverage = {"confidence": coverage(calibration, evidence, is_right)} if len(is_right) else {}

    def _held_out(self) -> tuple[Facts, list[Request]]:
        """Enough labels that the model was not trained on to calibrate by, with what to ask about them; or none."""
        facts = self._sample((self._is_trained_here and self._fold) or self._judgeable(self._splits.validation))
        if len(facts) < confidence.FEWEST_ITEMS:
            return {}, []
        return facts, select(self._rule_base, cases_of(facts, self._texts))

    def _requests(self, split: str) -> list[Request]:
        facts = self._sample(getattr(self._splits, split))
        cases = [Case.about(subject, known, self._texts.get(subject, "")) for subject, known in facts.items()]
        evaluation = self.config.evaluation
        unlabelled = 0 if evaluation.facts_per_subject else evaluation.unlabelled
        # Items are answered whole, as `predict` will answer them.
        return select(self._rule_base, cases, unlabelled=None if self._has_items else unlabelled)

    def _score(self, scorer: Scorer, split: str, table: str) -> list[Scored]:
        scores = scorer.score(self._requests(split))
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


def _changed_by_rewriting(scorer: AskingScorer, pairs: list[tuple[str, Rewrite]]) -> Rate:
    replies = scorer.ask({("", text) for sentence, rewrite in pairs for text in (sentence, rewrite.text)})
    believed = {text: p > 0.5 for (_, text), (p, _) in replies.items()}
    return Rate.of(believed[sentence] != believed[rewrite.text] for sentence, rewrite in pairs)
