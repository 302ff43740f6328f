"""Jobs sent with `ray job submit` to an autoscaling cluster, with a real S3 server and a real MLflow server."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd
import pytest
import torch
import yaml
from mlflow import MlflowClient
from pyarrow.fs import FileSelector
from safetensors.torch import load

from benchmarks.load import free_port
from benchmarks.predict_scale import tune_tiny_head, write_items
from loco_ray.cli import main
from loco_ray.config.model import ModelConfig
from loco_ray.data.belief_files import read_beliefs
from loco_ray.english.symmetry import ensure_parser
from loco_ray.io.files import atomic, read_json, write_text
from loco_ray.io.storage import files_in, location
from loco_ray.io.text import read_saved_text
from loco_ray.model.loading import load_scorer
from loco_ray.model.prompts import BUILT_IN
from loco_ray.training.checkpoints import load_checkpoint
from tests.cluster.processes import BIN, mlflow_server, until
from tests.jobs import run_here


def folder_of(outcome):
    code, log = outcome
    assert code == 0, log
    return location(re.search(r"Run folder: (\S+)", log)[1])


def only_run(uri, name):
    client = MlflowClient(uri)
    (run,) = client.search_runs([client.get_experiment_by_name("loco-ray").experiment_id], f"run_name = '{name}'")
    return client, run


def arm(site, *faults, **with_content):
    for name, content in (dict.fromkeys(faults, "") | with_content).items():
        (site.faults / name).write_text(str(content))


def weights(folder):
    return load((folder / "adapter_model.safetensors").read_bytes())


def assert_one_whole_run(site, folder, uri=None):
    assert {path.suffix for path in site.faults.iterdir()} <= {".struck", ".pid"}, "a fault did not strike"
    results, history = read_json(folder / "results.json"), read_json(folder / "history.json")
    client, run = only_run(uri or site.mlflow, results["name"])
    assert run.info.status == "FINISHED"
    curve = sorted((point.step, point.value) for point in client.get_metric_history(run.info.run_id, "train.loss"))
    assert curve == [(record["step"], record["loss"]) for record in history]
    assert run.data.metrics["tuned.neg"] == results["stages"]["tuned"]["neg"]["value"]
    assert {"adapter", "report.html"} <= {artifact.path for artifact in client.list_artifacts(run.info.run_id)}


def assert_as_undisturbed(site, folder, undisturbed, uri=None):
    assert_one_whole_run(site, folder, uri)
    torch.testing.assert_close(weights(folder / "adapter"), weights(undisturbed / "adapter"), atol=0, rtol=0)
    assert read_json(folder / "results.json")["stages"] == read_json(undisturbed / "results.json")["stages"]


@pytest.fixture(scope="module")
def undisturbed(site):
    return folder_of(site.run("undisturbed", "cache_dir=s3://bucket/another-cache"))


def test_the_main_job_grows_the_cluster_outlives_three_kills_and_gives_it_back(site, s3, project, tmp_path, tiny_llama):
    assert not site.head.workers()
    arm(site, "compiler", "replica", "worker")
    outcome = site.run("main", "train.lora.dropout=0")  # Dropout is drawn by rank, and the reference has one.
    folder = folder_of(outcome)
    assert_one_whole_run(site, folder)
    assert "Training continues from step 6." in outcome[1]
    trainers = [actor for actor in site.head.listing("actors") if actor["class_name"] == "RayTrainWorker"]
    nodes_by_attempt = {}
    for actor in trainers:
        nodes_by_attempt.setdefault(actor["placement_group_id"], set()).add(actor["node_id"])
    assert {len(nodes) for nodes in nodes_by_attempt.values()} == {2}
    assert folder.parent == s3 / "site" / "runs"
    assert files_in(s3 / "site" / "cache" / "circuits")
    assert not (folder / "checkpoints").exists()

    run_here(project, "train.epochs=3", f"output_dir={tmp_path}/local", command="train")
    local = tmp_path / "local" / "adapter"
    torch.testing.assert_close(weights(folder / "adapter"), weights(local), atol=2e-4, rtol=0)
    for stage, adapter in (("base", None), ("tuned", local)):
        beliefs = read_beliefs(folder / "beliefs" / f"{stage}.csv")
        scores = load_scorer(ModelConfig(name=tiny_llama), adapter).score(
            [b.text for b in beliefs], BUILT_IN["true-false"]
        )
        assert [belief.p for belief in beliefs] == pytest.approx(scores.p, abs=1e-3)
    until(lambda: not site.head.workers(), "the workers to be released")


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("output_dir=/tmp/on-the-head", "on this node's own disk.*Set storage"),
        pytest.param("tracking.uri=sqlite:///mlflow.db", "a file on this node.*mlflow server", marks=pytest.mark.slow),
        ("resources.workers=4", "resources.workers is 4.*room for 3"),
        ("data.rules=secret.yaml", "secret.yaml: no such file.*gitignore"),
    ],
)
def test_a_job_that_cannot_work_ends_with_the_cause(site, setting, cause):
    code, log = site.run("refused", setting)
    assert code != 0
    assert re.match(f"error: .*{cause}", log.splitlines()[-1]), log
    if "secret" in setting:
        upload = Path(re.search(r"error: (\S+)/secret.yaml", log)[1])
        assert not {".git", ".venv"} & {path.name for path in upload.glob("*")}


@pytest.mark.slow
def test_a_lost_node_and_a_lost_mlflow_server(site, undisturbed, tmp_path):
    port = free_port()
    uri = f"http://127.0.0.1:{port}"
    with mlflow_server(tmp_path, port) as server:
        arm(site, "node", mlflow=server.pid)
        outcome = site.run("lost", MLFLOW_TRACKING_URI=uri)
    folder = folder_of(outcome)
    assert f"loco-ray log {folder}" in outcome[1]
    with mlflow_server(tmp_path, port):
        assert [main(["log", str(folder), "--tracking-uri", uri]) for _ in range(2)] == [0, 0]
        assert_as_undisturbed(site, folder, undisturbed, uri)


@pytest.mark.slow
def test_a_killed_driver_and_half_written_files(site, undisturbed, s3):
    runs = s3 / "driver" / "runs"
    settings = ["storage=s3://bucket/driver", "data_dir=s3://bucket/site/data"]
    for fault in ("driver-while-scoring", "driver-while-training"):
        arm(site, fault)
        assert site.run("driver", *settings)[0] != 0
        # Ray Train's own request for nodes outlives a killed driver by three minutes.
        until(lambda: not site.head.workers(), "the dead job's workers to be released", seconds=300)
        assert not [
            a for a in site.head.listing("actors") if (a["class_name"], a["state"]) == ("ServeController", "ALIVE")
        ]
    (folder,) = (runs / info.base_name for info in runs.filesystem.get_file_info(FileSelector(str(runs.key))))
    circuits = s3 / "driver" / "cache" / "circuits"
    for path in (folder / "checkpoints" / "step-000000006.pt", circuits / files_in(circuits)[0].name):
        whole = path.read_bytes()
        with atomic(path) as draft:
            draft.write_bytes(whole[: len(whole) // 2])
    outcome = site.run("driver", *settings)
    assert_as_undisturbed(site, folder_of(outcome), undisturbed)
    assert "Training continues from step 3." in outcome[1]
    assert outcome[1].count("Reusing") == 2


@pytest.mark.slow
def test_ray_job_stop_within_its_own_three_seconds_and_then_a_preemption(site, undisturbed, s3):
    folder, shipped = s3 / "stopped", site.folder / "cluster" / "runtime-env.yaml"
    settings, as_shipped = [f"output_dir={folder}"], shipped.read_text()

    def last_job():
        return max(site.head.get("/api/jobs/"), key=lambda job: job["start_time"])

    def assert_saved_at(step):
        assert len(load_checkpoint(folder / "checkpoints")["history"]) == step
        assert only_run(site.mlflow, "stopped")[1].info.status == "KILLED"

    arm(site, "endless-step")
    shipped.write_text(re.sub(".*RAY_JOB_STOP_WAIT_TIME_S.*", "", as_shipped))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(site.run, "stopped", *settings)
        until((site.faults / "endless-step.struck").exists, "the eighth step", seconds=600)
        shipped.write_text(as_shipped)
        stop = [BIN / "ray", "job", "stop", "--address", site.head.url, last_job()["submission_id"]]
        subprocess.run(stop, env=site.head.environment, check=True, capture_output=True)
    assert_saved_at(7)

    arm(site, "preemption")
    log = site.run("stopped", *settings)[1]
    assert last_job()["driver_exit_code"] == 143, log
    assert_saved_at(8)

    assert_as_undisturbed(site, folder_of(site.run("stopped", *settings)), undisturbed)


@pytest.mark.slow
def test_a_full_disk(site, undisturbed, tmp_path):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path]).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        settings = [f"output_dir={tmp_path}/run", "resources.shared_disk=true"]
        arm(site, disk=tmp_path / "filler")
        code, log = site.run("disk", *settings)
        assert code != 0
        assert re.match(r"error: .*step-0+9.pt: cannot be written: No space left", log.splitlines()[-1]), log
        assert len(load_checkpoint(tmp_path / "run" / "checkpoints")["history"]) == 6
        (tmp_path / "filler").unlink()
        assert_as_undisturbed(site, folder_of(site.run("disk", *settings)), undisturbed)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.slow
def test_the_other_scripts(site, undisturbed, s3):
    def submit(script, *arguments):
        code, log = site.head.submit(site.folder, script, *arguments, MLFLOW_TRACKING_URI=site.mlflow)
        assert code == 0, log
        return log

    settings = ["job.yaml", "storage=s3://bucket/site", "output_dir=runs/stages", "model.name=s3://bucket/model"]
    for script in ("prepare", "train", "evaluate"):
        submit(script, *settings)
    assert read_json(s3 / "site" / "runs" / "stages" / "results.json")["finished"]

    beliefs, adapter = undisturbed / "beliefs" / "tuned.csv", undisturbed / "adapter"
    inputs, first = ["--rules", "rules.yaml", "--beliefs", beliefs], read_beliefs(beliefs)[0]
    assert "always yes" in submit("metrics", *inputs, "--facts", s3 / "site" / "data" / "facts.csv")
    submit("correct", *inputs, "--out", s3 / "corrected.csv")
    assert read_beliefs(s3 / "corrected.csv") == read_beliefs(undisturbed / "beliefs" / "corrected.csv")
    write_text(s3 / "one.txt", first.text)
    ensure_parser()  # The nodes cannot reach outside to fetch it.
    submit("augment", s3 / "one.txt", "--ray", "--out", s3 / "pairs.jsonl")
    assert json.loads(read_saved_text(s3 / "pairs.jsonl").splitlines()[0])["original"] == first.text
    submit("export", undisturbed, "--out", s3 / "export")
    assert (s3 / "export" / "model.safetensors").exists()
    write_text(s3 / "grid.yaml", "{config: job.yaml, rows: {untuned: {command: evaluate}}}")
    assert "| untuned | base | 1 |" in submit("grid", s3 / "grid.yaml", "--config", *settings)
    scored = submit("score", s3 / "one.txt", "--model", s3 / "model", "--adapter", adapter)
    assert json.loads(re.search(r'\{"text".*\}', scored)[0])["p"] == pytest.approx(first.p, abs=1e-4)


@pytest.mark.slow
def test_predict_on_two_nodes(site, s3, tmp_path):
    tune_tiny_head(tmp_path / "run")
    assert main(["export", str(tmp_path / "run"), "--out", str(s3 / "head")]) == 0
    write_items(s3 / "items.csv", 20_000)
    arguments = [str(s3 / "items.csv"), "--run", str(s3 / "head"), "--out"]
    code, log = site.head.submit(site.folder, "predict", *arguments, s3 / "labelled.csv", "resources.replicas=2")
    assert code == 0, log
    workers = [actor for actor in site.head.listing("actors") if "_ModelWorker" in actor["class_name"]]
    assert len({actor["node_id"] for actor in workers}) == 2
    assert main(["predict", *arguments, str(tmp_path / "here.csv"), "--no-ray"]) == 0
    there, here = (pd.read_csv(path.open("rb")) for path in (s3 / "labelled.csv", tmp_path / "here.csv"))
    pd.testing.assert_frame_equal(there, here, atol=1e-3)


@pytest.mark.slow
def test_two_jobs_share_the_cluster(site, undisturbed):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda name: site.run(name, f"output_dir=runs/{name}"), ["first", "second"])
    for outcome in (first, second):
        assert_as_undisturbed(site, folder_of(outcome), undisturbed)


@pytest.mark.slow
def test_serve_deploy_with_the_shipped_file_after_a_job(site, undisturbed, tiny_llama, tmp_path):
    def serve(*arguments):
        command = [BIN / "serve", *arguments, "--address", site.head.url]
        subprocess.run(command, env=site.head.environment, check=True, capture_output=True)

    settings, port = yaml.safe_load((site.folder / "cluster" / "serve.yaml").read_text()), free_port()
    settings["proxy_location"], settings["http_options"]["port"] = "HeadOnly", port  # The nodes share their ports.
    settings["applications"][0]["args"] |= {"model": "s3://bucket/model", "cpus": 1, "max_replicas": 1}
    (tmp_path / "serve.yaml").write_text(yaml.safe_dump(settings))
    serve("deploy", tmp_path / "serve.yaml")
    try:
        url, request = f"http://127.0.0.1:{port}", {"statements": ["Water is wet."]}
        until(lambda: httpx.get(f"{url}/health", timeout=30).is_success, "the service", seconds=240)
        assert httpx.post(f"{url}/score", json=request).status_code == 401
        reply = httpx.post(f"{url}/score", json=request, headers={"Authorization": "Bearer a-test-token"}, timeout=60)
    finally:
        serve("shutdown", "--yes")
    (expected,) = load_scorer(ModelConfig(name=tiny_llama)).score(["Water is wet."], BUILT_IN["true-false"]).p
    assert reply.json()["scores"][0]["p"] == pytest.approx(expected, abs=1e-4)
