"""Jobs on the local backend."""

import json
import signal
import tempfile
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import patch

import torch

from loco_ray.api.backends import backend_for
from loco_ray.config.loading import load_config
from loco_ray.runs.launch import run_job
from loco_ray.runs.local import LocalBackend
from loco_ray.runs.tuning import Follower
from loco_ray.training.setup import build_trainer


def without_mlflow():
    """As where MLflow is not installed, which saves a second or so."""
    return patch("loco_ray.tracking.find_spec", return_value=None)


def run_here(path, *overrides, command="run", backend=None):
    config = load_config(path, [*overrides, "backend=local"])
    with without_mlflow():
        return run_job(config, command, backend or backend_for(config))


class _AlwaysUnknown(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        body = json.dumps({"choices": [{"message": {"content": "Unknown."}}]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def hosted_model():
    """Yields the setting for a hosted model that answers "unknown" to everything."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _AlwaysUnknown) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"hosted={{url: 'http://127.0.0.1:{server.server_port}/v1', model: oracle}}"
        finally:
            server.shutdown()


@contextmanager
def ctrl_c_after(step):
    def follow(_, event):
        if not isinstance(event, str) and event.record["step"] == step:
            signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores Ctrl-C.
    try:
        with patch.object(Follower, "__call__", follow):
            yield
    finally:
        signal.signal(signal.SIGINT, before)


class _StopsAtTraining(LocalBackend):
    def train(self, assignment, report):
        self.assignment = assignment
        raise KeyboardInterrupt


def trainer_for(project, *overrides):
    """The trainer that the job would run, before its first step, and the function that saves its weights."""
    backend = _StopsAtTraining()
    with suppress(KeyboardInterrupt):
        folder = f"output_dir={tempfile.mkdtemp(dir=project.parent)}"
        run_here(project, *overrides, folder, command="train", backend=backend)
    return build_trainer(backend.assignment, torch.device("cpu"))
