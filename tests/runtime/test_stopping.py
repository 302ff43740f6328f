"""Commands on a Ray of their own, and what is left when they are signalled."""

import sys
from contextlib import suppress

import httpx
import psutil
import pytest

from benchmarks.load import free_port
from loco_ray.training.checkpoints import load_checkpoint
from tests.cluster.processes import running, until
from tests.jobs import run_here
from tests.stopping import (
    LONG,
    assert_same_weights,
    drafts,
    has_child,
    listening_beyond_loopback,
    started,
    status,
    survivors,
    wait_for_steps,
)


def terminate_all(command):
    """As Slurm and systemd do. Returns the processes."""
    processes = [*command.children(recursive=True), command]
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    return processes


def assert_all_end(processes):
    """A worker that was still importing Ray when its raylet was killed takes a while to notice."""
    until(lambda: not survivors(processes), "every process to end")


def test_ray_outlives_a_sigterm_to_all_and_then_ends_with_its_stubborn_workers(tmp_path):
    code = """
import atexit, os, time, ray
from loco_ray.process.signals import sigterm_as_interrupt
from loco_ray.runtime.session import ray_session

@ray.remote
class Stubborn:
    def hang_at_exit(self):
        atexit.register(time.sleep, 300)
        return os.getpid()

with sigterm_as_interrupt(), ray_session(cpus=1):
    worker = Stubborn.remote()
    first = ray.get(worker.hang_at_exit.remote())
    try:
        print("ready", flush=True)
        time.sleep(300)
    finally:
        time.sleep(1)
        print("same worker:", ray.get(worker.hang_at_exit.remote()) == first, flush=True)
"""
    with running([sys.executable, "-c", code], log := tmp_path / "said", None) as command:
        until(lambda: "ready" in log.read_text(), "Ray")
        processes = terminate_all(command)
        assert command.wait(60) == 143, log.read_text()
        assert "same worker: True" in log.read_text()
        assert_all_end(processes)


@pytest.mark.slow
def test_a_job_continues_to_the_same_weights_after_a_sigterm_to_all(project, tmp_path):
    run = tmp_path / "run"
    with started(tmp_path, "run", project, *LONG) as job:
        step = wait_for_steps(run)
        assert not listening_beyond_loopback([job, *job.children(recursive=True)])
        processes = terminate_all(job)
        assert job.wait(300) == 143, (tmp_path / "said").read_text()
        assert_all_end(processes)
    assert len(load_checkpoint(run / "checkpoints")["history"]) >= step
    assert (status(run / "job.json"), drafts(run)) == ("KILLED", [])
    run_here(project, *LONG)
    run_here(project, *LONG, f"output_dir={tmp_path}/undisturbed", command="train")
    assert_same_weights(run, tmp_path / "undisturbed")


@pytest.mark.slow
@pytest.mark.parametrize("sign", ["raylet", "ray::TrainController", "ray::ServeReplica"])
def test_a_job_that_is_still_starting(project, tmp_path, sign):
    with started(tmp_path, "run", project, *LONG) as job:
        until(lambda: has_child(job, sign), sign, seconds=300)
        processes = terminate_all(job)
        assert job.wait(300) == 143, (tmp_path / "said").read_text()
        assert_all_end(processes)
    note = tmp_path / "run" / "job.json"  # Ray starts before MLflow is opened, so there may be no run yet.
    assert not note.exists() or status(note) == "KILLED"
    assert not drafts(tmp_path / "run")
    assert "Traceback" not in (tmp_path / "said").read_text()


@pytest.mark.slow
def test_tune_passes_the_signal_to_its_child_and_waits(project, tmp_path):
    code = "import sys, loco_ray; loco_ray.tune(sys.argv[1], backend='ray', train={'epochs': 999})"
    with running([sys.executable, "-c", code, project], tmp_path / "said", None) as program:
        wait_for_steps(tmp_path / "run")
        processes = program.children(recursive=True)
        program.terminate()
        assert program.wait(60) == 143, (tmp_path / "said").read_text()
        assert status(tmp_path / "run" / "job.json") == "KILLED"
        assert load_checkpoint(tmp_path / "run" / "checkpoints")
        assert_all_end(processes)


@pytest.mark.slow
def test_a_killed_job_leaves_no_process(project, tmp_path):
    with started(tmp_path, "train", project, *LONG) as job:
        until(lambda: has_child(job, "ray::RayTrainWorker"), "the worker", seconds=300)
        processes = job.children(recursive=True)
        job.kill()
        assert_all_end(processes)


@pytest.mark.slow
def test_the_service_listens_on_loopback_and_exits_143(tmp_path, tiny_llama):
    port = free_port()
    with started(tmp_path, "serve", "--model", tiny_llama, "--port", port, "cpus=1", "max_replicas=1") as service:
        until(lambda: "Serving on" in (tmp_path / "said").read_text(), "the service", seconds=300)
        assert httpx.get(f"http://127.0.0.1:{port}/health").is_success
        assert not listening_beyond_loopback([service, *service.children(recursive=True)])
        processes = terminate_all(service)
        assert service.wait(60) == 143, (tmp_path / "said").read_text()
        assert_all_end(processes)
