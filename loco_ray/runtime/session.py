"""Joins the cluster that there is, or starts a local Ray that sends nothing outside."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from loco_ray import progress
from loco_ray.errors import InputError, located
from loco_ray.process.signals import children_deaf_to_sigterm, uninterrupted
from loco_ray.runtime import private
from loco_ray.runtime.resources import local_cpus, local_gpus

_ALWAYS = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
}
LOOPBACK_INTERFACE = "lo0" if sys.platform == "darwin" else "lo"
_LOOPBACK_ONLY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Otherwise Ray finds its address by way of a public one.
    **dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), LOOPBACK_INTERFACE),
}
_QUICK = {
    "RAY_worker_niceness": "0",  # At Ray's own 15, any other busy program all but stops the job.
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # A process of its own, for nodes that a cloud takes back.
    "RAY_preload_python_modules": "loco_ray.runtime.preload",
    # No dashboard reads these, and whatever wakes up holds up all the threads of a model.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_SERVE_CONTROL_LOOP_INTERVAL_S": "0.5",
}
_own_ray = False


def cluster_address() -> str | None:
    """The cluster named by RAY_ADDRESS, which `ray job submit` sets, or one that `ray start` left running here."""
    if address := os.environ.get("RAY_ADDRESS"):
        return None if address == "local" else address
    note = Path(os.environ.get("RAY_TMPDIR") or os.environ.get("TMPDIR") or "/tmp", "ray", "ray_current_cluster")
    with suppress(OSError):
        address = note.read_text().strip()
        if any(f"--gcs-address={address}" in (p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"])):
            return address
    return None


def is_local() -> bool:
    """Whether the job will have this machine alone, on a Ray of its own."""
    return not _connected() and cluster_address() is None


def is_own_ray() -> bool:
    """Whether the running Ray ends with this process."""
    return _own_ray


@contextmanager
def ray_session(log: Path | None = None, cpus: int | None = None) -> Iterator[None]:
    """With a `log`, all that Ray and its workers print goes there."""
    global _own_ray
    with ExitStack() as stack:
        if log:
            stack.enter_context(_output_to(log))
        if not _connected():
            address = cluster_address()
            _own_ray = not address
            stack.enter_context(_environment(_ALWAYS if address else _ALWAYS | _LOOPBACK_ONLY | _QUICK))
            home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="loco-ray-home-")))
            stack.enter_context(_ray_ended_afterwards())
            if address:
                _join(address)
            else:
                _start(home, cpus)
        yield


@contextmanager
def _ray_ended_afterwards() -> Iterator[None]:
    """Serve's threads outlive Ray and go on calling it, which would start a new one with all its defaults."""
    import ray

    global _own_ray
    private.forbid_automatic_start()
    serve_log = logging.getLogger("ray.serve")
    serve_log.disabled = False
    try:
        yield
    finally:
        serve_log.disabled, _own_ray = True, False
        with uninterrupted():
            ray.shutdown()


def _connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def _join(address: str) -> None:
    import ray

    try:
        with private.sigterm_left_alone():
            ray.init(address=address)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(
            f"cannot join the Ray cluster at {address}: {error} RAY_ADDRESS=local runs without it."
        ) from None


def _start(home: Path, cpus: int | None) -> None:
    import ray

    private.forget_earlier_settings()
    cpus, gpus = cpus or local_cpus(), local_gpus()
    # Slurm and systemd signal every process of a job, and the workers must live until they have saved.
    with _environment(_quiet_home(home)), uninterrupted(), children_deaf_to_sigterm(), private.sigterm_left_alone():
        with private.no_dashboard_process():
            ray.init(address="local", num_cpus=cpus, num_gpus=gpus, include_dashboard=False)
        private.end_own_processes_with(_kill_with_descendants)


def _kill_with_descendants(ids: list[int]) -> None:
    doomed = []
    for number in ids:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(number)
            parent.suspend()  # It then starts no child that the list would miss.
            doomed += [*parent.children(recursive=True), parent]
    for process in doomed:
        with suppress(psutil.NoSuchProcess):
            process.kill()


def _quiet_home(home: Path) -> dict[str, str]:
    """Variables for a Ray that must not ask cloud metadata addresses, as it does unless HOME holds a launcher file.

    The user's own files are linked in, so that workers still find credentials and caches.
    """
    real = Path.home()
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    with suppress(OSError):
        (real / ".cache").mkdir(exist_ok=True)
    for entry in real.glob(".*"):
        if entry.name != ".ray":  # Ray keeps its token there, and refuses a link.
            (home / entry.name).symlink_to(entry)
    return {"HOME": str(home)}


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def _output_to(log: Path) -> Iterator[None]:
    """By file descriptor, since Ray's C++ core and its child processes write there directly."""

    def point(out: int, err: int) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        os.dup2(out, 1)
        os.dup2(err, 2)

    try:
        file = log.open("a")
    except OSError as error:
        raise located(log, None, f"cannot be written: {error.strerror}.") from None
    with file, os.fdopen(os.dup(1), "w") as out, os.fdopen(os.dup(2), "w") as err:
        point(file.fileno(), file.fileno())
        try:
            with progress.shown_on(err if progress.stream() is sys.stderr else progress.stream()):
                yield
        finally:
            point(out.fileno(), err.fileno())
