import shutil
from contextlib import contextmanager
from typing import NamedTuple

import pytest

from benchmarks.load import free_port
from loco_ray.io.files import atomic, default_cache_dir
from loco_ray.io.storage import location
from tests.cluster.autoscaling import Head, autoscaling_cluster
from tests.cluster.processes import loopback_guard, minio_program, mlflow_server, s3_server
from tests.conftest import ROOT, write_project

TOOLS = default_cache_dir() / "minio"  # Before the tests' private cache takes its place.


class Site(NamedTuple):
    """A cluster with its services, and the folder from which jobs are submitted to it."""

    head: Head
    folder: object
    faults: object
    mlflow: str

    def run(self, name, *overrides, **variables):
        settings = [f"name={name}", "resources.workers=2", "train.checkpoint_steps=3", "train.epochs=3"]
        settings += ["model.name=s3://bucket/model", "train.lora.dropout=0.1", *overrides]
        services = {"LOCO_RAY_STORAGE": "s3://bucket/site", "MLFLOW_TRACKING_URI": self.mlflow}
        return self.head.submit(self.folder, "run", "job.yaml", *settings, **services | variables)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    with (
        s3_server(minio_program(TOOLS), tmp_path_factory.mktemp("s3")) as variables,
        pytest.MonkeyPatch.context() as patch,
    ):
        for name, value in variables.items():
            patch.setenv(name, value)
        yield location("s3://bucket")


@pytest.fixture(scope="module")
def site(tmp_path_factory, s3, tiny_llama):
    with open_site(tmp_path_factory, s3, tiny_llama) as opened:
        yield opened


@contextmanager
def open_site(tmp_path_factory, s3, tiny_llama, gpu_nodes=0):
    folder, faults, home = (tmp_path_factory.mktemp(name) for name in ("project", "faults", "head"))
    for name in ("loco_ray", "jobs", "cluster"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "tests" / "cluster" / "faults.py", folder / "sitecustomize.py")
    for name in (".git", ".venv"):
        (folder / name).mkdir()
        (folder / name / "bulk").write_bytes(bytes(2**20))
    config = write_project(folder, tiny_llama)
    config.write_text(config.read_text().partition("\n")[2])  # With no output_dir.
    with atomic(s3 / "model") as draft:
        shutil.copytree(tiny_llama, draft)
    with atomic(s3 / "site" / "data" / "facts.csv") as draft:
        shutil.move(folder / "facts.csv", draft)
    (folder / "secret.yaml").write_text((folder / "rules.yaml").read_text())
    (folder / ".gitignore").write_text("secret.yaml\n")

    guard, attempts = loopback_guard(home)
    port = free_port()
    with (
        autoscaling_cluster(
            home, guard | {"FAULTS_DIR": str(faults), "LOCO_RAY_TOKEN": "a-test-token"}, gpu_nodes
        ) as head,
        mlflow_server(tmp_path_factory.mktemp("mlflow-server"), port),
    ):
        yield Site(head, folder, faults, f"http://127.0.0.1:{port}")
    assert attempts.read_text() == ""
