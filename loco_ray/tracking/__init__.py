"""Where a job's settings and results are logged. MLflow is imported only when it is used."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from loco_ray.config.sections import TrackingConfig
from loco_ray.io.files import lasting_directory, working_directory
from loco_ray.io.storage import Location
from loco_ray.process.signals import children_deaf_to_sigterm, uninterrupted

SQLITE = "sqlite:///"
_MAKE_DATABASE = "import sys; from loco_ray.tracking.mlflow_runs import open_store; open_store(*sys.argv[1:])"


class Tracker:
    """Keeps nothing, which is what a job gets where MLflow is not installed."""

    run_id: str | None = None
    failure = ""

    def connect(self) -> None: ...
    def parameters(self, values: Mapping[str, Any]) -> None: ...
    def tags(self, values: Mapping[str, str]) -> None: ...
    def summary(self, values: Mapping[str, Any]) -> None: ...
    def curves(self, records: Iterable[Mapping[str, float]]) -> None: ...
    def artifact(self, path: Location) -> None: ...


def tracked(
    config: TrackingConfig, name: str | None, run_id: str | None = None, parent: str | None = None
) -> AbstractContextManager[Tracker]:
    """Continues the run `run_id`, where the store has it."""
    if not find_spec("mlflow"):
        return nullcontext(Tracker())
    from loco_ray.tracking.mlflow_runs import mlflow_run

    return mlflow_run(config, name, run_id, parent)


@contextmanager
def database_made_meanwhile(config: TrackingConfig) -> Iterator[None]:
    """Has another process create a database that is not there, which takes seconds. `tracked` waits for it."""
    uri = tracking_uri(config)
    if "mlflow" in sys.modules or not (find_spec("mlflow") and lacks_database(uri)):
        yield
        return
    # Half-made tables never open again. So it hears no signal, and is waited for: a container ends with its job.
    command = [sys.executable, "-P", "-c", _MAKE_DATABASE, uri, config.experiment]
    with children_deaf_to_sigterm():
        maker = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
    try:
        yield
    finally:
        with uninterrupted():
            maker.wait()  # `tracked` reports any failure.


def run_named(name: str, uri: str | None) -> str | None:
    """The id of the one run of that name, in any experiment. None where there is no such run."""
    uri = tracking_uri(TrackingConfig(uri=uri))
    if not find_spec("mlflow") or lacks_database(uri):
        return None
    from loco_ray.tracking.mlflow_runs import find_by_name

    return find_by_name(name, uri)


def lacks_database(uri: str) -> bool:
    """Whether the address is of a file that is not there, which opening it would make."""
    return uri.startswith(SQLITE) and not Path(uri.removeprefix(SQLITE)).exists()


def tracking_uri(config: TrackingConfig) -> str:
    uri = config.uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db"
    return SQLITE + str(lasting_directory() / uri.removeprefix(SQLITE)) if uri.startswith(SQLITE) else uri


def how_to_open(uri: str) -> str:
    if uri.startswith("http"):
        return f"open {without_password(uri)}"
    # The environment that holds MLflow may not be the active one, as after `make demo`.
    program = Path(sys.executable).with_name("mlflow")
    if program.is_relative_to(working_directory()):
        program = program.relative_to(working_directory())
    command = shlex.join([str(program), "ui", "--backend-store-uri", without_password(uri)])
    return f"MLFLOW_DISABLE_TELEMETRY=true {command}"


def without_password(text: str) -> str:
    return re.sub(r"(://[^/:@\s]*):[^@\s]*@", r"\1:***@", text)
