"""Jobs as processes of their own, to be signalled by their ids."""

import json
import os
import sqlite3
import sys
from contextlib import closing, contextmanager, suppress
from ipaddress import ip_address

import psutil
import torch
from safetensors.torch import load_file

from loco_ray.tracking import SQLITE
from tests.cluster.processes import running, until

LONG = ("train.epochs=60", "train.checkpoint_steps=9999", "train.lora.dropout=0.1")
"""Training that lasts some seconds, and writes no checkpoint unless it is stopped."""


@contextmanager
def started(folder, *arguments, **variables):
    """A command in a process group of its own. What it prints goes to `folder`/said."""
    command = [sys.executable, "-m", "loco_ray", *arguments]
    with running(command, folder / "said", os.environ | variables) as process:
        yield process


def query(statement, *values):
    """MLflow's database, read without MLflow."""
    with closing(sqlite3.connect(os.environ["MLFLOW_TRACKING_URI"].removeprefix(SQLITE))) as database:
        return database.execute(statement, values).fetchone()[0]


def run_id(note):
    return json.loads(note.read_text())["mlflow_run_id"]


def status(note):
    """Of the run that a job.json or a grid.json names."""
    return query("select status from runs where run_uuid = ?", run_id(note))


def wait_for_steps(run):
    statement = "select max(step) from metrics where run_uuid = ? and key = 'train.loss'"
    return until(lambda: query(statement, run_id(run / "job.json")), "a logged step", seconds=400)


def drafts(folder):
    return list(folder.rglob("*.tmp"))


def has_child(command, name):
    def is_named(child):
        with suppress(psutil.Error):
            return name in " ".join(child.cmdline()[:1])

    return any(map(is_named, command.children(recursive=True)))


def survivors(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return list(filter(is_alive, processes))


def listening_beyond_loopback(processes):
    ours = {process.pid for process in processes}
    sockets = [each for each in psutil.net_connections("inet") if each.pid in ours and not each.raddr]
    assert sockets
    return [each for each in sockets if not ip_address(each.laddr.ip.removeprefix("::ffff:")).is_loopback]


def assert_same_weights(*runs):
    torch.testing.assert_close(
        *(load_file(run / "adapter" / "adapter_model.safetensors") for run in runs), atol=0, rtol=0
    )
