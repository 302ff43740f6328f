"""One MLflow run for each job."""

import logging
import os
import re
import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock

from loco_ray.config import TrackingConfig
from loco_ray.errors import InputError
from loco_ray.progress import say

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

logging.getLogger("mlflow").setLevel(logging.WARNING)

_SQLITE = "sqlite:///"
_MAX_KEY, _MAX_PARAM = 250, 6000


def tracking_uri(config: TrackingConfig) -> str:
    uri = config.uri or os.environ.get("MLFLOW_TRACKING_URI") or f"{_SQLITE}mlflow.db"
    return _SQLITE + str(Path(uri.removeprefix(_SQLITE)).absolute()) if uri.startswith(_SQLITE) else uri


def how_to_open(uri: str) -> str:
    if uri.startswith("http"):
        return f"open {_without_password(uri)}"
    # The environment that holds MLflow may not be the active one, as after `make demo`.
    program = Path(sys.executable).with_name("mlflow")
    shown = program.relative_to(Path.cwd()) if program.is_relative_to(Path.cwd()) else program
    return "MLFLOW_DISABLE_TELEMETRY=true " + shlex.join(
        [str(shown), "ui", "--backend-store-uri", _without_password(uri)]
    )


class Tracker:
    def __init__(self, client: MlflowClient, run_id: str) -> None:
        self._client, self.run_id = client, run_id

    def parameters(self, values: Mapping[str, Any]) -> None:
        """A value over MLflow's limit is cut here, and kept whole as an artifact."""
        texts = {_key(key): str(value) for key, value in values.items()}
        self._client.log_batch(self.run_id, params=[Param(key, text[:_MAX_PARAM]) for key, text in texts.items()])
        if long := {key: text for key, text in texts.items() if len(text) > _MAX_PARAM}:
            self._client.log_dict(self.run_id, long, "long_parameters.json")

    def tags(self, values: Mapping[str, str]) -> None:
        self._client.log_batch(self.run_id, tags=[RunTag(_key(key), value) for key, value in values.items()])

    def metrics(self, steps: Iterable[tuple[int, Mapping[str, Any]]]) -> None:
        """Whatever is not a number, such as an undefined metric, is left out."""
        now = int(time.time() * 1000)
        metrics = [
            Metric(_key(key), float(value), now, step)
            for step, values in steps
            for key, value in values.items()
            if isinstance(value, int | float)
        ]
        self._client.log_batch(self.run_id, metrics=metrics)

    def artifact(self, path: Path) -> None:
        if path.is_dir():
            self._client.log_artifacts(self.run_id, str(path), path.name)
        elif path.exists():
            self._client.log_artifact(self.run_id, str(path))


@contextmanager
def tracked(config: TrackingConfig, name: str | None) -> Iterator[Tracker]:
    uri = tracking_uri(config)
    if not uri.startswith(_SQLITE):  # MLflow retries a silent server for minutes.
        say(f"Opening MLflow at {_without_password(uri)}")
    try:
        client, experiment = _open(uri, config.experiment)
        run_id = client.create_run(experiment, run_name=name).info.run_id
    except (ImportError, MlflowException, OSError, SQLAlchemyError) as error:
        cause = _without_password(str(error).splitlines()[0])
        raise InputError(f"cannot use MLflow at {_without_password(uri)}: {cause}") from None
    status = "FAILED"
    try:
        yield Tracker(client, run_id)
        status = "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    finally:
        client.set_terminated(run_id, status)


def _open(uri: str, experiment: str) -> tuple[MlflowClient, str]:
    database = Path(uri.removeprefix(_SQLITE)) if uri.startswith(_SQLITE) else None
    if database:
        database.parent.mkdir(parents=True, exist_ok=True)
    # Two jobs that find no database would both start to create its tables.
    with FileLock(f"{database}.lock") if database else nullcontext():
        client = MlflowClient(uri)
        if not client.get_experiment_by_name(experiment):
            try:
                client.create_experiment(experiment, database and (database.parent / "mlartifacts").as_uri())
            except MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":
                    raise
        return client, client.get_experiment_by_name(experiment).experiment_id


def _key(name: str) -> str:
    """MLflow takes few characters in a name, and nothing that reads as an odd path."""
    parts = (re.sub(r"[^\w.\- ]|^\.+", "_", part) or "_" for part in name[:_MAX_KEY].split("/"))
    return "/".join(parts)[:_MAX_KEY]


def _without_password(text: str) -> str:
    return re.sub(r"(://[^/:@\s]*):[^@\s]*@", r"\1:***@", text)
