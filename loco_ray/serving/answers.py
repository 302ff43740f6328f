"""What the HTTP service computes: scores, labels and corrected answers."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import isnan
from typing import Any, NamedTuple, TypeVar

from loco_ray.config.data import ColumnsConfig
from loco_ray.config.sections import ServeConfig
from loco_ray.data.dataset import Dataset
from loco_ray.data.fields import FieldReader
from loco_ray.data.items.table import role_of_strings
from loco_ray.data.questions.reading import read_questions
from loco_ray.data.record_tables import known_in, records_of, table_of
from loco_ray.errors import InputError, suggest
from loco_ray.inference.arrangements import ARRANGEMENTS, leaderboard
from loco_ray.inference.matching import Match, for_matching, match
from loco_ray.inference.model import Model
from loco_ray.inference.polls import Poll, polls
from loco_ray.inference.predictions import pair_predictions
from loco_ray.io.cells import text_cell
from loco_ray.io.rows import Table
from loco_ray.records import Belief, Case, Facts, RowId, Unwritten
from loco_ray.rules.cases import Fact, fact_table
from loco_ray.rules.check import require_consistent
from loco_ray.rules.groups import Roster
from loco_ray.rules.policy import Policy
from loco_ray.runs.answering import asker_for
from loco_ray.runs.tools import answer_judge
from loco_ray.runs.tuned import habits_of

T = TypeVar("T")
Rows = list[dict[str, Any]]
Replica = Callable[[Sequence[Any], bool], Awaitable[Any]]
"""Takes what an engine does, and whether to compute it apart from other requests."""

_REMEMBERED_BELIEFS = 500_000
_QUESTIONS_AT_ONCE = 32
_UNASKED = "The model was not asked, since it found a class above this one unlikely."


class Query(NamedTuple):
    """A request to `/predict`."""

    items: list[tuple[str, str]]
    """Each is a subject and a text, of which one may be empty."""
    abstain_below: float = 0
    pairs: Sequence[tuple[str, str]] = ()
    context: str = ""
    facts: Sequence[Fact] = ()
    fields: Sequence[dict[str, Any]] = ()
    """Each item's other keys."""
    leaderboard: bool = False
    has_texts: bool = False
    """Whether an item has the key `text`, as a table may have the column. A policy then asks nothing of an id."""


class Labels(NamedTuple):
    predictions: Sequence[Any]
    """Each is a `Prediction`, a `PairPrediction` or `Decided`."""
    arrangements: dict[str, Rows]
    """The `ranking` and the `clusters`, where the rules make them."""


