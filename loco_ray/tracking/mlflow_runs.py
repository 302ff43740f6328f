"""One MLflow run for each job."""

import logging
import os
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, ParamSpec

from filelock import FileLock

from loco_ray.config.sections import TrackingConfig
from loco_ray.errors import InputError
from loco_ray.io.files import lasting_directory
from loco_ray.io.storage import Location, on_disk
from loco_ray.process.signals import first_on_sigterm, is_terminating, uninterrupted
from loco_ray.progress import warn
from loco_ray.tracking import SQLITE, Tracker, lacks_database, tracking_uri, without_password

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")  # Its own seven would hold a job up for minutes.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "15")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

logging.getLogger("mlflow").setLevel(logging.WARNING)

P = ParamSpec("P")

_FAILURES = (ImportError, MlflowException, OSError, SQLAlchemyError)
_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
_BAD_HOST = "Invalid Host header"
_MAX_KEY, _MAX_PARAM = 250, 6000


def _unless_down(
    method: Callable[Concatenate["MlflowTracker", P], None],
) -> Callable[Concatenate["MlflowTracker", P], None]:
    """A job's results do not wait on MLflow: after one failure, it is left alone until `connect`."""

    def guarded(tracker: "MlflowTracker", /, *arguments: P.args, **keywords: P.kwargs) -> None:
        if not tracker.failure:
            try:
                method(tracker, *arguments, **keywords)
            except Exception as error:  # Each artifact store has errors of its own.
                tracker.failure = _cannot_use(tracker.uri, error)
                tracker.is_refused = isinstance(error, InputError) or _BAD_HOST in str(error)
                if tracker.run_id or not tracker.is_refused:
                    warn(tracker.failure)

    return guarded


class MlflowTracker(Tracker):
    """What a run holds already is not logged again."""

    def __init__(self, config: TrackingConfig, name: str | None, run_id: str | None, parent: str | None) -> None:
        self.uri, self.run_id, self.failure = tracking_uri(config), run_id, ""
        self._experiment, self._name, self._parent = config.experiment, name, parent
        self.is_refused = self._is_running = False

    def connect(self) -> None:
        self.failure = ""
        self._connect()

    @_unless_down
    def _connect(self) -> None:
        self._client, experiment = open_store(self.uri, self._experiment)
        run = _find_run(self._client, self.run_id) if self.run_id else None
        tags = {"mlflow.parentRunId": self._parent} if self._parent else {}
        run = run or self._client.create_run(experiment, run_name=self._name, tags=tags)
        self.run_id, self._parameters, self._values = run.info.run_id, dict(run.data.params), dict(run.data.metrics)
        self._steps = {point.step for point in self._client.get_metric_history(self.run_id, "train.loss")}
        self._client.update_run(self.run_id, "RUNNING")
        self._is_running = True

    @_unless_down
    def parameters(self, values: Mapping[str, Any]) -> None:
        """A value over MLflow's limit is cut here, and kept whole as an artifact."""
        texts = {_key(key): str(value) for key, value in values.items()}
        # A parameter is for good, so what a continued job changed, such as its number of workers, becomes a tag.
        cut = {key: text[:_MAX_PARAM] for key, text in texts.items()}
        self.tags({f"changed.{key}": text for key, text in cut.items() if self._parameters.get(key, text) != text})
        self._parameters = cut | self._parameters
        self._client.log_batch(self.run_id, params=[Param(*pair) for pair in self._parameters.items()])
        if long := {key: text for key, text in texts.items() if len(text) > _MAX_PARAM}:
            self._client.log_dict(self.run_id, long, "long_parameters.json")

    @_unless_down
    def tags(self, values: Mapping[str, str]) -> None:
        self._client.log_batch(self.run_id, tags=[RunTag(_key(key), value) for key, value in values.items()])

    @_unless_down
    def summary(self, values: Mapping[str, Any]) -> None:
        """Whatever is not a number, such as an undefined metric, is left out."""
        numbers = {_key(key): float(value) for key, value in values.items() if isinstance(value, int | float)}
        self._log([(key, value, 0) for key, value in numbers.items() if self._values.get(key) != value])
        self._values |= numbers

    @_unless_down
    def curves(self, records: Iterable[Mapping[str, float]]) -> None:
        new = {int(record["step"]): record for record in records if record["step"] not in self._steps}
        self._log([(f"train.{k}", v, step) for step, record in new.items() for k, v in record.items() if k != "step"])
        self._steps.update(new)

    @_unless_down
    def artifact(self, path: Location) -> None:
        if path.exists():
            with on_disk(path) as local:
                if local.is_dir():
                    self._client.log_artifacts(self.run_id, str(local), path.name)
                else:
                    self._client.log_artifact(self.run_id, str(local))

    def end(self, status: str) -> None:
        """A job that finishes has just connected again. Any other tries once more here, or it would seem to run on."""
        if self._is_running:
            self.failure = self.failure if status == "FINISHED" else ""
            self._end(status)

    @_unless_down
    def _end(self, status: str) -> None:
        self._client.set_terminated(self.run_id, status)

    def _log(self, points: list[tuple[str, float, int]]) -> None:
        now = int(time.time() * 1000)
        self._client.log_batch(self.run_id, metrics=[Metric(key, value, now, step) for key, value, step in points])


