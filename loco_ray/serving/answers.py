"""What the HTTP service computes: scores, labels, and corrected answers that agree from one request to the next."""

import asyncio
import math
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from scipy.special import expit

from loco_ray.config.correction import CorrectionConfig
from loco_ray.config.sections import ServeConfig
from loco_ray.correction.arrangements import ARRANGEMENTS
from loco_ray.correction.corrector import Resources
from loco_ray.correction.exact import ExactCorrector
from loco_ray.errors import InputError
from loco_ray.evaluation.predict import as_beliefs
from loco_ray.evaluation.top_down import UNASKED_LOG_ODDS
from loco_ray.io.cells import text_cell
from loco_ray.io.files import default_cache_dir
from loco_ray.logic.cache import CircuitCache
from loco_ray.pipeline.predictor import Prediction, Predictor
from loco_ray.pipeline.relating import Related, ask_groups, pair_predictions
from loco_ray.pipeline.tuned import habits_of
from loco_ray.records import Belief, Case, RowId
from loco_ray.rules.formats.item_table import role_of_strings
from loco_ray.rules.groups import Roster

T = TypeVar("T")
Replica = Callable[[Sequence[Any], bool], Awaitable[Any]]
"""Takes what an engine does, and whether to compute it apart from other requests."""

_REMEMBERED_BELIEFS = 500_000
_UNASKED = "The model was not asked, since it found a class above this one unlikely."


