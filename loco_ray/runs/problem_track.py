"""Reasoning problems' way through a job: rewriting, packing, and evaluation on originals and rewrites."""

from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

from loco_ray.config.model import HostedConfig
from loco_ray.english.symmetry import RULES, Rewrite
from loco_ray.errors import InputError
from loco_ray.evaluation.invariance import invariance_metrics
from loco_ray.io.storage import Location
from loco_ray.io.tables import write_rows
from loco_ray.model.engines import ModelPool
from loco_ray.model.hosted import HostedModel
from loco_ray.model.prompts import evaluation_prompt, training_prompts
from loco_ray.problems.answers import chat_question, own_answer_distributions, predicted_label
from loco_ray.problems.pairs import LONE_SENTENCE, Pair, make_controls, make_pairs, sample_pairs, sentences_of
from loco_ray.problems.problem import Problem
from loco_ray.problems.question_only import question_only_accuracy
from loco_ray.progress import warn
from loco_ray.records import Pack
from loco_ray.runs.backend import Backend
from loco_ray.runs.job import Job
from loco_ray.runs.plan import TRAINING_SPLITS
from loco_ray.runs.settings import hosted_endpoint
from loco_ray.runs.tools import rewrite_sentences
from loco_ray.runs.track import Track
from loco_ray.training.packs.pair_packs import problem_packs, texts_of
from loco_ray.training.packs.shards import Summary, write_packs

_COLUMNS = ["set", "id", "rule", "premises", "question", "label", "prediction"]


class _TestSet(NamedTuple):
    originals: list[Problem]
    pairs: list[Pair]
    controls: list[Pair]

    def rows(self, is_asked: Callable[[Problem], bool] = bool) -> Iterator[tuple[str, Problem]]:
        """Each problem that is asked, with the rule that made it."""
        yield from (("", problem) for problem in self.originals if is_asked(problem))
        for pair in self.pairs + self.controls:
            is_lone = not pair.original.premises
            if is_lone and is_asked(pair.original) and is_asked(pair.rewritten):
                yield from ((LONE_SENTENCE, pair.original), (pair.rule, pair.rewritten))
            elif not is_lone and is_asked(pair.rewritten):
                yield pair.rule, pair.rewritten


