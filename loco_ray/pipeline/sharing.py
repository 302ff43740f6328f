"""On several nodes, refuses at the start what only one of them could see."""

from pathlib import Path

import psutil

from loco_ray.config.sections import Config
from loco_ray.errors import InputError
from loco_ray.io.storage import STORAGE_VARIABLE, location

_NETWORK_FILE_SYSTEMS = ("nfs", "cifs", "smb", "lustre", "gpfs", "beegfs", "ceph", "wekafs", "panfs", "fuse.")


def require_shared(config: Config, tracking_uri: str) -> None:
    """Rules and facts may lie anywhere, since only the driver reads them."""
    weights = {"model.name": config.model.name, "evaluation.adapter": config.evaluation.adapter}
    weights |= {"correction.nli_model": config.correction.nli_model}
    folders = {key: location(name) for key, name in weights.items() if name and location(name).is_dir()}
    for key, path in ({"output_dir": config.output_dir} | folders).items():
        if isinstance(path, Path) and not config.resources.shared_disk and not _is_on_the_network(path):
            fix = f"Set storage (or {STORAGE_VARIABLE}) to" if key == "output_dir" else "Copy it to"
            raise InputError(
                f"{key} is {path}, on this node's own disk, and the cluster has several nodes. {fix} s3://BUCKET/PATH "
                "or gs://BUCKET/PATH. If every node does have that path, set resources.shared_disk=true."
            )
    if tracking_uri.startswith("sqlite:"):
        raise InputError(
            f"MLflow's database is {tracking_uri}, a file on this node, and the cluster has several nodes. "
            "Start `mlflow server`, and set MLFLOW_TRACKING_URI or tracking.uri to its address."
        )


def _is_on_the_network(path: Path) -> bool:
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.resolve().is_relative_to(mount.mountpoint)]
    nearest = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    return bool(nearest and nearest.fstype.startswith(_NETWORK_FILE_SYSTEMS))
