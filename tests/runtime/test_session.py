import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import ray
import torch

from loco_ray.config.sections import ResourcesConfig
from loco_ray.errors import InputError
from loco_ray.progress import say
from loco_ray.runtime import resources
from loco_ray.runtime.data import map_shards


def test_the_local_ray_is_kept_from_reaching_outside(cluster):
    assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
    children = psutil.Process().children()
    assert not [p for p in children if "dashboard.py" in " ".join(p.cmdline())]
    daemons = [p for p in children if "gcs_server" in " ".join(p.cmdline())]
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


@pytest.mark.parametrize(("system", "cuda", "count"), [("darwin", True, 0), ("linux", False, 0), ("linux", True, 2)])
def test_only_gpus_that_torch_can_use_are_counted(monkeypatch, system, cuda, count):
    monkeypatch.setattr(resources, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(resources, "version", lambda package: "2.13.0")
    monkeypatch.setattr("torch.cuda.is_available", lambda: cuda)
    monkeypatch.setattr("torch.cuda.device_count", lambda: 2)
    assert resources.local_gpus() == count


def test_workers_on_ray_data_pass_on_their_notices_once_and_name_the_settings_for_a_full_gpu(cluster, capsys):
    def work(shard):
        say("This model is slow.")
        if shard:
            raise torch.OutOfMemoryError
        return shard

    done = map_shards(work, [0, 0, 1], "model", ResourcesConfig(cpus=1, gpu=False))
    with pytest.raises(InputError, match=r"model\.batch_tokens"):
        list(done)
    assert capsys.readouterr().err.count("This model is slow.") == 1
