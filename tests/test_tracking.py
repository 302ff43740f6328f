import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from mlflow import MlflowClient

from loco_ray.config.sections import TrackingConfig
from loco_ray.errors import InputError
from loco_ray.runs.publish import log_results
from loco_ray.tracking import how_to_open, tracked
from tests.evaluation.runs import demo_rules, results_of

JOB = """
import sys
from loco_ray.config.sections import TrackingConfig
from loco_ray.tracking import tracked
with tracked(TrackingConfig(uri=sys.argv[1]), "job") as tracker:
    tracker.parameters({"IsA(dog,mammal)@1": "x" * 10_000})
    tracker.summary({"IsA(dog,mammal)@1": 0.5, "../odd//name": 1, "undefined": None})
"""
STOPPED_AT_ITS_START = """
import sys, psutil
from loco_ray.config.sections import TrackingConfig
from loco_ray.process.signals import sigterm_as_interrupt
from loco_ray.tracking import database_made_meanwhile
try:
    with sigterm_as_interrupt(), database_made_meanwhile(TrackingConfig(uri=sys.argv[1])):
        for process in [*psutil.Process().children(), psutil.Process()]:  # As Slurm and systemd do.
            process.terminate()
finally:
    for process in psutil.Process().children():  # As the end of a container does.
        process.kill()
"""


def test_two_jobs_on_a_new_database_with_awkward_names(tmp_path):
    uri = f"sqlite:///{tmp_path}/new/mlflow.db"
    jobs = [subprocess.Popen([sys.executable, "-c", JOB, uri]) for _ in range(2)]
    assert [job.wait() for job in jobs] == [0, 0]
    client = MlflowClient(uri)
    runs = client.search_runs([client.get_experiment_by_name("loco-ray").experiment_id])
    assert [(run.info.status, sorted(run.data.metrics.values())) for run in runs] == [("FINISHED", [0.5, 1])] * 2
    with open(client.download_artifacts(runs[0].info.run_id, "long_parameters.json", str(tmp_path))) as file:
        assert list(json.load(file).values()) == ["x" * 10_000]


def test_a_job_that_is_stopped_at_its_start_leaves_a_whole_database(tmp_path):
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    assert subprocess.run([sys.executable, "-c", STOPPED_AT_ITS_START, uri]).returncode == 143
    assert (tmp_path / "mlflow.db").exists()
    assert MlflowClient(uri).get_experiment_by_name("loco-ray")


def test_a_failed_job_is_marked_so():
    with pytest.raises(ZeroDivisionError), tracked(TrackingConfig(), "job") as tracker:
        raise ZeroDivisionError
    assert MlflowClient().get_run(tracker.run_id).info.status == "FAILED"


def test_a_deleted_experiment_is_refused_before_any_work():
    MlflowClient().delete_experiment(MlflowClient().create_experiment("gone"))
    with pytest.raises(InputError, match="'gone' is deleted"), tracked(TrackingConfig(experiment="gone"), "job"):
        pass


def test_a_server_that_refuses_its_host_name_is_refused_before_any_work():
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403, explain="Invalid Host header - possible DNS rebinding attack detected")

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        config = TrackingConfig(uri=f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(InputError, match="--allowed-hosts"), tracked(config, "job"):
            pass
        server.shutdown()


def test_a_password_is_not_printed():
    assert how_to_open("https://ann:secret@mlflow.example") == "open https://ann:***@mlflow.example"


def test_the_last_stage_gives_the_plain_names_and_no_predicate_is_logged():
    results = results_of(demo_rules(base=1, tuned=2, corrected=3, corrected_flip=0))
    stages = results["stages"]
    stages["tuned"] |= {"by_prompt": {"other": stages["base"]}}
    with tracked(TrackingConfig(), "job") as tracker:
        log_results(tracker, results | {"stages": {"base": stages["base"]}})
        log_results(tracker, results | {"finished": True})
    client = MlflowClient()
    logged = client.get_run(tracker.run_id).data
    for key in ("f1", "macro_f1", "precision", "recall", "exact_match"):
        assert [point.value for point in client.get_metric_history(tracker.run_id, key)] == [stages["corrected"][key]]
        assert logged.metrics[f"tuned.{key}"] == stages["tuned"][key]
    assert logged.metrics["rules"] == stages["corrected"]["rules"]["value"]
    assert logged.tags["headline_stage"] == "corrected"
    assert not [key for key in logged.metrics if "bird" in key or "f1_counts" in key]


def test_a_server_that_never_answers_is_given_up_on(monkeypatch, capsys):
    import loco_ray.tracking.mlflow_runs  # noqa: F401 (it sets the limits)

    attempts = int(os.environ["MLFLOW_HTTP_REQUEST_MAX_RETRIES"]) + 1
    assert attempts * int(os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"]) < 60
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        tracked(TrackingConfig(uri=f"http://127.0.0.1:{silent.getsockname()[1]}"), "job") as tracker,
    ):
        tracker.summary({"f1": 1})
    assert capsys.readouterr().err.count("cannot use MLflow") == 1


def test_a_database_server_keeps_artifacts_in_a_folder_that_outlives_the_job(tmp_path, monkeypatch):
    client = MlflowClient(f"sqlite:///{tmp_path}/stands-in.db")
    monkeypatch.setattr("loco_ray.tracking.mlflow_runs.MlflowClient", lambda uri: client)
    monkeypatch.setattr("loco_ray.io.files._UPLOAD", tmp_path / "upload")
    monkeypatch.setenv("HOME", str(tmp_path))
    with tracked(TrackingConfig(uri="postgresql://host/mlflow"), "job") as tracker:
        assert client.get_run(tracker.run_id).info.artifact_uri.startswith((tmp_path / "loco-ray").as_uri())
