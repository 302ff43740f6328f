"""SIGTERM on the local backend."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from unittest.mock import patch

import pytest
from torch.optim import AdamW

import loco_ray
from loco_ray.cli import main
from loco_ray.io.files import atomic
from loco_ray.model.engines import StatementEngine
from loco_ray.process.signals import sigterm_as_interrupt
from loco_ray.runs.local import LocalBackend
from loco_ray.training.checkpoints import load_checkpoint
from loco_ray.training.loop import Trainer
from tests.cluster.processes import until
from tests.conftest import write_project
from tests.jobs import run_here
from tests.stopping import assert_same_weights, drafts, run_id, status

SETTINGS = ("backend=local", "train.lora.dropout=0.1", "train.keep=best")


@contextmanager
def sigterm_in(owner, method, call=1):
    """Twice, as `timeout` sends it, at the start of that call of the method."""
    real, calls = getattr(owner, method), iter(range(1, 10**6))

    def signalled(*arguments, **keywords):
        if next(calls) == call:
            assert signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL
            try:
                signal.raise_signal(signal.SIGTERM)
            finally:
                signal.raise_signal(signal.SIGTERM)
        return real(*arguments, **keywords)

    with patch.object(owner, method, signalled):
        yield


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, tiny_llama):
    folder = tmp_path_factory.mktemp("undisturbed")
    run_here(write_project(folder, tiny_llama), *SETTINGS, command="train")
    return folder / "run"


@pytest.mark.parametrize(
    ("owner", "method", "call", "saved_step"),
    [
        pytest.param(StatementEngine, "compute", 1, None, id="scoring"),
        pytest.param(Trainer, "_sum_gradients", 3, 2, id="before the third update"),
        pytest.param(AdamW, "zero_grad", 3, 3, id="after the third update, before its record"),
        pytest.param(Trainer, "go_back_to_best", 1, None, id="storing the weights"),
    ],
)
def test_a_terminated_job_continues_to_the_same_weights(project, undisturbed, capsys, owner, method, call, saved_step):
    run, command = project.parent / "run", ["run", str(project), *SETTINGS]
    with sigterm_in(owner, method, call):
        assert main(command) == 143
    assert f"output_dir={run}\nTerminated." in capsys.readouterr().err
    state = load_checkpoint(run / "checkpoints")
    assert (state and len(state["history"]), status(run / "job.json"), drafts(run)) == (saved_step, "KILLED", [])
    killed = run_id(run / "job.json")
    assert main(command) == 0
    assert (run_id(run / "job.json"), status(run / "job.json")) == (killed, "FINISHED")
    assert_same_weights(run, undisturbed)
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL


def test_the_run_is_marked_before_the_job_has_unwound(project):
    def slow_to_end(*_):
        try:
            signal.raise_signal(signal.SIGTERM)
        finally:
            until(lambda: status(project.parent / "run" / "job.json") == "KILLED", "the mark", seconds=30)
            marked.set()

    marked = threading.Event()
    with patch.object(LocalBackend, "train", slow_to_end):
        assert main(["train", str(project), *SETTINGS]) == 143
    assert marked.is_set()


def test_a_grid_marks_both_runs_and_starts_no_other(project, tmp_path):
    (tmp_path / "grid.yaml").write_text("{config: job.yaml, rows: {first: {}, second: {}}}")
    with sigterm_in(Trainer, "_sum_gradients", 2):
        assert main(["grid", str(tmp_path / "grid.yaml"), *SETTINGS, "--out", str(tmp_path / "grid")]) == 143
    first = tmp_path / "grid" / "first" / "seed-0"
    assert [status(tmp_path / "grid" / "grid.json"), status(first / "job.json")] == ["KILLED", "KILLED"]
    assert load_checkpoint(first / "checkpoints")
    assert not (tmp_path / "grid" / "second").exists()


def test_tune_saves_and_then_ends_the_program(project):
    with sigterm_in(Trainer, "_sum_gradients", 2), pytest.raises(SystemExit, match="143"):
        loco_ray.tune(project)
    assert load_checkpoint(project.parent / "run" / "checkpoints")
    assert status(project.parent / "run" / "job.json") == "KILLED"


def test_a_program_keeps_its_own_handler(project):
    heard = []
    before = signal.signal(signal.SIGTERM, lambda *_: heard.append(True))
    try:
        with sigterm_in(Trainer, "_sum_gradients"):
            run_here(project, command="train")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert heard
    assert (project.parent / "run" / "adapter").exists()


def test_sigterm_does_not_cut_short_what_ctrl_c_began():
    done = []
    with pytest.raises(SystemExit, match="143"), sigterm_as_interrupt():
        try:
            raise KeyboardInterrupt
        finally:
            signal.raise_signal(signal.SIGTERM)
            done.append("saving")
    assert done


def test_a_signal_that_lands_in_a_finaliser_is_not_lost():
    class Signalled:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    began = time.monotonic()
    with pytest.raises(SystemExit, match="143"), sigterm_as_interrupt():
        Signalled()
        time.sleep(30)
    assert time.monotonic() - began < 20


def test_the_draft_of_a_killed_worker_is_removed(project):
    run = project.parent / "run"
    run_here(project, command="prepare")
    never_ended = [atomic(run / "adapter"), atomic(run / "packs" / "train-00009.parquet")]
    for writing in never_ended:
        writing.__enter__().write_text("half")
    run_here(project, command="prepare")
    assert not drafts(run)


def test_a_command_that_waits_for_its_input_exits_143(project, tmp_path):
    os.mkfifo(pipe := tmp_path / "slow.yaml")
    code = "import sys, loco_ray.commands.check as c; c.run = lambda _: open(sys.argv[1]).read(); "
    code += "from loco_ray.cli import main; sys.exit(main(['check', '--rules', 'rules.yaml']))"
    with (
        subprocess.Popen([sys.executable, "-c", code, pipe], stderr=subprocess.PIPE, text=True) as check,
        pipe.open("w"),
    ):
        check.terminate()
        assert (check.communicate(timeout=60)[1], check.returncode) == ("Terminated.\n", 143)
