"""What a cluster has, and what its autoscaler may add."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml

_HEAD = "node:__internal_head__"
_UNLIMITED = 10**6


class NodeKind(NamedTuple):
    cpus: int
    gpus: int
    most: int


class Capacity(NamedTuple):
    kinds: list[NodeKind]
    is_complete: bool
    """False where nodes may be added of kinds that we cannot see, as under KubeRay."""

    @property
    def has_several_nodes(self) -> bool:
        return sum(kind.most for kind in self.kinds) > 1 or not self.is_complete

    def room_for(self, cpus: int, gpus: int) -> int:
        """How many processes of this size fit at once."""
        return sum(kind.most * min(kind.cpus // cpus, kind.gpus // gpus if gpus else _UNLIMITED) for kind in self.kinds)

    def __str__(self) -> str:
        return "; ".join(f"{kind.most} x ({kind.cpus} CPUs, {kind.gpus} GPUs)" for kind in self.kinds)


def cluster_capacity() -> Capacity:
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    arguments = _autoscaler_arguments(ray.get_runtime_context().gcs_address)
    if launcher_file := (arguments or {}).get("--autoscaling-config"):
        with suppress(OSError):
            workers = _worker_kinds(yaml.safe_load(Path(launcher_file).expanduser().read_text()))
            heads = [_kind(resources, 1) for resources in nodes if _HEAD in resources]
            return Capacity(heads + workers, all(kind.cpus for kind in workers))
    is_fixed = arguments is not None and not launcher_file and "KUBERAY_GEN_RAY_START_CMD" not in os.environ
    return Capacity([_kind(resources, 1) for resources in nodes], is_fixed)


def _autoscaler_arguments(address: str) -> dict[str, str] | None:
    """Ray has no call that gives the kinds of node. Its monitor runs on the head, as a job does, and names the file."""
    for process in psutil.process_iter(["cmdline"]):
        words = process.info["cmdline"] or []
        if f"--gcs-address={address}" in words and any(word.endswith(f"{os.sep}monitor.py") for word in words):
            return {name: value for name, _, value in (word.partition("=") for word in words)}
    return None


def _worker_kinds(launcher: dict) -> list[NodeKind]:
    most = launcher.get("max_workers", _UNLIMITED)
    kinds = (
        _kind(kind.get("resources", {}), min(most, kind.get("max_workers", most)))
        for name, kind in launcher["available_node_types"].items()
        if name != launcher["head_node_type"]
    )
    return [kind for kind in kinds if kind.most]


def _kind(resources: dict[str, float], most: int) -> NodeKind:
    return NodeKind(int(resources.get("CPU", 0)), int(resources.get("GPU", 0)), most)