class Answerer:
    """A predicate is always answered together with all those that the rules connect it to, whichever were asked."""

    def __init__(
        self,
        replica: Any,
        model: Model,
        config: ServeConfig,
        replica_fault: Callable[[], str | None] = lambda: None,
    ) -> None:
        """Everything is compiled here, before the first request. A service with no rules has an empty rule base.

        `replica` is a `Replica`, or None for a policy with no model.
        """
        self._replica, self._replica_fault, self._config = replica, replica_fault, config
        self._pool = _BlockingPool(replica)
        self._model = replace(model, pool=self._pool)
        self._rule_base = model.rule_base
        self._asker, self._judge = asker_for(model.spec, self._pool), answer_judge()
        self._habits = habits_of(model.spec)
        self._field_reader = FieldReader(self.policy, {name: name for name in self.policy.fields}, model.spec.columns)
        self._threads = ThreadPoolExecutor(config.max_queue)  # So that a slow request holds up no other.
        self._settled: OrderedDict[tuple[str, str], asyncio.Task[dict[str, Belief]]] = OrderedDict()
        largest = max((len(component.predicates) for component in self._rule_base.components), default=1)
        self._capacity = max(1, _REMEMBERED_BELIEFS // largest)
        self._model.under(self._rule_base.of_one).prepare()

    async def fault(self) -> str | None:
        """Why no request could be answered now, if none could."""
        return await asyncio.to_thread(self._replica_fault)

    async def score(self, statements: list[str]) -> list[float]:
        if not self._model.spec.model.name:
            raise InputError("this service has no model. Use /predict.")
        if self._model.spec.model.readout != "ask":
            raise InputError("this model has a head, which scores no sentence. Use /predict.")
        return [p for p, _ in await _reply(self._replica, statements, alone=False)]

    async def predict(self, query: Query) -> Labels:
        self._require_rules()
        has_pairs = bool(query.pairs) or any(fact.object for fact in query.facts)
        model = self._model.under(self._rule_base.in_use(has_pairs)).abstaining_below(query.abstain_below)
        facts = await self._in_thread(self._checked, query.facts)
        known = self._known(query)
        if model.rule_base.relates:
            return await self._in_thread(_relate, model, self._group(query), facts, query.leaderboard)
        if query.pairs or query.context:
            raise InputError("body: pairs and context are for relations, and this rule base uses none.")
        predictions: list[Any] = []
        cases, work = (
            self._cases(query, known),
            model.decide if model.rule_base.policy.decisions else model.predict,
        )
        for number, case in enumerate(cases):
            if fault := model.fault_of(case, facts):
                raise InputError(f"body.items.{number}: {fault}")
        for batch in model.batches(cases):  # So that a large request lets others in between.
            predictions += await self._in_thread(work, batch, facts)
        return Labels(predictions, {})

    async def answer_questions(self, rows: Rows) -> list[Poll]:
        if not self._model.spec.model.name or not (self._model.spec.model.readout == "ask" or self._asker.claims):
            raise InputError("body.questions: this service has no language model to ask.")
        table = Table("body.questions", None, {key: key for row in rows for key in row}, enumerate(rows, 1))
        questions = await self._in_thread(read_questions, table)
        found = []
        for start in range(0, len(questions), _QUESTIONS_AT_ONCE):  # So that a large request lets others in between.
            batch = questions[start : start + _QUESTIONS_AT_ONCE]
            found += await self._in_thread(polls, batch, await self._in_thread(self._asker.ask, batch), self._judge)
        return found

    async def match(self, items: Rows, against: Rows, facts: Rows, abstain_below: float = 0) -> list[Match]:
        if not self._rule_base.relations or self._rule_base.of_one.predicates:  # Or its replicas give no vectors.
            raise InputError("body.against: matching needs a service whose rules have only a relation to match by.")
        model = for_matching(self._model.abstaining_below(abstain_below))
        (relation,) = model.rule_base.relations
        left, right = records_of(table_of("body.items", items), table_of("body.against", against), ColumnsConfig())
        known = known_in(table_of("body.facts", facts), left, right, relation) if facts else {}
        return (await self._in_thread(match, model, left, right, known, partial(model.vectors, keeps=False)))[0]

    async def answer(self, subject: str, predicates: list[str] | None) -> list[Belief]:
        """As `predict` answers a name that comes alone, with no fields."""
        self._require_rules()
        rule_base = self._rule_base.of_one
        if not (self._model.asks and rule_base.predicates):
            raise InputError("this service has no model, or nothing to ask it of one subject. Use /predict.")
        if self._model.spec.texts:
            raise InputError("this model was tuned on texts, and knows nothing of a name. Use /predict.")
        subject, names = text_cell(subject), list(rule_base.predicates)
        if predicates:
            names = [self._rule_base.resolve(text_cell(written)) or written for written in predicates]
        for name in names:
            if name in self.policy or name in self._rule_base.relations:
                raise InputError(f"{name!r} needs more than a name. Use /predict.")
            self._require_row(subject, name)
        beliefs: dict[str, Belief] = {}
        for first in dict.fromkeys(rule_base.connected(name)[0] for name in names):
            # Shielded, because other requests may be waiting for the same work.
            beliefs |= await asyncio.shield(self._settling(subject, first))
        return [beliefs[name] for name in names]

    @property
    def policy(self) -> Policy:
        return self._rule_base.policy

    def _known(self, query: Query) -> list[dict[str, bool]]:
        known, fields = [], self.policy.fields
        for number, cells in enumerate(query.fields or [{}] * len(query.items)):
            try:
                if stray := next((key for key in cells if key not in fields), None):
                    raise InputError(f"{stray!r} is not a field.{suggest(stray, ['subject', 'text', *fields])}")
                known.append(self._field_reader.known(cells))
            except InputError as error:
                cause = str(error).partition(" Say which")[0]  # A request has no such flag.
                raise InputError(f"body.items.{number}: {cause}") from None
        return known

    def _cases(self, query: Query, known: list[dict[str, bool]]) -> list[Case]:
        cases: list[Case] = []
        needs_texts = self._habits.told == "texts" or (query.has_texts and self.policy.decisions)
        for number, ((subject, text), own) in enumerate(zip(query.items, known, strict=True)):
            if not (text or subject) or (needs_texts and not text):
                if not self.policy.decisions:
                    raise InputError(f"body.items.{number}: the item needs a text.")
                cases.append(Unwritten.about(text_cell(subject) or str(number + 1), own))
            elif self._habits.told == "names" or not text:
                cases.append(Case.about(text_cell(subject or text), own))
            else:
                cases.append(Case.about(text_cell(subject) or str(number + 1), own, text))
        return cases

    def _group(self, query: Query) -> Roster:
        """The items are one group. With no pairs listed, all are answered."""
        roster = Roster(contexts={"": query.context} if query.context else {})
        are_texts = role_of_strings((text for _, text in query.items), self._habits) == "text"
        for number, (subject, text) in enumerate(query.items):
            is_name = self._habits.told == "names" or not text or not (subject or are_texts)
            name = text_cell(subject or text) if is_name else text_cell(subject) or str(number + 1)
            if not name or ("", name) in roster.texts:
                raise InputError(f"body.items.{number}: each item needs a subject or a text, and its own name.")
            roster.texts["", name] = "" if is_name else text
        if roster.has_texts and not all(roster.texts.values()):
            raise InputError("body.items: either every item has a text, or none has.")
        for number, pair in enumerate(query.pairs):
            subject, other = map(text_cell, pair)
            if subject == other or not roster.texts.keys() >= {("", subject), ("", other)}:
                raise InputError(f"body.pairs.{number}: expected the subjects of two different items.")
            roster.pairs.append(RowId(subject, "", other))
        if roster.pair_count > self._config.max_items:
            raise InputError(f"body: {roster.pair_count:,} pairs are over the limit of {self._config.max_items:,}.")
        return roster

    def _checked(self, facts: Sequence[Fact]) -> Facts:
        named: dict[RowId, Fact] = {}
        for number, fact in enumerate(facts):
            fact = fact._replace(predicate=self._rule_base.resolve(fact.predicate) or fact.predicate)
            self._require_row(fact.subject, fact.predicate, fact.object)
            if named.setdefault(fact.row, fact) != fact:
                raise InputError(f"body.facts.{number}: an earlier fact gives it the other value.")
        if named:
            require_consistent(self._rule_base, list(named.values()), "body.facts")
        return fact_table(named.values())

    def _require_row(self, subject: str, predicate: str, other: str = "") -> None:
        if problem := self._rule_base.row_problem(subject, predicate, other):
            raise InputError(problem.replace(self._rule_base.source, "the rule base"))

    def _require_rules(self) -> None:
        if not (self._rule_base.predicates or self.policy):
            raise InputError(
                "this service was started without a rule base, so it can only score statements and answer questions."
            )

    def _settling(self, subject: str, predicate: str) -> asyncio.Task[dict[str, Belief]]:
        key = (subject, predicate)
        task = self._settled.pop(key, None)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = asyncio.create_task(self._in_thread(self._settle, subject, predicate))
        self._settled[key] = task
        if len(self._settled) > self._capacity:
            self._settled.popitem(last=False)
        return task

    def _settle(self, subject: str, predicate: str) -> dict[str, Belief]:
        model, doubt = self._model.under(self._rule_base.of_one), self._config.abstain_below
        beliefs = model.answer([Case.about(subject)], around=[predicate], explains=True, doubt_below=doubt).beliefs
        return {each.predicate: replace(each, reason=_UNASKED) if isnan(each.p) else each for each in beliefs}

    async def _in_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        self._pool.loop = asyncio.get_running_loop()
        return await self._pool.loop.run_in_executor(self._threads, partial(work, *arguments))


def _relate(model: Model, roster: Roster, facts: Facts, with_leaderboard: bool) -> Labels:
    answered = model.answer(Dataset(model.rule_base, roster).cases(), facts)
    asked = answered.beliefs.that_were_asked()
    arrangements = {"leaderboard": leaderboard(model.rule_base, asked)} if with_leaderboard else {}
    for kind in ("ranking", "clusters"):
        with suppress(InputError):  # The rules make no such relation.
            arrangements[kind] = ARRANGEMENTS[kind](model.rule_base, asked)
    return Labels(pair_predictions(answered.labelled, roster.pairs, model.abstain_below), arrangements)


class _BlockingPool:
    """The replicas, for a thread other than the event loop's."""

    loop: asyncio.AbstractEventLoop

    def __init__(self, replica: Replica) -> None:
        self._replica = replica

    def map(self, items: Sequence[Any], title: str = "", unit: str = "statements", per_request: int = 0) -> list[Any]:
        return asyncio.run_coroutine_threadsafe(_reply(self._replica, items, alone=True), self.loop).result()


async def _reply(replica: Replica, items: Sequence[Any], alone: bool) -> list[Any]:
    reply = await replica(items, alone)
    if isinstance(reply, InputError):
        raise reply
    return reply
