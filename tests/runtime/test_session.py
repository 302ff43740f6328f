import os
import subprocess
import sys
from pathlib import Path

import psutil
import ray


def test_the_local_ray_is_kept_from_reaching_outside(cluster):
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    children = psutil.Process().children()
    daemons = [p for p in children if any(name in " ".join(p.cmdline()) for name in ("gcs_server", "dashboard.py"))]
    assert daemons
    for environment in (daemon.environ() for daemon in daemons):
        home = Path(environment["HOME"])
        assert home != Path.home()
        assert (home / "ray_bootstrap_config.yaml").read_text() == "{}\n"
        assert (environment["RAY_USAGE_STATS_ENABLED"], environment["RAY_USAGE_STATS_REPORT_URL"]) == ("0", "disabled")
        assert environment["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "0"


def test_workers_give_way_to_no_other_program(cluster):
    assert ray.get(ray.remote(lambda: os.nice(0)).remote()) == os.nice(0)


def test_a_stray_call_cannot_start_another_ray(cluster):
    assert not ray._private.auto_init_hook.enable_auto_connect


def test_a_process_can_start_a_second_ray_after_the_first():
    code = """
from loco_ray.runtime.session import ray_session
from ray._private.accelerators.nvidia_gpu import NvidiaGPUAcceleratorManager as Cards
import torch
Cards.get_current_node_num_accelerators = staticmethod(lambda: 1)  # A card that torch may be unable to use.
for _ in range(2):
    with ray_session(cpus=1):
        import ray
        assert ray.cluster_resources()["CPU"] == 1
        assert ray.cluster_resources().get("GPU", 0) == torch.cuda.device_count()
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=180)
    assert done.returncode == 0, done.stderr
