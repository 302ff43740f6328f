"""Programs that the tests start on loopback, and end by their own ids."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import pytest

from benchmarks.load import free_port

BIN = Path(sys.executable).parent


def until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError, OSError):
            if result := condition():
                return result
        time.sleep(0.5)
    pytest.fail(f"waited {seconds} s for {what}")


@contextmanager
def running(command, log, environment):
    with log.open("a") as output:
        process = psutil.Popen(
            list(map(str, command)), env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        yield process
    finally:
        with suppress(psutil.Error):
            for child in process.children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def loopback_guard(folder):
    """Variables under which a process cannot reach outside, and the file that lists its attempts."""
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("the network guard needs Linux and a C compiler")
    source, library, attempts = Path(__file__).with_name("loopback_only.c"), folder / "guard.so", folder / "attempts"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    attempts.touch()
    return {"LD_PRELOAD": str(library), "ATTEMPTS_LOG": str(attempts)}, attempts


def minio_program(tools):
    if found := shutil.which("minio"):
        return found
    if not (program := tools / "bin" / "minio").exists():
        if not shutil.which("micromamba"):
            pytest.skip("the S3 server needs minio on PATH, or micromamba to install it")
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run(
            ["micromamba", "create", "--yes", "--quiet", "--prefix", tools, *channel, "minio-server"], check=True
        )
    return program


@contextmanager
def s3_server(program, folder):
    """Yields the variables that point a client at it. It has one bucket, named `bucket`."""
    port, user, password = free_port(), "tester", "a-test-password"
    (folder / "objects" / "bucket").mkdir(parents=True)
    settings = {"MINIO_ROOT_USER": user, "MINIO_ROOT_PASSWORD": password, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    command = [program, "server", folder / "objects", "--address", f"127.0.0.1:{port}"]
    with running(command, folder / "log", settings | {"HOME": str(folder), "MINIO_CI_CD": "on"}):
        until(lambda: httpx.get(f"http://127.0.0.1:{port}/minio/health/cluster").is_success, "the S3 server")
        yield {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "AWS_ACCESS_KEY_ID": user,
            "AWS_SECRET_ACCESS_KEY": password,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }


@contextmanager
def mlflow_server(folder, port):
    command = [BIN / "mlflow", "server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    command += ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db", "--artifacts-destination", folder / "artifacts"]
    settings = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with running(command, folder / "log", os.environ | settings) as process:
        until(lambda: httpx.get(f"http://127.0.0.1:{port}/health").is_success, "the MLflow server")
        yield process
