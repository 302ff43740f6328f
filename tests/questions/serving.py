"""The HTTP service's own routes, in this process."""

import asyncio

import httpx

from loco_ray.config.sections import ServeConfig
from loco_ray.model.engines import answer_together
from loco_ray.runtime.service import read_service_inputs
from loco_ray.scorers.readouts import engine_for
from loco_ray.serving.answers import Answerer
from loco_ray.serving.routes import build_api


def poster(**settings):
    """A function that sends its keywords to `/predict`."""
    config = ServeConfig(**settings)
    model = read_service_inputs(config)
    engine = engine_for(model.spec, model.rule_base)()

    async def replica(items, alone):
        return answer_together(engine, [items])[0]

    async def send(body):
        transport = httpx.ASGITransport(build_api(Answerer(replica, model, config), config, None))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.post("/predict", json=body)

    return lambda **body: asyncio.run(send(body))
