"""A cluster with a GPU that is only declared, and one whose cloud stops giving it nodes."""

import re

import pytest

from tests.cluster.conftest import open_site
from tests.cluster.processes import until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def site(tmp_path_factory, s3, tiny_llama):
    with open_site(tmp_path_factory, s3, tiny_llama, gpu_nodes=1) as opened:
        yield opened


def test_a_gpu_node_is_added_for_the_model_alone_and_a_torch_that_cannot_use_it_is_named(site):
    code, log = site.run("gpu", "resources.gpu=true", "resources.workers=1", "evaluation.base=false")
    assert code != 0
    assert "Ray gave a worker a GPU, and torch sees none" in log.splitlines()[-1], log
    gpu_nodes = [node["node_id"] for node in site.head.listing("nodes") if node["resources_total"].get("GPU")]
    trainers = {actor["node_id"] for actor in site.head.listing("actors") if actor["class_name"] == "RayTrainWorker"}
    grounders = {task["node_id"] for task in site.head.listing("tasks") if "lambda" in task["name"]}
    assert [*trainers] == gpu_nodes
    assert grounders and not grounders & trainers
    until(lambda: not site.head.workers(), "the workers to be released")


def test_a_lost_node_that_is_never_replaced_ends_the_job(site):
    (site.faults / "node").write_text("for good")
    code, log = site.run("stranded", "resources.workers=1", "resources.wait_seconds=30", "evaluation.base=false")
    assert code != 0
    assert re.match("error: a training worker was lost.*no room for it in 30 s", log.splitlines()[-1]), log
