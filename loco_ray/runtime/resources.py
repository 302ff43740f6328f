"""How many processors and GPUs each worker and replica asks for."""

from typing import NamedTuple

from loco_ray.config import ResourcesConfig
from loco_ray.errors import InputError

_CPUS_BESIDE_A_GPU = 2


class Share(NamedTuple):
    cpus: int
    gpus: int


def local_cpus() -> int:
    """Within both the affinity mask and a container's quota."""
    from joblib import cpu_count

    return cpu_count()


def require_local_fit(counts: dict[str, int], cpus_each: int | None, gpu: bool | None) -> None:
    """Before Ray starts, where a request that cannot be met would wait for ever. `counts` are by config key."""
    import torch

    cpus, gpus = local_cpus(), torch.cuda.device_count()
    for key, count in counts.items():
        if (gpus > 0 if gpu is None else gpu) and count > gpus:
            raise InputError(f"{key} is {count}, each with a GPU, but this machine has {gpus} GPUs.")
        if (needed := count * (cpus_each or 1)) > cpus:
            raise InputError(
                f"{key} is {count}, which takes {needed} CPUs, but this machine has {cpus}. "
                "Ask for fewer, or use a cluster."
            )


def share_for(count: int, resources: ResourcesConfig) -> Share:
    """For each of `count` like processes. Unless told, they divide the processors of the largest node."""
    import ray

    totals = ray.cluster_resources()
    gpu = totals.get("GPU", 0) > 0 if resources.gpu is None else resources.gpu
    largest = max(int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"])
    even = max(1, min(largest, int(totals.get("CPU", 0)) // count))
    return Share(resources.cpus or (min(even, _CPUS_BESIDE_A_GPU) if gpu else even), int(gpu))