class Answerer:
    """A predicate is always answered together with all those that the rules connect it to, whichever were asked."""

    def __init__(
        self,
        replica: Replica,
        predictor: Predictor,
        config: ServeConfig,
        replica_fault: Callable[[], str | None] = lambda: None,
    ) -> None:
        """Everything is compiled here, before the first request. A service with no rules has an empty rule base."""
        self._replica, self._replica_fault = replica, replica_fault
        self._pool = _BlockingPool(replica)
        self._predictor = replace(predictor, pool=self._pool)
        self._rule_base = predictor.rule_base
        self._reads_names = habits_of(predictor.spec).told == "names"
        self._most_pairs = config.max_items
        self._threads = ThreadPoolExecutor(config.max_queue)  # So that a slow request holds up no other.
        self._settled: OrderedDict[tuple[str, str], asyncio.Task[dict[str, Belief]]] = OrderedDict()
        largest = max((len(component.predicates) for component in self._rule_base.components), default=1)
        self._capacity = max(1, _REMEMBERED_BELIEFS // largest)
        settings = CorrectionConfig(abstain_below=config.abstain_below, negation_weight=predictor.negation_weight)
        circuits = CircuitCache(default_cache_dir(), self._rule_base.limits)
        self._corrector = ExactCorrector(Resources(self._rule_base, circuits, settings))
        self._corrector.prepare()
        self._predictor.prepare()

    async def fault(self) -> str | None:
        """Why no request could be answered now, if none could."""
        return await asyncio.to_thread(self._replica_fault)

    async def score(self, statements: list[str]) -> list[float]:
        if self._predictor.spec.model.readout != "ask":
            raise InputError("this model has a head, which scores no sentence. Use /predict.")
        return [p for p, _ in await _reply(self._replica, statements, alone=False)]

    async def predict(self, items: list[tuple[str, str]], abstain_below: float) -> list[Prediction]:
        """Each item is a subject and a text, of which one may be empty."""
        self._require_rules()
        cases = []
        for number, (subject, text) in enumerate(items):
            if not (text or subject) or (self._predictor.spec.texts and not text):
                raise InputError(f"body.items.{number}: the item needs a text.")
            is_name = self._reads_names or not text
            cases.append(Case.about(text_cell(subject or text)) if is_name else Case.about(f"item {number}", text=text))
        abstaining, size = self._predictor.abstaining_below(abstain_below), self._predictor.batch_size
        predictions = []
        for start in range(0, len(cases), size):  # So that a large request lets others in between.
            batch = cases[start : start + size]
            scores = await self._in_thread(self._predictor.score, batch)
            predictions += await self._in_thread(abstaining.decide, batch, scores)
        return predictions

    @property
    def relates(self) -> bool:
        return self._rule_base.relates

    async def relate(self, items: list[tuple[str, str]], pairs: list[tuple[str, str]], context: str) -> Related:
        """The items are one group. With no pairs listed, all are answered."""
        roster = Roster(contexts={"": context} if context else {})
        for number, (subject, text) in enumerate(items):
            is_name = self._reads_names or not text or (not subject and not self._reads_texts(items))
            name = text_cell(subject or text) if is_name else text_cell(subject) or str(number + 1)
            if not name or ("", name) in roster.texts:
                raise InputError(f"body.items.{number}: each item needs a subject or a text, and its own name.")
            roster.texts["", name] = "" if is_name else text
        if roster.has_texts and not all(roster.texts.values()):
            raise InputError("body.items: either every item has a text, or none has.")
        for number, pair in enumerate(pairs):
            subject, other = map(text_cell, pair)
            if subject == other or not roster.texts.keys() >= {("", subject), ("", other)}:
                raise InputError(f"body.pairs.{number}: expected the subjects of two different items.")
            roster.pairs.append(RowId(subject, "", other))
        if roster.pair_count > self._most_pairs:
            raise InputError(f"body: {roster.pair_count:,} pairs are over the limit of {self._most_pairs:,}.")
        return await self._in_thread(self._relate, roster)

    def _reads_texts(self, items: list[tuple[str, str]]) -> bool:
        return role_of_strings((text for _, text in items), habits_of(self._predictor.spec)) == "text"

    def _relate(self, roster: Roster) -> Related:
        corrected = self._corrector(ask_groups(self._predictor, roster))
        arrangements = {}
        for kind, arrange in ARRANGEMENTS.items():
            with suppress(InputError):  # The rules make no such relation.
                arrangements[kind] = arrange(self._rule_base, corrected)
        return Related(pair_predictions(corrected, roster.pairs), arrangements)

    def _is_related(self, name: str) -> bool:
        in_rules = (each.relates for each in self._rule_base.components if name in each.predicates)
        return self.relates and (name in self._rule_base.relations or any(in_rules))

    async def answer(self, subject: str, predicates: list[str] | None) -> list[Belief]:
        self._require_rules()
        if self._predictor.spec.texts:
            raise InputError("this model was tuned on texts, and knows nothing of a name. Use /predict.")
        subject = text_cell(subject)
        names = list(self._rule_base.predicates)
        if predicates:
            names = [self._rule_base.resolve(text_cell(written)) or written for written in predicates]
        for name in names:
            if self._is_related(name):
                raise InputError(f"the answer to {name!r} depends on other entities. Send them together to /predict.")
            if problem := self._rule_base.row_problem(subject, name):
                raise InputError(problem.replace(self._rule_base.source, "the rule base"))
        beliefs: dict[str, Belief] = {}
        for first in dict.fromkeys(self._rule_base.connected(name)[0] for name in names):
            # Shielded, because other requests may be waiting for the same work.
            beliefs |= await asyncio.shield(self._settling(subject, first))
        return [beliefs[name] for name in names]

    def _require_rules(self) -> None:
        if not self._rule_base.predicates:
            raise InputError("this service was started without a rule base, so it can only score statements.")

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
        scores = self._predictor.score([Case.about(subject)], around=[predicate])
        beliefs = as_beliefs(self._rule_base, scores)
        asked = set(scores[0].predicates)
        unasked = [name for name in self._rule_base.connected(predicate) if name not in asked]
        stand_in = float(expit(UNASKED_LOG_ODDS))
        beliefs += [Belief(subject, name, stand_in, text=self._rule_base.say(subject, name)) for name in unasked]
        settled = {belief.predicate: belief for belief in self._corrector.apart_from_others(beliefs)}
        return settled | {name: replace(settled[name], p=math.nan, reason=_UNASKED) for name in unasked}

    async def _in_thread(self, work: Callable[..., T], *arguments: Any) -> T:
        self._pool.loop = asyncio.get_running_loop()
        return await self._pool.loop.run_in_executor(self._threads, partial(work, *arguments))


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
