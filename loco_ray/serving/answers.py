"""What the HTTP service computes: scores, and corrected answers that agree from one request to the next."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from loco_ray.config.sections import CorrectionConfig, PromptFormat, ServeConfig
from loco_ray.correction.corrector import Resources
from loco_ray.correction.exact import ExactCorrector
from loco_ray.errors import InputError
from loco_ray.evaluation.asking import AskingScorer
from loco_ray.evaluation.predict import as_beliefs, predict
from loco_ray.io.files import default_cache_dir
from loco_ray.logic.cache import CircuitCache
from loco_ray.records import Belief, Case
from loco_ray.rules.rulebase import RuleBase

Replica = Callable[[Sequence[Any], bool], Awaitable[Any]]
"""Takes what an engine does, and whether to compute it apart from other requests."""

_REMEMBERED_BELIEFS = 500_000


class Answerer:
    """A predicate is always answered together with all those that the rules connect it to, whichever were asked."""

    def __init__(self, replica: Replica, prompt: PromptFormat, rule_base: RuleBase | None, config: ServeConfig) -> None:
        self._replica, self._prompt, self._rule_base = replica, prompt, rule_base
        self._settled: OrderedDict[tuple[str, str], asyncio.Task[dict[str, Belief]]] = OrderedDict()
        self._waiting_threads = ThreadPoolExecutor(config.max_queue)
        self._correcting_thread = ThreadPoolExecutor(1)
        if rule_base:
            settings = CorrectionConfig(abstain_below=config.abstain_below)
            self._corrector = ExactCorrector(Resources(rule_base, CircuitCache(default_cache_dir()), settings))
            largest = max((len(component.predicates) for component in rule_base.components), default=1)
            self._capacity = max(1, _REMEMBERED_BELIEFS // largest)

    async def score(self, statements: list[str]) -> list[float]:
        return [p for p, _ in await _reply(self._replica, statements, alone=False)]

    async def answer(self, subject: str, predicates: list[str] | None) -> list[Belief]:
        if not self._rule_base:
            raise InputError("this service was started without a rule base, so it can only score statements.")
        names = predicates or list(self._rule_base.predicates)
        for name in names:
            if problem := self._rule_base.row_problem(subject, name):
                raise InputError(problem.replace(self._rule_base.source, "the rule base"))
        beliefs: dict[str, Belief] = {}
        for first in dict.fromkeys(self._rule_base.connected(name)[0] for name in names):
            # Shielded, because other requests may be waiting for the same work.
            beliefs |= await asyncio.shield(self._settling(subject, first))
        return [beliefs[name] for name in names]

    def _settling(self, subject: str, predicate: str) -> asyncio.Task[dict[str, Belief]]:
        key = (subject, predicate)
        task = self._settled.pop(key, None)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = asyncio.create_task(self._settle(subject, predicate))
        self._settled[key] = task
        if len(self._settled) > self._capacity:
            self._settled.popitem(last=False)
        return task

    async def _settle(self, subject: str, predicate: str) -> dict[str, Belief]:
        assert self._rule_base
        loop = asyncio.get_running_loop()
        scorer = AskingScorer(_BlockingPool(self._replica, loop), self._rule_base, self._prompt)
        ask = partial(predict, scorer, self._rule_base, [Case.about(subject)], around=[predicate])
        beliefs = as_beliefs(self._rule_base, await loop.run_in_executor(self._waiting_threads, ask))
        corrected = await loop.run_in_executor(self._correcting_thread, self._corrector, beliefs)
        return {belief.predicate: belief for belief in corrected}


class _BlockingPool(NamedTuple):
    """The replicas, for a thread other than the event loop's."""

    replica: Replica
    loop: asyncio.AbstractEventLoop

    def map(self, items: Sequence[Any], title: str = "", unit: str = "statements", per_request: int = 0) -> list[Any]:
        return asyncio.run_coroutine_threadsafe(_reply(self.replica, items, alone=True), self.loop).result()


async def _reply(replica: Replica, items: Sequence[Any], alone: bool) -> list[Any]:
    reply = await replica(items, alone)
    if isinstance(reply, InputError):
        raise reply
    return reply
