"""On several nodes, refuses at the start what only one of them could see."""

from collections.abc import Mapping
from pathlib import Path

import psutil

from loco_ray.errors import InputError
from loco_ray.io.storage import STORAGE_VARIABLE, Location, location

_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "wekafs", "panfs", "fuse.")


def require_shared(places: Mapping[str, Location | str | None], shared_disk: bool) -> None:
    """A place that is given as text is a model's name, unless there is such a folder."""
    for key, place in places.items():
        path = location(place) if place else None
        if shared_disk or not isinstance(path, Path) or (isinstance(place, str) and not path.is_dir()):
            continue
        if not _is_on_the_network(path):
            fix = f"Set storage (or {STORAGE_VARIABLE}) to" if key == "output_dir" else "Put it in"
            raise InputError(
                f"{key} is {path}, on this node's own disk, and the cluster has several nodes. {fix} s3://BUCKET/PATH "
                "or gs://BUCKET/PATH. If every node does have that path, set resources.shared_disk=true."
            )


def require_tracking_server(tracking_uri: str) -> None:
    if tracking_uri.startswith("sqlite:"):
        raise InputError(
            f"MLflow's database is {tracking_uri}, a file on this node, and the cluster has several nodes. "
            "Start `mlflow server`, and set MLFLOW_TRACKING_URI or tracking.uri to its address."
        )


def _is_on_the_network(path: Path) -> bool:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(mount.mountpoint)]
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return bool(nearest and nearest.fstype.startswith(_NETWORK_FILE_SYSTEMS))