class ProblemTrack(Track):
    def __init__(self, job: Job, backend: Backend) -> None:
        super().__init__(job, backend)
        assert job.problems and job.config.problems
        self._sets, self._settings = job.problems, job.config.problems
        self._texts = texts_of(job.config.trains_head)
        self._too_long: dict[str, int] = {}

    def packs(self, folder: Location, too_hard: Collection[str]) -> Iterator[Summary]:
        for split in TRAINING_SPLITS:
            if packs := list(self._packs(split)):
                yield write_packs(packs, folder, split, "pairs")

    def pack_notes(self) -> dict[str, Any]:
        return {"too_long": dict(self._too_long)}

    def _packs(self, split: str) -> Iterator[Pack]:
        settings, seed = self._settings, self.config.seed
        problems = self._fitting(split, getattr(self._sets, split))
        pairs = self._pairs(problems, split, settings.pairs_per_problem, settings.train_pairs)
        fitting = [pair for pair in pairs if self._fits(pair.rewritten)]
        if len(fitting) < len(pairs):
            warn(f"{len(pairs) - len(fitting):,} rewrites in {split} pass the token limit, and are left out.")
        unpaired = [] if settings.train_pairs else problems
        return problem_packs(unpaired, fitting, self.config.objectives, settings.pairs_per_pack, seed)

    def _pairs(self, problems: list[Problem], split: str, per_problem: int | None, size: int | None) -> list[Pair]:
        how: dict[str, Any] = {
            "rules": self.job.rewrite_rules(split),
            "sentences": self._settings.sentences_per_pair,
            "form": self._settings.form,
            "seed": self.config.seed,
        }
        if size:
            return sample_pairs(problems, self._rewrites, size, **how)
        return make_pairs(problems, self._rewrites, per_problem=per_problem, **how)

    def evaluate(self, stage: str, model: ModelPool) -> dict[str, Any]:
        for name, test in self._tests.items():
            self._fitting(name, test.originals)
        problems = [problem for problem in self._asked if self._fits(problem)]
        texts = sorted({text for problem in problems for text in self._texts(problem)})
        outputs = dict(zip(texts, model.map(texts, f"Asking the {stage} model", "texts"), strict=True))

        def predict(problem: Problem) -> str:
            own = [outputs[text] for text in self._texts(problem)]
            return predicted_label(
                problem, own if self.config.trains_head else own_answer_distributions([p for p, _ in own])
            )

        return self._measure(stage, {problem: predict(problem) for problem in problems})

    def evaluate_hosted(self, hosted: HostedConfig) -> dict[str, Any]:
        # Replies are kept with the run: an interrupted job continues, and a new one asks afresh.
        model = HostedModel(hosted_endpoint(hosted), self.folder.path)
        questions = [chat_question(problem) for problem in self._asked]
        prompts = [prompt for prompt, _ in questions]
        replies = model.choose(prompts, [list(labels) for _, labels in questions], f"Asking {hosted.model}")
        labels = [reply and labels[reply] for reply, (_, labels) in zip(replies, questions, strict=True)]
        return self._measure("hosted", dict(zip(self._asked, labels, strict=True)))

    @cached_property
    def _rewrites(self) -> dict[str, list[Rewrite]]:
        """Of every split that the job uses, in one pass, and by every rule: the controls need double negation."""
        sentences = []
        for split in self.job.plan.splits:
            for problem in chain.from_iterable(self._sets.named(split).values()):
                sentences += sentences_of(problem)
        return rewrite_sentences(self.backend, sentences, RULES, self.config.symmetry.converses)

    @cached_property
    def _tests(self) -> dict[str, _TestSet]:
        """A pair for every rule that applies, those held out of training too."""
        tests = {}
        for name, problems in self._sets.named(self.config.evaluation.split).items():
            pairs = self._pairs(problems, "test", None, self._settings.test_pairs)
            tests[name] = _TestSet(problems, pairs, make_controls(problems, self._rewrites))
        return tests

    @cached_property
    def _asked(self) -> list[Problem]:
        return list(dict.fromkeys(problem for test in self._tests.values() for _, problem in test.rows()))

    @cached_property
    def _length_test(self) -> tuple[Callable[[str], bool], int]:
        from loco_ray.model.lengths import fit_test

        config = self.config
        prompts = [] if config.trains_head else [*training_prompts(config.prompts), evaluation_prompt(config.prompts)]
        return fit_test(config.model, self._settings.max_tokens, prompts)

    def _fits(self, problem: Problem) -> bool:
        return all(map(self._length_test[0], self._texts(problem)))

    def _fitting(self, name: str, problems: list[Problem]) -> list[Problem]:
        fitting = [problem for problem in problems if self._fits(problem)]
        if len(fitting) < len(problems):
            count = f"{len(problems) - len(fitting):,} of the {len(problems):,} problems in {name}"
            if not fitting:
                raise InputError(
                    f"{count} pass {self._length_test[1]} tokens. Raise problems.max_tokens, or change the model."
                )
            warn(f"{count} pass {self._length_test[1]} tokens, and are left out: none is ever cut.")
        self._too_long[name] = len(problems) - len(fitting)
        return fitting

    def _measure(self, stage: str, predictions: dict[Problem, str | None]) -> dict[str, Any]:
        rows = (
            vars(problem)
            | {"set": name, "rule": rule, "premises": "\n".join(problem.premises), "prediction": predictions[problem]}
            for name, test in self._tests.items()
            for rule, problem in test.rows(predictions.__contains__)
        )
        write_rows(self.job.folder.predictions(stage), _COLUMNS, rows)
        measured = {}
        for name, test in self._tests.items():
            answered = [problem for problem in test.originals if problem in predictions]
            measured[name] = invariance_metrics(*test, predictions) | {
                "question_only_baseline": question_only_accuracy(self._sets.train, answered),
                "too_long": len(test.originals) - len(answered),
                "too_long_rewrites": sum(
                    p.original in predictions and p.rewritten not in predictions for p in test.pairs
                ),
            }
            if measured[name]["collapsed"]:
                warn(
                    f"the {stage} model gives nearly every problem in {name} the same answer, "
                    "so its contradiction rate there means little."
                )
        return {"problems": measured}
