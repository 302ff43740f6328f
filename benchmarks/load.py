"""A bounded load on the HTTP service, on loopback."""

import asyncio
import socket
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import aiohttp

_MALFORMED: list[dict[str, Any]] = [
    {"data": b"{not json", "headers": {"Content-Type": "application/json"}},
    {"json": {"statements": "not a list"}},
    {"json": {"statements": []}},
    {"json": {"statements": ["x" * 5000]}},
    {"json": {"text": "Water is wet."}},
]


class Outcome(NamedTuple):
    p: list[float]
    refusals: list[int]
    """The status of each malformed request."""
    seconds: float


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def run_load(url: str, statements: Sequence[str], clients: int, malformed_every: int = 0) -> Outcome:
    """One statement to a request. One request in `malformed_every` is a bad one."""
    p, refusals, waiting = [0.0] * len(statements), list[int](), iter(enumerate(statements))

    async def client(session: aiohttp.ClientSession) -> None:
        for number, statement in waiting:
            if malformed_every and number % (malformed_every - 1) == 0:
                async with session.post("/score", **_MALFORMED[number % len(_MALFORMED)]) as reply:
                    refusals.append(reply.status)
            async with session.post("/score", json={"statements": [statement]}, raise_for_status=True) as reply:
                p[number] = (await reply.json())["scores"][0]["p"]

    async def all_clients() -> None:
        async with aiohttp.ClientSession(url, timeout=aiohttp.ClientTimeout(120)) as session:
            await asyncio.gather(*(client(session) for _ in range(clients)))

    start = time.perf_counter()
    asyncio.run(all_clients())
    return Outcome(p, refusals, time.perf_counter() - start)
