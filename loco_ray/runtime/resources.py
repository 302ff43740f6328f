"""How many processors and GPUs each worker and replica asks for."""

import os
from typing import NamedTuple

from loco_ray.config import ResourcesConfig
from loco_ray.errors import InputError

_CPUS_BESIDE_A_GPU = 2


class Share(NamedTuple):
    cpus: int
    gpus: int


def require_local_fit(resources: ResourcesConfig) -> None:
    """Before Ray starts, where a request that cannot be met would wait for ever."""
    import torch

    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    _require_fit(resources, cpus, torch.cuda.device_count())


def share_for(count: int, resources: ResourcesConfig) -> Share:
    """For each of `count` like processes. Unless told, they divide the processors of the largest node."""
    import ray

    totals = ray.cluster_resources()
    gpu = totals.get("GPU", 0) > 0 if resources.gpu is None else resources.gpu
    largest = max(int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"])
    even = max(1, min(largest, int(totals.get("CPU", 0)) // count))
    return Share(resources.cpus or (min(even, _CPUS_BESIDE_A_GPU) if gpu else even), int(gpu))


def _require_fit(resources: ResourcesConfig, cpus: int, gpus: int) -> None:
    wants_gpu = gpus > 0 if resources.gpu is None else resources.gpu
    for key, count in (("workers", resources.workers), ("replicas", resources.replicas)):
        if wants_gpu and count > gpus:
            raise InputError(f"resources.{key} is {count}, each with a GPU, but this machine has {gpus} GPUs.")
        if count * (each := resources.cpus or 1) > cpus:
            raise InputError(
                f"resources.{key} is {count}, which takes {count * each} CPUs, but this machine has {cpus}. "
                "Ask for fewer, or submit the job to a cluster."
            )
