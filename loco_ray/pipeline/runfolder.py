"""A run's folder: where each output goes, which inputs made it, and who may write there."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from loco_ray.config.releases import changed_keys, with_former_defaults
from loco_ray.errors import InputError, busy, located
from loco_ray.io.files import read_json, require_format, write_json
from loco_ray.io.storage import Location, files_in
from loco_ray.io.text import read_saved_text
from loco_ray.model.adapters import NOTE
from loco_ray.progress import say
from loco_ray.records import RUN_FORMAT
from loco_ray.rules import stored


class RunFolder:
    def __init__(self, path: Location) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.rule_base = path / stored.FILE_NAME
        self.texts = path / "evaluated-texts.jsonl"
        self.packs = path / "packs"
        self.checkpoints = path / "checkpoints"
        self.history = path / "history.json"
        self.violations = path / "violations.csv"
        self.subjects = path / "subjects.json"
        self.report = path / "report.html"
        self.results_file = path / "results.json"
        self.job_file = path / "job.json"
        self.log = path / "ray.log"
        self._inputs = path / "inputs.json"

    def beliefs(self, stage: str) -> Location:
        return self.path / "beliefs" / f"{stage}.csv"

    def predictions(self, stage: str) -> Location:
        return self.path / "predictions" / f"{stage}.csv"

    def has_begun(self) -> bool:
        """Whether a stage has left something that a later job would build on."""
        return self.config.exists() and (self._inputs.exists() or self.has_training() or self.results_file.exists())

    def has_training(self) -> bool:
        return bool(self.weights() or files_in(self.checkpoints))

    def weights(self) -> Location | None:
        """The tuned weights, once they are whole."""
        return next((folder for folder in map(self.tuned, ("lora", "full")) if (folder / NOTE).exists()), None)

    def tuned(self, method: str) -> Location:
        return self.path / ("adapter" if method == "lora" else "model")

    def results(self) -> dict[str, Any]:
        return self._read(self.results_file)

    def settings(self) -> dict[str, Any]:
        return with_former_defaults(yaml.safe_load(read_saved_text(self.config)))

    def job(self) -> dict[str, Any]:
        return self._read(self.job_file)

    def require_open(self) -> None:
        """Refuse a finished run, and a folder that holds someone else's files."""
        if (results := self.results()).get("finished", self.results_file.exists()):
            failed = "" if results.get("gate", {"passed": True})["passed"] else " that failed its gate"
            raise InputError(
                f"{self.path} holds a finished run{failed}, which is never overwritten. Choose another output_dir."
                + ("" if self.job().get("ended", True) else " `loco-ray log` completes its MLflow run.")
            )
        files = [self.config, self.rule_base, self.history, self.violations, self.report, self.subjects, self.job_file]
        folders = [self.packs, self.checkpoints, self.beliefs("base").parent, self.predictions("base").parent]
        taken = [path for path in (*files, *folders, self.tuned("lora"), self.tuned("full")) if path.exists()]
        if taken and not self._inputs.exists():
            raise InputError(f"{taken[0]} is not part of a run, and would be overwritten. Choose another output_dir.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        with _lock(self.path) if isinstance(self.path, Path) else nullcontext():
            self.require_open()
            if not self._inputs.exists():
                self.record("packs", {})  # Marks the folder as ours.
            yield

    def changes(self, stage: str, inputs: dict[str, Any]) -> list[str]:
        """The inputs that differ from those on record for this stage."""
        return changed_keys(self._read(self._inputs).get(stage, {}), inputs)

    def reuses(self, stage: str, inputs: dict[str, Any], *outputs: Location) -> bool:
        if all(path.exists() for path in outputs) and not self.changes(stage, inputs):
            say(f"Reusing {outputs[-1]}")
            return True
        self.record(stage, {})  # Until the new output is whole, whatever is there matches no inputs.
        return False

    def record(self, stage: str, inputs: dict[str, Any]) -> None:
        write_json(self._inputs, {"format_version": RUN_FORMAT} | self._read(self._inputs) | {stage: inputs})

    def _read(self, path: Location) -> dict[str, Any]:
        return require_format(path, read_json(path), RUN_FORMAT) if path.exists() else {}


def _lock(folder: Path) -> Any:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise busy(folder) from None
    except OSError as error:
        raise located(folder, None, f"cannot be written: {error.strerror}.") from None
