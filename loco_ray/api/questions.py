"""Auditing a model on questions, measuring a log of its replies, and giving the pooled answers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from loco_ray.api.inputs import Source, as_columns, as_file, plain_strings
from loco_ray.api.results import Metrics, Rows
from loco_ray.data.questions.question import Question
from loco_ray.data.questions.reading import QuestionFile, read_questions
from loco_ray.errors import InputError
from loco_ray.evaluation.agreement import constant_answer, disputed, question_metrics
from loco_ray.inference.polls import Poll, polls
from loco_ray.io.names import given_names
from loco_ray.io.storage import Location
from loco_ray.io.tables import write_rows
from loco_ray.model.adapters import ScorerSpec
from loco_ray.model.hosted import HostedModel
from loco_ray.model.local_pool import LocalPool
from loco_ray.progress import Bar
from loco_ray.reporting.html import render_report
from loco_ray.reporting.questions import WORST_SHOWN, dispute_summary, question_table, side_by_side
from loco_ray.runs.answering import answering_spec, asker_for
from loco_ray.runs.backend import Backend, session_beside
from loco_ray.runs.tools import answer_judge
from loco_ray.scorers.questions import Asker, logged
from loco_ray.scorers.readouts import engine_for

_QUESTIONS_AT_ONCE = 512


class QuestionMetrics(Metrics):
    def __repr__(self) -> str:
        return question_table({"model": self, **self.baselines})


@dataclass(frozen=True, repr=False)
class QuestionAudit:
    _polls: Sequence[Poll]
    _model: str

    @property
    def metrics(self) -> Metrics:
        return QuestionMetrics(question_metrics(self._polls), {"constant": Metrics(constant_answer(self._polls))})

    @property
    def contradictions(self) -> list[dict[str, Any]]:
        """The questions whose answers disagree, the worst first, each with its askings and what was said."""
        return [side_by_side({"base": poll}) for poll in disputed(self._polls)]

    def __repr__(self) -> str:
        return f"{dispute_summary(len(self._polls), disputed(self._polls))}\n\n{self.metrics}"

    def report(self) -> str:
        """A page of HTML that stands alone."""
        results = {
            "name": "audit",
            "model": {"name": self._model, "revision": None},
            "stages": {"base": question_metrics(self._polls)},
            "baselines": {"constant": constant_answer(self._polls)},
            "worst_questions": self.contradictions[:WORST_SHOWN],
        }
        return render_report(results, [], None)


class PooledAnswer(NamedTuple):
    id: str
    predicted: str | None
    confidence: float | None


class PooledAnswers(Rows[PooledAnswer]):
    _header = PooledAnswer._fields


def audit_questions(
    questions: Source, hosted: HostedModel | None, name: str, system: str | None, columns: Mapping[str, Any] | None
) -> QuestionAudit:
    """The audit of the endpoint if there is one, and otherwise of the local model of that name."""
    asker = Asker(hosted) if hosted else _local_asker(answering_spec(name).with_system(system))
    asker.rewords_problems = True
    listed = _as_questions(questions, columns)
    return QuestionAudit(polls(listed, asker.ask(listed, "Asking the model"), answer_judge()), name)


def measure_responses(questions: Source, columns: Mapping[str, Any] | None) -> Metrics:
    listed = read_questions(as_file(questions, "questions"), as_columns(columns), needs_responses=True)
    return QuestionAudit(polls(listed, list(map(logged, listed)), answer_judge()), "").metrics


class AnsweringModel:
    """A model that answers questions. Its weights are loaded by the first prediction, and kept."""

    def __init__(self, spec: ScorerSpec) -> None:
        self._asker = _local_asker(spec)

    def predict(self, questions: Source, *, columns: Mapping[str, Any] | None = None) -> PooledAnswers:
        """The pooled answer to each question, in order. `questions` is a table, or plain texts."""
        listed = _as_questions(questions, columns)
        found = _streamed(iter(listed), len(listed), self._asker)
        return PooledAnswers(PooledAnswer(poll.question.id, poll.predicted, poll.confidence) for poll in found)


def require_no_abstaining(confidence: float) -> None:
    if confidence:
        raise InputError("abstaining needs a calibrated confidence, and a question's only ranks. Filter by its column.")


def write_answers(file: QuestionFile, spec: ScorerSpec, backend: Backend, out: Location) -> dict[str, int]:
    """Writes a row for each question, a few hundred at a time. Returns how many there were, and how many failed."""
    added, counts = ["predicted", "confidence"], {"questions": file.count, "failed": 0}
    names = given_names(file.table.all_columns.values(), added)
    own = {key: names[name] for key, name in file.table.all_columns.items()}

    def row(poll: Poll) -> dict[str, Any]:
        counts["failed"] += poll.predicted is None
        cells = {name: (poll.question.cells or {}).get(key) for key, name in own.items()}
        return cells | {"predicted": poll.predicted, "confidence": poll.confidence}

    with session_beside(out, backend, spec), backend.serve(engine_for(spec, None)) as model:
        write_rows(out, [*own.values(), *added], map(row, _streamed(iter(file), file.count, asker_for(spec, model))))
    return counts


def _local_asker(spec: ScorerSpec) -> Asker:
    return asker_for(spec, LocalPool(engine_for(spec, None)))


def _streamed(questions: Iterator[Question], count: int, asker: Asker) -> Iterator[Poll]:
    judge = answer_judge()
    with Bar("Predicting", count, "questions") as bar:
        while batch := list(islice(questions, _QUESTIONS_AT_ONCE)):
            yield from polls(batch, asker.ask(batch), judge)
            bar.advance(len(batch))


def _as_questions(source: Source, columns: Mapping[str, Any] | None) -> list[Question]:
    strings, source = plain_strings(source)
    return read_questions(as_file({"question": strings} if strings else source, "questions"), as_columns(columns))
