"""A job's own replicas: reached through a handle, with no HTTP port. Each request names the model that it wants."""

import uuid
from concurrent.futures import Future, wait
from contextlib import ExitStack
from typing import Any

from ray import serve

from loco_ray.config.sections import ResourcesConfig
from loco_ray.process.background import in_background
from loco_ray.runtime import private
from loco_ray.runtime.driver import DriverHandle, beside_the_driver
from loco_ray.runtime.replica import ModelReplica
from loco_ray.runtime.resources import resources_for, wait_for_room
from loco_ray.runtime.session import is_own_ray
from loco_ray.runtime.shared_serve import remove_application, run_without_a_proxy


class Deployment:
    def __init__(self, resources: ResourcesConfig, stays: bool = False) -> None:
        """One that `stays` starts at once, reserves no processor, and serves every stage.

        Any other starts when it is first asked, so a stage that finds all its answers stored takes no node.
        """
        self.resources, self._stays = resources, stays
        self._stack = ExitStack()
        self._name = f"loco-ray-{uuid.uuid4().hex[:12]}"  # Other jobs may share the cluster.
        self._starting: Future[Any] | None = in_background(self._start) if stays else None

    @property
    def handle(self) -> Any:
        if not self._starting:
            started: Future[Any] = Future()
            started.set_result(self._start())
            self._starting = started
        return self._starting.result()

    def has_a_replica(self) -> bool:
        (deployment,) = serve.status().applications[self._name].deployments.values()
        return bool(deployment.replica_states.get("RUNNING"))

    def free_processors(self) -> None:
        if not self._stays:
            self.close()

    def end_stage(self) -> None:
        if not self._stays:
            self.close()
        elif self._starting and self._starting.done() and not self._starting.exception():
            self.handle.unload.remote()

    def close(self) -> None:
        with self._stack:
            wait(filter(None, [self._starting]))
            self._starting = None

    def _start(self) -> Any:
        replicas = self.resources.replicas
        each = resources_for(replicas, self.resources)
        if not self._stays:
            wait_for_room("resources.replicas", replicas, each, self.resources.wait_seconds)
        job = None if is_own_ray() else self._stack.enter_context(beside_the_driver(DriverHandle))
        reserved = {"num_cpus": 0 if self._stays else each.cpus, "num_gpus": each.gpus}
        deployment = ModelReplica.options(num_replicas=replicas, ray_actor_options=reserved)  # type: ignore[attr-defined]
        # Replicas that reserve nothing are in nobody's way while they end.
        remove = private.delete_application_without_waiting if self._stays else remove_application
        self._stack.callback(remove, self._name)
        return run_without_a_proxy(deployment.bind(None, each.cpus, job), self._name)
