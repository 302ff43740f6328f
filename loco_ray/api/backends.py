"""Chooses a backend. Ray's is imported only where it is chosen."""

from loco_ray.config.sections import CompilerConfig, Config, ResourcesConfig
from loco_ray.runs.backend import Backend
from loco_ray.runs.local import LocalBackend


def make_backend(
    name: str,
    resources: ResourcesConfig | None = None,
    compiler: CompilerConfig | None = None,
    owns_output: bool = True,
) -> Backend:
    if name == "local":
        return LocalBackend(resources)
    from loco_ray.runtime.backend import RayBackend

    return RayBackend(resources, compiler, owns_output)


def backend_for(config: Config, owns_output: bool = True) -> Backend:
    return make_backend(config.backend, config.resources, config.compiler, owns_output)
