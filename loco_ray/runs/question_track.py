"""The way of questions, problems among them, through a job: they are packed, and asked before and after."""

from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Any

from loco_ray.config.model import HostedConfig
from loco_ray.data.questions.question import Question, count_rewrites
from loco_ray.evaluation.agreement import QUESTION_KEYS, constant_answer, disputed, problem_metrics, question_metrics
from loco_ray.evaluation.comparison.tallies import PROBLEM_COLUMNS
from loco_ray.evaluation.question_only import question_only_accuracy
from loco_ray.inference.polls import Poll, polls
from loco_ray.io.files import write_json
from loco_ray.io.storage import Location
from loco_ray.io.tables import write_rows
from loco_ray.model.engines import ModelPool
from loco_ray.model.hosted import HostedModel
from loco_ray.progress import say, warn
from loco_ray.records import AGREE, Pack
from loco_ray.reporting.questions import WORST_SHOWN, side_by_side
from loco_ray.runs.backend import Backend
from loco_ray.runs.job import Job
from loco_ray.runs.plan import TRAINING_SPLITS
from loco_ray.runs.problem_wordings import ProblemWordings
from loco_ray.runs.question_data import sample
from loco_ray.runs.results import Results
from loco_ray.runs.settings import hosted_endpoint
from loco_ray.runs.tools import answer_judge
from loco_ray.runs.track import Track
from loco_ray.scorers.claims import AsClaims
from loco_ray.scorers.questions import Asker
from loco_ray.scorers.readouts import engine_for
from loco_ray.training.packs.pair_packs import problem_packs
from loco_ray.training.packs.question_packs import question_pack
from loco_ray.training.packs.shards import Summary, write_packs

_SHARPNESS = 4
_KEPT_FOR_EXPORT = 128


