"""A run's folder: where each output goes, which inputs made it, and who may write there."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from loco_ray.config.migrate import INPUTS_FORMAT, changed_inputs, migrated_inputs, migrated_settings
from loco_ray.errors import InputError, busy, located
from loco_ray.io.files import hash_file, read_json, require_format, write_json
from loco_ray.io.storage import Location, files_in
from loco_ray.io.text import read_saved_text
from loco_ray.model.adapters import NOTE
from loco_ray.progress import say, warn
from loco_ray.records import RUN_FORMAT
from loco_ray.rules import stored

CONTENT_OF = "the content of "
"""Ahead of an input's key. While that content is the same, the input counts as unchanged."""
_DIGESTS = "sha256"


class RunFolder:
    def __init__(self, path: Location) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.rule_base = path / stored.FILE_NAME
        self.texts = path / "evaluated-texts.jsonl"
        self.askings = path / "evaluated-askings.json"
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

    def kept_defaults(self) -> dict[str, Any]:
        """By dotted key, the defaults of the earlier release that began this run. Empty for a run of today's."""
        return self._records().get("defaults", {})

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
        return migrated_settings(yaml.safe_load(read_saved_text(self.config)))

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
            # This marks the folder as ours, and keeps an older run's defaults before its config.yaml is replaced.
            write_json(self._inputs, self._records())
            yield

    def recorded(self, stage: str) -> dict[str, Any]:
        return self._records().get(stage, {})

    def changes(self, stage: str, inputs: dict[str, Any]) -> list[str]:
        """The inputs that differ from those on record for this stage."""
        recorded = self.recorded(stage)
        is_same_data = all(recorded[key] == inputs.get(key) for key in recorded if key.startswith(CONTENT_OF))
        contents = {key: content for key, content in inputs.items() if key.startswith(CONTENT_OF) and content}
        same = tuple(key.removeprefix(CONTENT_OF) for key, content in contents.items() if recorded.get(key) == content)
        return [
            key for key in changed_inputs(recorded, inputs, is_same_data) if not key.startswith((CONTENT_OF, *same))
        ]

    def reuses(self, stage: str, inputs: dict[str, Any], *outputs: Location) -> bool:
        """Whether the outputs were made from these inputs, and their digests show them to be whole."""
        if all(path.exists() for path in outputs) and not self.changes(stage, inputs):
            digests = self._records().get(_DIGESTS, {}).get(stage)
            if digests and self._digests(self.path / name for name in digests) == digests:
                say(f"Reusing {outputs[-1]}")
                return True
            warn(f"{outputs[-1]}, or a file that goes with it, may not be as it was written, and is made again.")
        self.record(stage, {})  # Until the new output is whole, whatever is there matches no inputs.
        return False

    def record(self, stage: str, inputs: dict[str, Any], *outputs: Location) -> None:
        document = self._records()
        digests = document.get(_DIGESTS, {}) | {stage: self._digests(outputs)}
        write_json(self._inputs, document | {stage: inputs, _DIGESTS: digests})

    def _digests(self, files: Iterable[Location]) -> dict[str, str]:
        return {
            file.name if file.parent == self.path else f"{file.parent.name}/{file.name}": hash_file(file)
            for file in files
            if file.exists()
        }

    def _records(self) -> dict[str, Any]:
        if not self._inputs.exists():
            return {"format_version": INPUTS_FORMAT}
        document = require_format(self._inputs, read_json(self._inputs), INPUTS_FORMAT)
        if document["format_version"] == INPUTS_FORMAT:
            return document
        rule_base = read_json(self.rule_base) if self.rule_base.exists() else {}
        rules_hash = stored.content_hash(stored.stored_rules(self.path)) if rule_base else None
        return migrated_inputs(document, self.settings() if self.config.exists() else {}, rule_base, rules_hash)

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
