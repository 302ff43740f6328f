"""The files in cluster/, and the image that they name."""

import inspect
import json
import re
from pathlib import Path

import pytest
import ray
import yaml
from ray.autoscaler._private.command_runner import DockerCommandRunner
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.serve.schema import ServeDeploySchema

from loco_ray.config.loading import load_config
from loco_ray.config.sections import ServeConfig
from loco_ray.runtime.capacity import NodeKind, _worker_kinds
from tests.conftest import ROOT


def read(name):
    return yaml.safe_load((ROOT / "cluster" / name).read_text())


@pytest.mark.parametrize(("cloud", "spot"), [("aws", "'MarketType': 'spot'"), ("gcp", "'provisioningModel': 'SPOT'")])
def test_launcher_files(cloud, spot):
    launcher = read(f"{cloud}.yaml")
    validate_config(prepare_config(read(f"{cloud}.yaml")))
    assert _worker_kinds(launcher) == [NodeKind(8, 0, 4), NodeKind(8, 1, 8)]
    gpu = launcher["available_node_types"]["gpu"]
    assert gpu["min_workers"] == 0
    assert spot in str(gpu["node_config"])
    assert "--dashboard-host=127.0.0.1" in launcher["head_start_ray_commands"][-1]


def test_kuberay_manifests():
    job, service = read("rayjob.yaml")["spec"], read("rayservice.yaml")["spec"]
    (pinned,) = re.findall(r"^ray==(.*)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    for cluster in (job["rayClusterSpec"], service["rayClusterConfig"]):
        assert cluster["rayVersion"] == pinned == ray.__version__
        assert cluster["headGroupSpec"]["serviceType"] == "ClusterIP"
        assert {group["minReplicas"] for group in cluster["workerGroupSpecs"]} == {0}
    _, script, config, *overrides = job["entrypoint"].split()
    assert (ROOT / script).exists()
    assert load_config(ROOT / Path(config), overrides).resources.gpu
    (application,) = ServeDeploySchema(**yaml.safe_load(service["serveConfigV2"])).applications
    assert ServeConfig(**application.args).gpu


def test_the_image_declares_the_home_where_ray_puts_its_token():
    image = (ROOT / "Dockerfile").read_text()
    (user,) = re.findall(r"useradd --create-home .* (\w+) \\", image)
    assert f"ENV HOME=/home/{user} " in image


def test_a_stopped_job_gets_more_than_three_seconds():
    variables = [read("runtime-env.yaml"), yaml.safe_load(read("rayjob.yaml")["spec"]["runtimeEnvYAML"])]
    assert {each["env_vars"]["RAY_JOB_STOP_WAIT_TIME_S"] for each in variables} == {"120"}
    for cloud in ("aws", "gcp"):
        assert "--env RAY_JOB_STOP_WAIT_TIME_S=120" in read(f"{cloud}.yaml")["docker"]["run_options"]


def test_the_image_lets_the_launcher_take_its_files_over():
    mounts = re.search(r"BOOTSTRAP_MOUNTS = (.*)", inspect.getsource(DockerCommandRunner.run_init))[1]
    (allowed,) = re.findall(
        r"NOPASSWD: /usr/bin/chown \S+ /home/ray/(\w+)%s\S+ (.*) ", (ROOT / "Dockerfile").read_text()
    )
    assert [f"~/{allowed[0]}{ending}" for ending in allowed[1].split()] == json.loads(mounts)


def test_the_package_holds_no_link_that_a_build_could_drop():
    assert not [path for path in (ROOT / "loco_ray").rglob("*") if path.is_symlink()]
