"""The way of questions, problems among them, through a job: they are packed, and asked before and after."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

from loco_ray.config.model import HostedConfig
from loco_ray.data.questions.question import Question
from loco_ray.evaluation.agreement import QUESTION_KEYS, constant_answer, disputed, question_metrics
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
from loco_ray.runs.question_data import sample
from loco_ray.runs.settings import hosted_endpoint
from loco_ray.runs.tools import answer_judge
from loco_ray.runs.track import Results, Track
from loco_ray.scorers.questions import Asker
from loco_ray.scorers.readouts import engine_for
from loco_ray.training.packs.question_packs import Lesson, lesson_of, lesson_packs
from loco_ray.training.packs.shards import Summary, write_packs

_SHARPNESS = 4
_KEPT_FOR_EXPORT = 128


class AskingTrack(Track, ABC):
    """The steps that all questions take. A subclass says how they are worded, and how the answers are recorded."""

    packs_name: str

    def __init__(self, job: Job, backend: Backend, asker: Asker) -> None:
        super().__init__(job, backend)
        assert job.questions
        self._sets, self._asker = job.questions, asker
        self._judge = answer_judge(job.config.correction.nli_model)
        self._polls: dict[str, list[Poll]] = {}

    @abstractmethod
    def _packs(self, split: str) -> list[Pack]: ...

    @abstractmethod
    def _tested(self, questions: list[Question]) -> list[Question]:
        """What is asked of one test set."""

    @abstractmethod
    def _record(self, stage: str, found: dict[str, list[Poll]]) -> dict[str, Any]:
        """Writes the stage's predictions, and returns its metrics."""

    def packs(self, folder: Location, too_hard: Collection[str]) -> Iterator[Summary]:
        for split in TRAINING_SPLITS:
            if packs := self._packs(split):
                yield write_packs(packs, folder, split, self.packs_name)

    def _lessons(self, questions: list[Question], pooled: Mapping[str, dict[str, float]]) -> Iterator[Lesson]:
        """Each question with its own answer, or else with the one that `pooled` has for its id."""
        for question, askings in zip(questions, self._asker.askings(questions), strict=True):
            target = {question.answer: 1.0} if question.answer else pooled.get(question.id, {})
            yield lesson_of(askings, target, self.config.seed, self._asker.claims)

    def evaluate(self, stage: str, model: ModelPool) -> dict[str, Any]:
        return self._evaluate(stage, model, self._evaluated)

    def evaluate_hosted(self, hosted: HostedConfig) -> dict[str, Any]:
        # Replies are kept with the run: an interrupted job continues, and a new one asks afresh.
        endpoint = hosted_endpoint(hosted, self.config.prompts.system)
        return self._evaluate("hosted", HostedModel(endpoint, self.folder.path), self._evaluated)

    @cached_property
    def _evaluated(self) -> dict[str, list[Question]]:
        return {name: self._tested(each) for name, each in self._sets.named(self.config.evaluation.split).items()}

    def _evaluate(self, stage: str, model: ModelPool | HostedModel, sets: dict[str, list[Question]]) -> dict[str, Any]:
        found = {name: self._ask(questions, model, f"Asking the {stage} model") for name, questions in sets.items()}
        self._polls[stage] = [poll for each in found.values() for poll in each if not poll.question.original.rule]
        return self._record(stage, found)

    def _ask(self, questions: list[Question], model: ModelPool | HostedModel, title: str) -> list[Poll]:
        self._asker.model = model
        return polls(questions, self._asker.ask(questions, title), self._judge)

    @property
    def _shown(self) -> dict[str, list[Poll]]:
        """The polls that are set side by side. An endpoint is asked in other ways, so its own do not line up."""
        return {stage: found for stage, found in self._polls.items() if stage != "hosted"} or self._polls

    def finish(self, results: Results) -> None:
        first = next(iter(self._shown.values()))
        places = [first.index(poll) for poll in disputed(first)[:WORST_SHOWN]]
        worst = [side_by_side({stage: found[place] for stage, found in self._shown.items()}) for place in places]
        results.document["worst_questions"] = worst


class QuestionTrack(AskingTrack):
    """For `data.questions`."""

    packs_name = "questions"

    def __init__(self, job: Job, backend: Backend) -> None:
        super().__init__(job, backend, Asker())

    def _packs(self, split: str) -> list[Pack]:
        return lesson_packs(self._lessons(getattr(self._sets, split), self._pooled_targets), self.config.objectives)

    def pack_notes(self) -> dict[str, Any]:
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

    def _tested(self, questions: list[Question]) -> list[Question]:
        return sample(questions, self.config.evaluation.subjects, self.config.seed)

    def _record(self, stage: str, found: dict[str, list[Poll]]) -> dict[str, Any]:
        rows = list(map(_question_row, self._polls[stage]))
        write_rows(self.folder.predictions(stage), list(rows[0]), rows)
        return question_metrics(self._polls[stage])

    def finish(self, results: Results) -> None:
        super().finish(results)
        first = next(iter(self._shown.values()))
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


def _question_row(poll: Poll) -> dict[str, Any]:
    """The question's pooled answer, and each metric's counts, which `compare` resamples."""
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
