"""A job's problems: questions that the Symmetry Engine rewords, and that have the CCT paper's metrics."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

from loco_ray.data.questions.question import Question, Wording, count_rewrites
from loco_ray.data.questions.rewording import Rewording
from loco_ray.english.symmetry import RULES, Rewrite
from loco_ray.errors import InputError
from loco_ray.evaluation.agreement import problem_metrics, question_only_accuracy
from loco_ray.evaluation.comparison.tallies import PROBLEM_COLUMNS
from loco_ray.inference.polls import Poll
from loco_ray.io.tables import write_rows
from loco_ray.model.engines import ModelPool
from loco_ray.model.prompts import evaluation_prompt, training_prompts
from loco_ray.progress import warn
from loco_ray.records import Pack
from loco_ray.runs.backend import Backend
from loco_ray.runs.job import Job
from loco_ray.runs.question_track import AskingTrack
from loco_ray.runs.tools import rewrite_sentences
from loco_ray.scorers.claims import Claims
from loco_ray.scorers.questions import Asker
from loco_ray.training.packs.question_packs import lesson_packs


class ProblemTrack(AskingTrack):
    packs_name = "pairs"

    def __init__(self, job: Job, backend: Backend) -> None:
        assert job.config.problems
        self._settings, self._claims = job.config.problems, Claims(job.config.trains_head)
        super().__init__(job, backend, Asker(varies=False, claims=self._claims))
        self._too_long: dict[str, int] = {}
        """How many problems of each split or set were left out."""

    def _packs(self, split: str) -> list[Pack]:
        lessons = self._lessons(self._pairs(split), {})
        return lesson_packs(lessons, self.config.objectives, self._settings.pairs_per_pack, self.config.seed)

    def _pairs(self, split: str) -> list[Question]:
        """A question for each problem and rewrite of it, and then the problems that have none."""
        settings, problems = self._settings, self._fitting(split, getattr(self._sets, split))
        worded = self._worded(problems, split, settings.pairs_per_problem, settings.train_pairs)
        fitting = self._without_long(worded)
        if lost := count_rewrites(worded) - count_rewrites(fitting):
            warn(f"{lost:,} rewrites in {split} pass the token limit, and are left out.")
        pairs = [replace(each, wordings=(each.original, other)) for each in fitting for other in each.wordings[1:]]
        paired = {each.id for each in pairs}
        alone = [each for each in fitting if each.id not in paired and not each.original.rule]
        return pairs if settings.train_pairs else pairs + alone

    def pack_notes(self) -> dict[str, Any]:
        return {"too_long": dict(self._too_long)}

    def _tested(self, questions: list[Question]) -> list[Question]:
        """With a rewrite for every rule that applies, those held out of training too, and with the controls."""
        worded = self._worded(questions, "test", None, self._settings.test_pairs)
        return [*worded, *Rewording(self._rewrites).controls(questions)]

    def evaluate(self, stage: str, model: ModelPool) -> dict[str, Any]:
        return self._evaluate(stage, model, {name: self._fitting(name, own) for name, own in self._evaluated.items()})

    def _record(self, stage: str, found: dict[str, list[Poll]]) -> dict[str, Any]:
        rows = [row for name in found for poll in found[name] for row in _rows(name, poll)]
        write_rows(self.folder.predictions(stage), PROBLEM_COLUMNS, rows)
        return {"problems": {name: self._measure(stage, name, found[name]) for name in found}}

    def _measure(self, stage: str, name: str, found: list[Poll]) -> dict[str, Any]:
        asked, listed = [poll.question for poll in found], self._evaluated[name]
        originals = [each for each in asked if not each.original.rule]
        firsts = {each.original for each in asked}
        metrics = problem_metrics(found) | {
            "question_only_baseline": question_only_accuracy(self._sets.train, originals),
            "too_long": sum(not each.original.rule for each in listed) - len(originals),
            "too_long_rewrites": count_rewrites(q for q in listed if q.original in firsts) - count_rewrites(asked),
        }
        if metrics["collapsed"]:
            warn(
                f"the {stage} model gives nearly every problem in {name} the same answer, "
                "so its contradiction rate there means little."
            )
        return metrics

    def _worded(self, problems: list[Question], split: str, most: int | None, size: int | None) -> list[Question]:
        rules, settings = self.job.rewrite_rules(split), self._settings
        rewording = Rewording(self._rewrites, rules, settings.sentences_per_pair, settings.form, self.config.seed)
        if size:
            return rewording.sampled(problems, size)
        return [each for problem in problems for each in rewording.in_turn(problem, most)]

    @cached_property
    def _rewrites(self) -> dict[str, list[Rewrite]]:
        """Of every split that the job uses, in one pass, and by every rule: the controls need double negation."""
        sets = [problems for split in self.job.plan.splits for problems in self._sets.named(split).values()]
        sentences = [sentence for problem in chain(*sets) for sentence in problem.original.sentences]
        return rewrite_sentences(self.backend, sentences, RULES, self.config.symmetry.converses)

    def _fitting(self, name: str, questions: list[Question]) -> list[Question]:
        """Those that the model can read whole, with a warning of the others."""
        fitting = self._without_long(questions)
        total, kept = (sum(not each.original.rule for each in some) for some in (questions, fitting))
        if kept < total:
            count = f"{total - kept:,} of the {total:,} problems in {name} pass {self._length_test[1]} tokens"
            if not kept:
                raise InputError(f"{count}. Raise problems.max_tokens, or change the model.")
            warn(f"{count}, and are left out: none is ever cut.")
        self._too_long[name] = total - kept
        return fitting

    @cached_property
    def _length_test(self) -> tuple[Callable[[str], bool], int]:
        from loco_ray.model.lengths import fit_test

        config = self.config
        prompts = [] if config.trains_head else [*training_prompts(config.prompts), evaluation_prompt(config.prompts)]
        return fit_test(config.model, self._settings.max_tokens, prompts)

    def _without_long(self, questions: list[Question]) -> list[Question]:
        def fits(wording: Wording) -> bool:
            return all(map(self._length_test[0], self._claims.texts(wording.asking)))

        return [
            replace(each, wordings=(each.original, *filter(fits, each.wordings[1:])))
            for each in questions
            if fits(each.original)
        ]


def _rows(name: str, poll: Poll) -> Iterator[dict[str, Any]]:
    problem = poll.question
    for wording, answered in zip(problem.wordings, poll.answers, strict=True):
        label, prediction = problem.label(problem.answer), problem.label(answered.said)
        cells = (name, problem.id, wording.rule, wording.context, wording.text, label, prediction)
        yield dict(zip(PROBLEM_COLUMNS, cells, strict=True))
