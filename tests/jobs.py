"""Jobs on the local backend."""

import tempfile
from contextlib import suppress
from unittest.mock import patch

import torch

from loco_ray.config.loading import load_config
from loco_ray.pipeline.launch import run_job
from loco_ray.pipeline.local import LocalBackend
from loco_ray.training.setup import build_trainer


def run_here(config, *overrides, command="run", backend=None):
    """As where MLflow is not installed, which saves a second or so."""
    with patch("loco_ray.tracking.find_spec", return_value=None):
        return run_job(load_config(config, overrides), command, backend or LocalBackend())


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
    given = backend.assignment
    return build_trainer(given.config, given.packs, given.circuits, torch.device("cpu"), given.anchor_text)
