"""A run's folder: where each output goes, which inputs made it, and who may write there."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from loco_ray.config.releases import changed_keys, with_former_defaults
from loco_ray.errors import InputError, located
from loco_ray.io.files import read_json, read_text, require_format, write_json
from loco_ray.io.storage import Location, files_in
from loco_ray.model.adapters import NOTE
from loco_ray.progress import say

FORMAT_VERSION = 1


def busy(folder: Location) -> InputError:
    return InputError(f"another job is writing to {folder}. Wait for it, or choose another output_dir.")


class RunFolder:
    def __init__(self, path: Location) -> None:
        self.path = path
        self.config, self.results_file, self.log = path / "config.yaml", path / "results.json", path / "ray.log"
        self.packs, self.checkpoints, self.history = path / "packs", path / "checkpoints", path / "history.json"
        self.violations, self._inputs = path / "violations.csv", path / "inputs.json"
        self.report, self.subjects, self.job_file = path / "report.html", path / "subjects.json", path / "job.json"

    def beliefs(self, stage: str) -> Location:
        return self.path / "beliefs" / f"{stage}.csv"

    def predictions(self, stage: str) -> Location:
        return self.path / "predictions" / f"{stage}.csv"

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
        return with_former_defaults(yaml.safe_load(read_text(self.config)))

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
        ours = [
            self.config,
            self.packs,
            self.checkpoints,
            self.history,
            self.violations,
            self.report,
            self.subjects,
            self.job_file,
            self.beliefs("base").parent,
            self.predictions("base").parent,
        ]
        taken = [path for path in (*ours, self.tuned("lora"), self.tuned("full")) if path.exists()]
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
        write_json(self._inputs, {"format_version": FORMAT_VERSION} | self._read(self._inputs) | {stage: inputs})

    def _read(self, path: Location) -> dict[str, Any]:
        return require_format(path, read_json(path), FORMAT_VERSION) if path.exists() else {}


def _lock(folder: Path) -> Any:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise busy(folder) from None
    except OSError as error:
        raise located(folder, None, f"cannot be written: {error.strerror}.") from None
