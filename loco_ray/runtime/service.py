"""The HTTP service as a Ray Serve application: a gateway in front of model replicas that autoscale."""

import os
from functools import partial
from typing import Any

from ray import serve

from loco_ray.config.loading import load_section
from loco_ray.config.sections import TOKEN_VARIABLE, PromptFormat, ResourcesConfig, ServeConfig
from loco_ray.errors import InputError
from loco_ray.io.storage import location
from loco_ray.model.adapters import ScorerSpec, spec_for
from loco_ray.model.engines import StatementEngine
from loco_ray.model.hub import resolve_model
from loco_ray.rules.check import require_consistent
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.rulebase import RuleBase
from loco_ray.runtime.replica import MAX_BATCH_REQUESTS, ModelReplica
from loco_ray.runtime.resources import resources_for


@serve.deployment(ray_actor_options={"num_cpus": 0}, graceful_shutdown_wait_loop_s=0.1)
@serve.ingress()
class Gateway:
    def __init__(
        self, model: Any, prompt: PromptFormat, rule_base: RuleBase | None, config: ServeConfig, token: str | None
    ) -> None:
        from loco_ray.serving.answers import Answerer
        from loco_ray.serving.routes import build_api

        self._api = build_api(Answerer(model.remote, prompt, rule_base, config), config, token)

    def __serve_build_asgi_app__(self) -> Any:
        return self._api


def read_service_inputs(config: ServeConfig) -> tuple[ScorerSpec, RuleBase | None]:
    rule_base = read_rules(location(config.rules)) if config.rules else None
    if rule_base:
        require_consistent(rule_base, [], rule_base.source)
    spec = spec_for(config.model, location(config.adapter) if config.adapter else None, config.prompt)
    # Pinned, so that a replica added later has the same weights.
    return spec._replace(model=resolve_model(spec.model)[0]), rule_base


def application(config: ServeConfig, spec: ScorerSpec, rule_base: RuleBase | None, token: str | None) -> Any:
    each = resources_for(config.max_replicas, ResourcesConfig(cpus=config.cpus, gpu=config.gpu))
    model = ModelReplica.options(  # type: ignore[attr-defined]
        ray_actor_options={"num_cpus": each.cpus, "num_gpus": each.gpus},
        autoscaling_config={
            "min_replicas": config.min_replicas,
            "initial_replicas": max(1, config.min_replicas),
            "max_replicas": config.max_replicas,
            "target_ongoing_requests": MAX_BATCH_REQUESTS // 2,
            "upscale_delay_s": config.upscale_seconds,
        },
    ).bind(partial(StatementEngine, spec), each.cpus)
    # Serve lets in more than the queue holds, so that the gateway can refuse the rest and say why.
    gateway = Gateway.options(max_ongoing_requests=2 * config.max_queue + 64)  # type: ignore[attr-defined]
    return gateway.bind(model, spec.prompt, rule_base, config, token)


def build(arguments: dict[str, Any]) -> Any:
    """For a Serve config file. The cluster decides the address, which we cannot see, so a token is always needed."""
    config = load_section(ServeConfig, None, [], arguments)
    if not (token := os.environ.get(TOKEN_VARIABLE)):
        raise InputError(
            f"set {TOKEN_VARIABLE} in the cluster's environment: Ray's own token does not guard this port."
        )
    return application(config, *read_service_inputs(config), token)
