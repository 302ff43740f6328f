"""A head with no CPUs, whose autoscaler starts workers of one CPU on this machine."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.load import free_port
from tests.cluster.processes import BIN, running, until

_HEAD_ID = "f" * 51 + "0" * 5
_STORE_BYTES = 200 * 2**20


class Head(NamedTuple):
    url: str
    environment: dict

    def get(self, path):
        reply = httpx.get(self.url + path, headers={"Authorization": f"Bearer {self.environment['RAY_AUTH_TOKEN']}"})
        return reply.json() if reply.is_success else None

    def listing(self, kind):
        return self.get(f"/api/v0/{kind}?limit=10000&detail=true")["data"]["result"]["result"]

    def workers(self):
        return [node for node in self.listing("nodes") if node["state"] == "ALIVE" and not node["is_head_node"]]

    def submit(self, folder, script, *arguments, **variables):
        """As a user would. Returns the exit code, and what the job printed."""
        name = secrets.token_hex(8)
        command = [BIN / "ray", "job", "submit", "--address", self.url, "--submission-id", name]
        command += [
            "--runtime-env",
            "cluster/runtime-env.yaml",
            "--",
            "env",
            *(f"{k}={v}" for k, v in variables.items()),
        ]
        done = subprocess.run(
            [*command, "python", f"jobs/{script}.py", *map(str, arguments)],
            cwd=folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=900,
        )
        logs = self.get(f"/api/jobs/{name}/logs")
        return done.returncode, logs["logs"] if logs else done.stdout + done.stderr


def _launcher_file(port, gpu_nodes):
    worker = {"CPU": 1, "object_store_memory": _STORE_BYTES}
    return {
        "cluster_name": "test",
        "max_workers": 3,
        "idle_timeout_minutes": 0.25,
        "provider": {
            "type": "external",
            "module": "separate_nodes.Provider",
            "head_node_id": _HEAD_ID,
            "gcs_address": f"127.0.0.1:{port}",
            **dict.fromkeys(("use_node_id_as_ip", "disable_node_updaters"), True),
            **dict.fromkeys(("disable_launch_config_check", "launch_multiple"), True),
        },
        "head_node_type": "ray.head.default",
        "available_node_types": {
            "ray.head.default": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": {"resources": worker, "node_config": {}, "min_workers": 0, "max_workers": 3},
            "gpu": {"resources": worker | {"GPU": 1}, "node_config": {}, "min_workers": 0, "max_workers": gpu_nodes},
        },
        **{key: {} for key in ("auth", "docker", "file_mounts")},
        **{f"{key}_commands": [] for key in ("initialization", "setup", "head_setup", "worker_setup")},
        **{key: [] for key in ("head_start_ray_commands", "worker_start_ray_commands", "cluster_synced_files")},
    }


@contextmanager
def autoscaling_cluster(folder, variables, gpu_nodes=0):
    port, dashboard = free_port(), free_port()
    (folder / "ray_bootstrap_config.yaml").write_text("{}")  # Without it, Ray asks cloud metadata addresses.
    (folder / "launcher.yaml").write_text(json.dumps(_launcher_file(port, gpu_nodes)))
    shutil.copy(Path(__file__).with_name("separate_nodes.py"), folder)
    inherited = {name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"}
    environment = inherited | {
        "HOME": str(folder),
        "PYTHONPATH": str(folder),
        "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
        "GLOO_SOCKET_IFNAME": "lo",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
        "CUDA_VISIBLE_DEVICES": "99" if gpu_nodes else "",  # Ray wants an id for a GPU. No machine has this one.
        "RAY_FAKE_CLUSTER": "1",
        "RAY_worker_niceness": "0",  # Other tests run beside it.
        "RAY_enable_autoscaler_v2": "1",
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        "RAY_CLOUD_INSTANCE_ID": _HEAD_ID,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": _HEAD_ID,
        **variables,
    }
    with tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp") as short:  # A socket's path has a limit.
        options = {
            "port": port,
            "dashboard-port": dashboard,
            "dashboard-agent-listen-port": free_port(),
            "ray-client-server-port": free_port(),
            "min-worker-port": 0,
            "max-worker-port": 0,
            "num-cpus": 0,
            "num-gpus": 0,
            "object-store-memory": _STORE_BYTES,
            "autoscaling-config": folder / "launcher.yaml",
            "temp-dir": Path(short),
        }
        command = [BIN / "ray", "start", "--head", "--block", *(f"--{key}={value}" for key, value in options.items())]
        with running(command, folder / "log", environment):
            head = Head(f"http://127.0.0.1:{dashboard}", environment)
            until(lambda: "Ray runtime started" in (folder / "log").read_text(), "the head")
            yield head
