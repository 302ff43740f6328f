"""How many processors and GPUs each worker and replica asks for, and whether it can have them."""

import os
import sys
import time
from importlib.metadata import version
from typing import NamedTuple

from loco_ray.config.sections import ResourcesConfig
from loco_ray.errors import InputError
from loco_ray.progress import say
from loco_ray.runtime.capacity import cluster_capacity

_CPUS_BESIDE_A_GPU = 2
_QUIET_SECONDS = 5


class WorkerResources(NamedTuple):
    cpus: int
    gpus: int

    def __str__(self) -> str:
        return f"{self.cpus} CPU{'s' * (self.cpus > 1)}" + (" and a GPU" if self.gpus else "")


def local_cpus() -> int:
    """Within both the affinity mask and a container's quota."""
    from joblib import cpu_count

    return cpu_count()


def local_gpus() -> int:
    """Those that torch can use. Ray would also count Apple's, and a card that this build of torch cannot drive."""
    if sys.platform == "darwin" or version("torch").endswith("+cpu"):  # Importing torch takes seconds.
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def require_local_fit(counts: dict[str, int], cpus_each: int | None, gpu: bool | None) -> None:
    """Before Ray starts, where a request that cannot be met would wait for ever. `counts` are by config key."""
    if not counts:
        return
    cpus, gpus = local_cpus(), local_gpus()
    for key, count in counts.items():
        if (gpus > 0 if gpu is None else gpu) and count > gpus:
            raise InputError(f"{key} is {count}, each with a GPU, but this machine has {gpus} GPUs.")
        if (needed := count * (cpus_each or 1)) > cpus:
            raise InputError(
                f"{key} is {count}, which takes {needed} CPUs, but this machine has {cpus}. "
                "Ask for fewer, or use a cluster."
            )


def resources_for(count: int, resources: ResourcesConfig) -> WorkerResources:
    """For each of `count` like processes. Unless told, they take the most processors with which all of them fit."""
    capacity = cluster_capacity()
    gpus = int(any(kind.gpus for kind in capacity.kinds) if resources.gpu is None else resources.gpu)
    # Work for processors is sized for the nodes with no GPU, so that it never makes the autoscaler add one.
    sizes = [kind.cpus for kind in capacity.kinds if kind.cpus and not kind.gpus]
    most = _CPUS_BESIDE_A_GPU if gpus else max(sizes or [kind.cpus for kind in capacity.kinds])
    fitting = (cpus for cpus in range(most, 1, -1) if capacity.room_for(cpus, gpus) >= count)
    return WorkerResources(resources.cpus or next(fitting, 1), gpus)


def require_cluster_fit(what: str, count: int, each: WorkerResources) -> None:
    capacity = cluster_capacity()
    if capacity.is_complete and (room := capacity.room_for(*each)) < count:
        raise InputError(
            f"{what} is {count}, each with {each}, but this cluster has room for {room} at its largest: {capacity}. "
            "Ask for less in the resources section, or give the cluster more nodes."
        )


def wait_for_room(what: str, count: int, each: WorkerResources, seconds: float) -> None:
    """Ray itself would wait for ever, and in silence, for nodes that never come."""
    import ray

    require_cluster_fit(what, count, each)
    group = ray.util.placement_group([{"CPU": each.cpus, **({"GPU": each.gpus} if each.gpus else {})}] * count)
    try:
        if group.wait(min(seconds, _QUIET_SECONDS)):
            return
        say(f"Waiting for room on the cluster: {count} x {each}")
        deadline = time.monotonic() + seconds - _QUIET_SECONDS
        while time.monotonic() < deadline:
            if group.wait(1):  # In short spells, which leave room for Ctrl-C.
                return
        raise InputError(
            f"{what} is {count}, each with {each}, and the cluster made no room in {seconds:g} s. Other jobs may "
            "hold it, or no such node can start: see `ray status`. Ask for less, or raise resources.wait_seconds."
        )
    finally:
        ray.util.remove_placement_group(group)


def wait_for_a_processor(resources: ResourcesConfig) -> None:
    wait_for_room("the number of tasks", 1, WorkerResources(1, 0), resources.wait_seconds)


def hide_unreserved_gpus() -> None:
    """For a worker, before it imports torch. Ray leaves the GPUs in view of a process that reserved none."""
    import ray

    if not ray.get_gpu_ids():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def require_usable_gpu() -> None:
    """For a worker. It would otherwise compute on the processors of a node that is paid for its GPU."""
    import ray
    import torch

    if ray.get_gpu_ids() and not torch.cuda.is_available():
        raise InputError("Ray gave a worker a GPU, and torch sees none. Is this node's torch a CUDA build?")
