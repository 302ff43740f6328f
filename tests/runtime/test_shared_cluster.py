"""The tests' Ray, taken for a cluster of one machine that outlives its jobs."""

import psutil
import pytest
from ray import serve

from loco_ray.cli import main
from loco_ray.runtime import private, session
from loco_ray.runtime.shared_serve import remove_application, run_without_a_proxy
from tests.cluster.processes import until
from tests.runtime.test_jobs import assert_as_on_the_local_backend, open_ports
from tests.stopping import has_child


@pytest.fixture(autouse=True)
def shared(cluster, monkeypatch):
    serve.shutdown()
    monkeypatch.setattr(session, "_own_ray", False)


def test_the_last_job_takes_its_serve_with_it():
    @serve.deployment(ray_actor_options={"num_cpus": 0}, graceful_shutdown_wait_loop_s=0.1)
    def echo(word):
        return word

    handles = {name: run_without_a_proxy(echo.bind(), name) for name in ("first", "second")}
    remove_application("first")
    assert handles["second"].remote("still here").result() == "still here"
    remove_application("second")
    assert not private.running_serve()


@pytest.mark.slow
def test_a_job_on_one_machine_listens_on_loopback_and_leaves_nothing(project):
    with open_ports() as addresses:
        assert main(["run", str(project), "resources.workers=2"]) == 0
    assert addresses and addresses <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert not private.running_serve()
    assert_as_on_the_local_backend(project)
    until(lambda: not has_child(psutil.Process(), "ray::TrainController"), "the controller to end")
