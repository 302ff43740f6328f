"""The default limits hold in a process that has less memory than a request has bytes."""

import asyncio
import os
import subprocess
import sys

import httpx
import pytest

from loco_ray.config.sections import ServeConfig
from loco_ray.serving.routes import build_api
from tests.conftest import ROOT

CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2**31,) * 2)
from tests.serving.test_limits import print_refusals
print_refusals()
"""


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


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_requests_past_the_limits():
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", CAPPED], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    refusals = done.stdout.splitlines()
    assert [refusal[:3] for refusal in refusals] == ["413", "422", "422", "422"]
    causes = ["limit of 1,048,576 bytes", "at most 2000 characters", "at most 256 items", "at most 1024 items"]
    for refusal, cause in zip(refusals, causes, strict=True):
        assert cause in refusal