class QuestionTrack(Track):
    def __init__(self, job: Job, backend: Backend) -> None:
        super().__init__(job, backend)
        assert job.questions
        self._sets = job.questions
        self._problems = ProblemWordings(job, backend) if job.config.problems else None
        self._asker = Asker(varies=not self._problems)
        self._judge = answer_judge(job.config.correction.nli_model)
        self._polls: dict[str, list[Poll]] = {}

    def packs(self, folder: Location, too_hard: Collection[str]) -> Iterator[Summary]:
        for split in TRAINING_SPLITS:
            if packs := list(self._packs(split)):
                yield write_packs(packs, folder, split, "pairs" if self._problems else "questions")

    def _packs(self, split: str) -> Iterator[Pack]:
        objectives, seed, questions = self.config.objectives, self.config.seed, getattr(self._sets, split)
        if problems := self._problems:
            yield from problem_packs(problems.trained(split), objectives, problems.settings.pairs_per_pack, seed)
            return
        for question, askings in zip(questions, self._asker.askings(questions), strict=True):
            target = {question.answer: 1.0} if question.answer else self._pooled_targets.get(question.id, {})
            if pack := question_pack(askings, target, objectives, seed):
                yield pack

    def pack_notes(self) -> dict[str, Any]:
        if self._problems:
            return {"too_long": dict(self._problems.too_long)}
        return {"pooled_answers": len(self._pooled_targets)}

    @cached_property
    def _pooled_targets(self) -> dict[str, dict[str, float]]:
        """By id. They come from the base model, once: a model that follows its own drifts to a constant answer."""
        unanswered = [each for each in self._sets.train + self._sets.validation if not each.answer]
        if not (unanswered and self.config.train.self_training) or set(self.config.objectives) == {AGREE}:
            return {}
        with self.backend.serve(engine_for(self.job.spec("base"), None)) as model:
            found = self._ask(unanswered, model, "Pooling the base model's answers")
        targets = {poll.question.id: target for poll in found if (target := _target(poll))}
        say(f"The pooled answers to {len(targets):,} of {len(unanswered):,} questions with no answer are taught back.")
        return targets

    def evaluate(self, stage: str, model: ModelPool) -> dict[str, Any]:
        if not self._problems:
            return self._evaluate(stage, model, self._evaluated)
        fitting = {name: self._problems.fitting(name, questions) for name, questions in self._evaluated.items()}
        return self._evaluate(stage, AsClaims(model, self.config.trains_head), fitting)

    def evaluate_hosted(self, hosted: HostedConfig) -> dict[str, Any]:
        # Replies are kept with the run: an interrupted job continues, and a new one asks afresh.
        endpoint = hosted_endpoint(hosted, self.config.prompts.system)
        return self._evaluate("hosted", HostedModel(endpoint, self.folder.path), self._evaluated)

    @cached_property
    def _evaluated(self) -> dict[str, list[Question]]:
        sets = self._sets.named(self.config.evaluation.split)
        if self._problems:
            return {name: self._problems.tested(problems) for name, problems in sets.items()}
        return {name: sample(each, self.config.evaluation.subjects, self.config.seed) for name, each in sets.items()}

    def _evaluate(self, stage: str, model: ModelPool | HostedModel, sets: dict[str, list[Question]]) -> dict[str, Any]:
        found = {name: self._ask(questions, model, f"Asking the {stage} model") for name, questions in sets.items()}
        own = self._polls[stage] = [poll for each in found.values() for poll in each if not poll.question.original.rule]
        if not self._problems:
            rows = list(map(_question_row, own))
            write_rows(self.folder.predictions(stage), list(rows[0]), rows)
            return question_metrics(own)
        rows = [row for name in found for poll in found[name] for row in _problem_rows(name, poll)]
        write_rows(self.folder.predictions(stage), PROBLEM_COLUMNS, rows)
        return {"problems": {name: self._measure_problems(stage, name, found[name]) for name in found}}

    def _measure_problems(self, stage: str, name: str, found: list[Poll]) -> dict[str, Any]:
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

    def finish(self, results: Results) -> None:
        # An endpoint is asked in other ways, so its answers do not line up with those of the job's own model.
        shown = [stage for stage in self._polls if stage != "hosted"] or ["hosted"]
        first = self._polls[shown[0]]
        places = [first.index(poll) for poll in disputed(first)[:WORST_SHOWN]]
        worst = [side_by_side({stage: self._polls[stage][place] for stage in shown}) for place in places]
        results.document["worst_questions"] = worst
        if self._problems:
            return
        results.document |= {
            "evaluated": {"split": self.config.evaluation.split, "subjects": len(first), "unit": "question"},
            "baselines": {"constant": constant_answer(first)},
        }
        stages = results.document["stages"]
        if {"base", "tuned"} <= stages.keys() and "accuracy" in stages["base"]:
            before, after = (stages[stage]["accuracy"]["value"] for stage in ("base", "tuned"))
            if after < before:
                warn(f"accuracy fell in tuning, from {before:.3f} to {after:.3f}.")
        # An export is checked on these. A free answer is scored as its pooled text.
        askings = [(poll.answers[0].asking, poll.predicted) for poll in first[:_KEPT_FOR_EXPORT]]
        kept = [each if each.options else each._replace(options=(said or "?",)) for each, said in askings]
        write_json(self.folder.askings, kept)

    def _ask(self, questions: list[Question], model: ModelPool | HostedModel, title: str) -> list[Poll]:
        self._asker.model = model
        return polls(questions, self._asker.ask(questions, title), self._judge)


def _problem_rows(name: str, poll: Poll) -> Iterator[dict[str, Any]]:
    problem = poll.question
    for wording, answered in zip(problem.wordings, poll.answers, strict=True):
        label, prediction = problem.label(problem.answer), problem.label(answered.said)
        cells = (name, problem.id, wording.rule, wording.context, wording.text, label, prediction)
        yield dict(zip(PROBLEM_COLUMNS, cells, strict=True))


def _question_row(poll: Poll) -> dict[str, Any]:
    """With each metric's counts, which `compare` resamples."""
    question, metrics = poll.question, question_metrics([poll])
    row = {"id": question.id, "question": question.wordings[0].text, "answer": question.answer}
    counts = {
        f"{key}_{part}": metrics.get(key, {}).get(part, 0) for key in QUESTION_KEYS for part in ("count", "total")
    }
    return row | {"predicted": poll.predicted, "confidence": poll.confidence} | counts


def _target(poll: Poll) -> dict[str, float]:
    """The pooled distribution, sharpened; or a free answer that most replies agree with."""
    if not poll.question.options:
        return {poll.predicted: 1.0} if poll.predicted and poll.shares[poll.predicted] > 0.5 else {}
    total = sum(share**_SHARPNESS for share in poll.shares.values())
    return {option: share**_SHARPNESS / total for option, share in poll.shares.items()}
