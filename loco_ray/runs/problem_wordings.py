"""A job's problems in the wordings that the Symmetry Engine gives them, less those that the model cannot read."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import chain

from loco_ray.data.questions.question import Question, Wording, count_rewrites
from loco_ray.data.questions.rewording import Rewording
from loco_ray.english.symmetry import RULES, Rewrite
from loco_ray.errors import InputError
from loco_ray.model.prompts import evaluation_prompt, training_prompts
from loco_ray.progress import warn
from loco_ray.runs.backend import Backend
from loco_ray.runs.job import Job
from loco_ray.runs.tools import rewrite_sentences
from loco_ray.scorers.claims import claim_texts


class ProblemWordings:
    def __init__(self, job: Job, backend: Backend) -> None:
        assert job.questions and job.config.problems
        self._job, self._backend, self._sets, self.settings = job, backend, job.questions, job.config.problems
        self.too_long: dict[str, int] = {}
        """How many problems of each split or set were left out."""

    def trained(self, split: str) -> list[Question]:
        settings, problems = self.settings, self.fitting(split, getattr(self._sets, split))
        worded = self._worded(problems, split, settings.pairs_per_problem, settings.train_pairs)
        fitting = self._without_long(worded)
        if lost := count_rewrites(worded) - count_rewrites(fitting):
            warn(f"{lost:,} rewrites in {split} pass the token limit, and are left out.")
        return [each for each in fitting if each.wordings[1:] or not settings.train_pairs]

    def tested(self, problems: list[Question]) -> list[Question]:
        """With a rewrite for every rule that applies, those held out of training too, and with the controls."""
        worded = self._worded(problems, "test", None, self.settings.test_pairs)
        return [*worded, *Rewording(self._rewrites).controls(problems)]

    def fitting(self, name: str, questions: list[Question]) -> list[Question]:
        fitting = self._without_long(questions)
        total, kept = (sum(not each.original.rule for each in some) for some in (questions, fitting))
        if kept < total:
            count = f"{total - kept:,} of the {total:,} problems in {name} pass {self._length_test[1]} tokens"
            if not kept:
                raise InputError(f"{count}. Raise problems.max_tokens, or change the model.")
            warn(f"{count}, and are left out: none is ever cut.")
        self.too_long[name] = total - kept
        return fitting

    def _worded(self, problems: list[Question], split: str, most: int | None, size: int | None) -> list[Question]:
        rules, settings = self._job.rewrite_rules(split), self.settings
        rewording = Rewording(self._rewrites, rules, settings.sentences_per_pair, settings.form, self._job.config.seed)
        if size:
            return rewording.sampled(problems, size)
        return [each for problem in problems for each in rewording.in_turn(problem, most)]

    @cached_property
    def _rewrites(self) -> dict[str, list[Rewrite]]:
        """Of every split that the job uses, in one pass, and by every rule: the controls need double negation."""
        sets = [problems for split in self._job.plan.splits for problems in self._sets.named(split).values()]
        sentences = [sentence for problem in chain(*sets) for sentence in problem.original.sentences]
        return rewrite_sentences(self._backend, sentences, RULES, self._job.config.symmetry.converses)

    @cached_property
    def _length_test(self) -> tuple[Callable[[str], bool], int]:
        from loco_ray.model.lengths import fit_test

        config = self._job.config
        prompts = [] if config.trains_head else [*training_prompts(config.prompts), evaluation_prompt(config.prompts)]
        return fit_test(config.model, self.settings.max_tokens, prompts)

    def _without_long(self, questions: list[Question]) -> list[Question]:
        def fits(wording: Wording) -> bool:
            return all(map(self._length_test[0], claim_texts(wording.asking, self._job.config.trains_head)))

        return [
            replace(each, wordings=(each.original, *filter(fits, each.wordings[1:])))
            for each in questions
            if fits(each.original)
        ]
