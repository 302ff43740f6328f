"""The default limits hold in a process that has less memory than a request has bytes."""

import asyncio

import httpx

from loco_ray.config.sections import ServeConfig
from loco_ray.serving.routes import build_api
from tests.capped import needs_a_cap, run_capped


async def eight_gigabytes():
    for _ in range(2**17):
        yield b" " * 2**16


def print_refusals():
    async def send():
        transport = httpx.ASGITransport(build_api(None, ServeConfig(model="any"), None))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return [
                await client.post("/score", content=eight_gigabytes()),
                await client.post("/score", json={"statements": ["x" * 10**6]}),
                await client.post("/score", json={"statements": ["x"] * 200_000}),
                await client.post("/predict", json={"items": ["x"] * 200_000}),
            ]

    for reply in asyncio.run(send()):
        print(reply.status_code, reply.json()["detail"])


@needs_a_cap
def test_requests_past_the_limits():
    done = run_capped("from tests.serving.test_limits import print_refusals; print_refusals()")
    assert done.returncode == 0, done.stderr
    refusals = done.stdout.splitlines()
    assert [refusal[:3] for refusal in refusals] == ["413", "422", "422", "422"]
    causes = ["limit of 1,048,576 bytes", "at most 2000 characters", "at most 256 items", "at most 1024 items"]
    for refusal, cause in zip(refusals, causes, strict=True):
        assert cause in refusal
