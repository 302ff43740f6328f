"""Uploaded with a job as sitecustomize.py, so that a fault strikes at a known point of the product's real processes.

A fault is armed by a file of its name in FAULTS_DIR, and the process that removes the file is the one that it strikes.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import wrapt

ARMED = Path(os.environ["FAULTS_DIR"])


def take(fault):
    """What the fault's file held, or None if it is not armed."""
    with suppress(FileNotFoundError):
        return (ARMED / fault).rename(ARMED / f"{fault}.struck").read_text()


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def kill_the_driver():
    os.kill(int((ARMED / "driver.pid").read_text()), signal.SIGKILL)


def wait_for_idle_nodes_to_go():
    """A node left over from an earlier stage would take a lost one's place."""
    import ray

    while sum(node["Alive"] and "CPU" in node["Resources"] for node in ray.nodes()) > 1:
        time.sleep(1)


def announce_preemption():
    """Of this worker's node, as a cloud's agent does. Returns once Ray Train has passed the notice on."""
    import ray
    from ray.train.v2._internal.execution.context import get_train_context

    context = ray.get_runtime_context()
    command = ["ray", "drain-node", "--address", context.gcs_address, "--node-id", context.get_node_id()]
    command += ["--reason", "DRAIN_NODE_REASON_PREEMPTION", "--reason-message", "spot"]
    subprocess.run([*command, "--deadline-remaining-seconds", "120"], check=True)
    while not get_train_context().preemption_context.preemption_info:
        time.sleep(0.5)


def before(module, method):
    def register(action):
        def wrapper(wrapped, instance, arguments, keywords):
            action(instance, *arguments)
            return wrapped(*arguments, **keywords)

        wrapt.register_post_import_hook(lambda loaded: wrapt.wrap_function_wrapper(loaded, method, wrapper), module)

    return register


@before("loco_ray.logic.compiler", "Compiler.compile")
def _(compiler, shape):
    if take("compiler") is not None:
        die()


@before("loco_ray.model.engines", "StatementEngine.compute")
def _(engine, items):
    if take("replica") is not None:
        die()
    if take("driver-while-scoring") is not None:
        kill_the_driver()


@before("loco_ray.training.loop", "Trainer._update")
def _(trainer, step):
    if step != 7 or trainer._rank != 0:
        return
    if (group := take("mlflow")) is not None:
        os.killpg(int(group), signal.SIGKILL)
    if (filler := take("disk")) is not None:
        with suppress(OSError), open(filler, "wb", buffering=0) as file:
            while file.write(bytes(4096)):
                pass
    if take("endless-step") is not None:
        time.sleep(300)
    if take("preemption") is not None:
        announce_preemption()
    if take("worker") is not None:
        die()
    if (how := take("node")) is not None:
        import psutil

        if how == "for good":
            (ARMED / "no-more-nodes").touch()
            wait_for_idle_nodes_to_go()

        raylet = next(parent for parent in psutil.Process().parents() if parent.name() == "raylet")
        for process in [raylet, *raylet.children(recursive=True)]:
            if process.pid != os.getpid():
                with suppress(psutil.Error):
                    process.kill()
        die()
    if take("driver-while-training") is not None:
        kill_the_driver()
        time.sleep(300)


if "jobs/run.py" in sys.orig_argv:
    (ARMED / "driver.pid").write_text(str(os.getpid()))
