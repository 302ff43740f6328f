"""Questions' way through a job: the pooled answers are taught back, and agreement is measured before and after."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

from loco_ray.data.questions.question import Question
from loco_ray.evaluation.agreement import QUESTION_KEYS, constant_answer, disputed, question_metrics
from loco_ray.inference.polls import Poll, polls
from loco_ray.io.files import write_json
from loco_ray.io.storage import Location
from loco_ray.io.tables import write_rows
from loco_ray.model.engines import ModelPool
from loco_ray.progress import say, warn
from loco_ray.records import AGREE
from loco_ray.reporting.questions import WORST_SHOWN, side_by_side
from loco_ray.runs.backend import Backend
from loco_ray.runs.job import Job
from loco_ray.runs.plan import TRAINING_SPLITS
from loco_ray.runs.question_data import evaluated
from loco_ray.runs.results import Results
from loco_ray.runs.tools import answer_judge
from loco_ray.runs.track import Track
from loco_ray.scorers.questions import Asker
from loco_ray.scorers.readouts import engine_for
from loco_ray.training.packs.question_packs import question_pack
from loco_ray.training.packs.shards import Summary, write_packs

_SHARPNESS = 4
_KEPT_FOR_EXPORT = 128


class QuestionTrack(Track):
    def __init__(self, job: Job, backend: Backend) -> None:
        super().__init__(job, backend)
        assert job.questions
        self._sets, self._asker = job.questions, Asker()
        self._judge = answer_judge(job.config.correction.nli_model)
        self._polls: dict[str, list[Poll]] = {}
        self._self_taught = 0

    def packs(self, folder: Location, too_hard: Collection[str]) -> Iterator[Summary]:
        targets = self._pooled_targets()
        pack = partial(question_pack, objectives=self.config.objectives, seed=self.config.seed)
        for split in TRAINING_SPLITS:
            questions = self._sets[split]
            packs = [
                pack(askings, {question.answer: 1.0} if question.answer else targets.get(question.id, {}))
                for question, askings in zip(questions, self._asker.askings(questions), strict=True)
            ]
            if any(packs):
                yield write_packs(list(filter(None, packs)), folder, split, "questions")

    def pack_notes(self) -> dict[str, Any]:
        return {"pooled_answers": self._self_taught}

    def _pooled_targets(self) -> dict[str, dict[str, float]]:
        """By id. They come from the base model, once: a model that follows its own drifts to a constant answer."""
        unanswered = [each for split in TRAINING_SPLITS for each in self._sets[split] if not each.answer]
        if not (unanswered and self.config.train.self_training) or set(self.config.objectives) == {AGREE}:
            return {}
        with self.backend.serve(engine_for(self.job.spec("base"), None)) as model:
            found = self._ask(unanswered, model, "Pooling the base model's answers")
        targets = {poll.question.id: target for poll in found if (target := _target(poll))}
        self._self_taught = len(targets)
        say(f"The pooled answers to {len(targets):,} of {len(unanswered):,} questions with no answer are taught back.")
        return targets

    def evaluate(self, stage: str, model: ModelPool) -> dict[str, Any]:
        found = self._polls[stage] = self._ask(evaluated(self._sets, self.config), model, f"Asking the {stage} model")
        rows = list(map(_row, found))
        write_rows(self.folder.predictions(stage), list(rows[0]), rows)
        return question_metrics(found)

    def finish(self, results: Results) -> None:
        first = next(iter(self._polls.values()))
        by_id = {stage: {poll.question.id: poll for poll in found} for stage, found in self._polls.items()}
        worst = [poll.question.id for poll in disputed(first)[:WORST_SHOWN]]
        results.document |= {
            "evaluated": {"split": self.config.evaluation.split, "subjects": len(first), "unit": "question"},
            "baselines": {"constant": constant_answer(first)},
            "worst_questions": [side_by_side({stage: by_id[stage][name] for stage in by_id}) for name in worst],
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

    def _ask(self, questions: list[Question], model: ModelPool, title: str) -> list[Poll]:
        self._asker.model = model
        return polls(questions, self._asker.ask(questions, title), self._judge)


def _row(poll: Poll) -> dict[str, Any]:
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