@contextmanager
def mlflow_run(
    config: TrackingConfig, name: str | None, run_id: str | None = None, parent: str | None = None
) -> Iterator[MlflowTracker]:
    """A server may be down. A file must be usable, and a fault that time will not mend ends the job at its start."""
    tracker = MlflowTracker(config, name, run_id, parent)
    status = "FINISHED"
    try:
        with uninterrupted():  # A database whose tables are half made never opens again.
            if not tracker.uri.startswith(("http:", "https:")):
                with _explained(tracker.uri):
                    open_store(tracker.uri, config.experiment)
            tracker.connect()
        if tracker.is_refused:
            raise InputError(tracker.failure)
        with first_on_sigterm(partial(tracker.end, "KILLED")):
            yield tracker
    except BaseException as error:  # A library may have made another error of the interrupt.
        status = "KILLED" if isinstance(error, KeyboardInterrupt) or is_terminating() else "FAILED"
        raise
    finally:
        with uninterrupted():
            tracker.end(status)


def download_artifacts(run_id: str, names: Sequence[str], folder: Path, uri: str | None = None) -> None:
    """Those of the named artifacts that the run has."""
    uri = tracking_uri(TrackingConfig(uri=uri))
    with _explained(uri):
        if not (client := _client_with(run_id, uri)):
            raise InputError(f"{run_id} is not a folder, nor a run in MLflow at {without_password(uri)}.")
        for artifact in client.list_artifacts(run_id):
            if artifact.path in names:
                client.download_artifacts(run_id, artifact.path, str(folder))


def find_by_name(name: str, uri: str) -> str | None:
    """The id of the run of that name. Several of one name are refused."""
    # A filter has no way to escape a quote, so any odd character is a wildcard there.
    pattern = re.sub(r"[^A-Za-z0-9]", "_", name)
    with _explained(uri):
        client = MlflowClient(uri)
        experiments = [experiment.experiment_id for experiment in _every_page(client.search_experiments)]
        search = partial(client.search_runs, experiments, f"attributes.run_name LIKE '{pattern}'")
        runs = [run.info for run in _every_page(search) if run.info.run_name == name]
    if len(runs) > 1:
        lines = [f"{len(runs)} runs in MLflow are named {name!r}. Give one of their ids:"]
        for run in runs:
            started = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.start_time / 1000))
            lines.append(f"  {run.run_id}  started {started}, {run.status.lower()}")
        raise InputError("\n".join(lines))
    return runs[0].run_id if runs else None


def _every_page(search: Callable[..., Any]) -> Iterator[Any]:
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page


def registrar(run_id: str | None, uri: str | None) -> Callable[[Location, str], str]:
    """Finds the run now, before the slow work. The function stores a model with it, and returns the version's URI."""
    uri = tracking_uri(TrackingConfig(uri=uri))
    with _explained(uri):
        if not (client := run_id and _client_with(run_id, uri)):
            raise InputError(f"MLflow at {without_password(uri)} does not have this run. `loco-ray log` adds it.")

    def register(model: Location, name: str) -> str:
        place = f"exports/{uuid.uuid4().hex[:8]}"  # An earlier version's files stay as they are.
        with _explained(uri), on_disk(model) as local:
            with _unless_it_exists():
                client.create_registered_model(name)
            client.log_artifacts(run_id, str(local), place)
            source = f"{client.get_run(run_id).info.artifact_uri}/{place}"
            return f"models:/{name}/{client.create_model_version(name, source, run_id).version}"

    return register


def _client_with(run_id: str, uri: str) -> MlflowClient | None:
    if lacks_database(uri):
        return None
    client = MlflowClient(uri)
    return client if _find_run(client, run_id) else None


@contextmanager
def _unless_it_exists() -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


@contextmanager
def _explained(uri: str) -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        raise InputError(_cannot_use(uri, error)) from None


def _cannot_use(uri: str, error: Exception) -> str:
    cause = str(error).partition("\n")[0][:300]
    if _BAD_HOST in str(error):
        cause = "the server refuses that host name. Start it with the name in --allowed-hosts."
    return without_password(f"cannot use MLflow at {uri}: {cause}")


def _find_run(client: MlflowClient, run_id: str) -> Any:
    try:
        run = client.get_run(run_id)
    except MlflowException as error:
        if error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            return None
        raise
    return run if run.info.lifecycle_stage == "active" else None


def open_store(uri: str, experiment: str) -> tuple[MlflowClient, str]:
    database = Path(uri.removeprefix(SQLITE)) if uri.startswith(SQLITE) else None
    if database:
        database.parent.mkdir(parents=True, exist_ok=True)
    # Left to itself, a database's client keeps artifacts in the working directory, which Ray deletes after a job.
    is_server, beside = not uri.startswith(_DATABASES), database.parent if database else lasting_directory()
    # Two jobs that find no database would both start to create its tables.
    with FileLock(f"{database}.lock") if database else nullcontext():
        client = MlflowClient(uri)
        if not client.get_experiment_by_name(experiment):
            with _unless_it_exists():
                client.create_experiment(experiment, None if is_server else (beside / "mlartifacts").as_uri())
        found = client.get_experiment_by_name(experiment)
    if found.lifecycle_stage != "active":
        raise InputError(
            f"MLflow's experiment {experiment!r} is deleted. Set tracking.experiment to another name, or bring it "
            f"back with `mlflow experiments restore --experiment-id {found.experiment_id}`."
        )
    return client, found.experiment_id


def _key(name: str) -> str:
    """MLflow takes few characters in a name, and nothing that reads as an odd path."""
    parts = (re.sub(r"[^\w.\- ]|^\.+", "_", part) or "_" for part in name[:_MAX_KEY].split("/"))
    return "/".join(parts)[:_MAX_KEY]
