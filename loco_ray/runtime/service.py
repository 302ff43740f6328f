"""The HTTP service as a Ray Serve application: a gateway in front of model replicas that autoscale."""

import os
from functools import partial
from typing import Any

from ray import serve

from loco_ray.config.base import as_list
from loco_ray.config.loading import load_section
from loco_ray.config.sections import TOKEN_VARIABLE, ResourcesConfig, ServeConfig
from loco_ray.errors import InputError
from loco_ray.inference.model import Model
from loco_ray.io.storage import location
from loco_ray.model.adapters import spec_for
from loco_ray.rules.formats.rules import read_rules
from loco_ray.rules.rulebase import RuleBase
from loco_ray.runs.answering import answering_spec, answers_questions
from loco_ray.runs.tuned import open_model, pinned
from loco_ray.runtime import private
from loco_ray.runtime.replica import MAX_BATCH_REQUESTS, ModelReplica
from loco_ray.runtime.resources import resources_for
from loco_ray.scorers.readouts import engine_for


@serve.deployment(ray_actor_options={"num_cpus": 0}, graceful_shutdown_wait_loop_s=0.1)
@serve.ingress()
class Gateway:
    def __init__(self, model: Any, predictor: Model, config: ServeConfig, token: str | None) -> None:
        from loco_ray.serving.answers import Answerer
        from loco_ray.serving.routes import build_api

        private.keep_replica_on_its_nodes_address()
        fault = partial(_replica_fault, serve.get_replica_context().app_name, config.min_replicas)
        answerer = Answerer(model.remote, predictor, config, fault) if model else Answerer(None, predictor, config)
        self._api = build_api(answerer, config, token)

    def __serve_build_asgi_app__(self) -> Any:
        return self._api


def _replica_fault(application: str, min_replicas: int) -> str | None:
    """A service that has scaled down to no replica on purpose is healthy."""
    replicas = serve.status().applications[application].deployments["ModelReplica"]
    if replicas.replica_states.get("RUNNING") or (not min_replicas and replicas.status == "HEALTHY"):
        return None
    return f"No replica of the model is running. Ray Serve calls them {replicas.status.value.lower()}."


def read_service_inputs(config: ServeConfig) -> Model:
    predictor = _predictor(config).with_system(config.system)
    return predictor.sped_up(config.dtype, config.top_down).weighing_negations(config.negation_weight)


def _predictor(config: ServeConfig) -> Model:
    rule_base = read_rules(list(map(location, as_list(config.rules))), config.taxonomy) if config.rules else None
    run, adapter = (location(path) if path else None for path in (config.run, config.adapter))
    folder = config.run or (None if adapter or config.prompt else config.model)
    if folder and not rule_base and answers_questions(location(folder)):
        return Model(answering_spec(folder), RuleBase("", {}, []))
    if rule_base or not config.model:
        return open_model(run, config.model, rule_base, config.readout, adapter, config.prompt)
    spec = pinned(spec_for(config.model, adapter, config.prompt), None, config.readout)
    if spec.model.readout != "ask":
        raise InputError(f"{config.model} is read by a head, which needs rules. Give --rules, or --run for a run's.")
    return Model(spec, RuleBase("", {}, []))


def application(config: ServeConfig, predictor: Model, token: str | None) -> Any:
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
    ).bind(engine_for(predictor.spec, predictor.rule_base), each.cpus)
    # Serve lets in more than the queue holds, so that the gateway can refuse the rest and say why.
    gateway = Gateway.options(max_ongoing_requests=2 * config.max_queue + 64)  # type: ignore[attr-defined]
    return gateway.bind(model if predictor.spec.model.name else None, predictor, config, token)


def build(arguments: dict[str, Any]) -> Any:
    """For a Serve config file. The cluster decides the address, which we cannot see, so a token is always needed."""
    config = load_section(ServeConfig, None, [], arguments)
    if not (token := os.environ.get(TOKEN_VARIABLE)):
        raise InputError(
            f"set {TOKEN_VARIABLE} in the cluster's environment: Ray's own token does not guard this port."
        )
    return application(config, read_service_inputs(config), token)
