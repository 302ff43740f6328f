"""What the HTTP service computes: scores, and corrected answers that agree from one request to the next."""

import asyncio
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from loco_ray.correction.exact import ExactCorrector
from loco_ray.errors import InputError
from loco_ray.records import Belief
from loco_ray.rules.rulebase import RuleBase

Ask = Callable[[list[str], bool], Awaitable[Any]]
"""A model replica: statements, and whether to score them apart from other requests."""

_REMEMBERED_BELIEFS = 500_000


class Answerer:
    """A predicate is always answered together with all those that the rules connect it to, whichever were asked."""

    def __init__(self, ask: Ask, rule_base: RuleBase | None, corrector: ExactCorrector | None) -> None:
        self._ask, self._rule_base, self._corrector = ask, rule_base, corrector
        scopes = map(tuple, corrector.scopes) if corrector else ()
        self._scopes = {name: scope for scope in scopes for name in scope}
        self._settled: OrderedDict[tuple[str, str], asyncio.Task[dict[str, Belief]]] = OrderedDict()
        self._capacity = max(1, _REMEMBERED_BELIEFS // max(map(len, self._scopes.values()), default=1))
        self._thread = ThreadPoolExecutor(1)

    async def score(self, statements: list[str], alone: bool = False) -> list[float]:
        reply = await self._ask(statements, alone)
        if isinstance(reply, InputError):
            raise reply
        return [p for p, _ in reply]

    async def answer(self, subject: str, predicates: list[str] | None) -> list[Belief]:
        if not self._rule_base:
            raise InputError("this service was started without a rule base, so it can only score statements.")
        names = predicates or list(self._rule_base.predicates)
        for name in names:
            if problem := self._rule_base.row_problem(subject, name):
                raise InputError(problem.replace(self._rule_base.source, "the rule base"))
        scopes = {scope[0]: scope for scope in (self._scopes.get(name, (name,)) for name in names)}
        beliefs: dict[str, Belief] = {}
        for scope in scopes.values():
            # Shielded, because other requests may be waiting for the same work.
            beliefs |= await asyncio.shield(self._settling(subject, scope))
        return [beliefs[name] for name in names]

    def _settling(self, subject: str, scope: tuple[str, ...]) -> asyncio.Task[dict[str, Belief]]:
        key = (subject, scope[0])
        task = self._settled.pop(key, None)
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = asyncio.create_task(self._settle(subject, scope))
        self._settled[key] = task
        if len(self._settled) > self._capacity:
            self._settled.popitem(last=False)
        return task

    async def _settle(self, subject: str, scope: tuple[str, ...]) -> dict[str, Belief]:
        assert self._rule_base and self._corrector
        texts = [self._rule_base.say(subject, name, true) for name in scope for true in (True, False)]
        p = await self.score(texts, alone=True)
        beliefs = [Belief(subject, *row) for row in zip(scope, p[::2], p[1::2], texts[::2], strict=True)]
        corrected = await asyncio.wrap_future(self._thread.submit(self._corrector, beliefs))
        return {belief.predicate: belief for belief in corrected}
