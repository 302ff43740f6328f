"""Whole jobs, and their exports, from Python."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from loco_ray.api.backends import backend_for
from loco_ray.api.inputs import InMemory, Rules, Source, as_file, as_location, several_rules
from loco_ray.api.models import Folder
from loco_ray.api.questions import QuestionMetrics
from loco_ray.api.results import Metrics
from loco_ray.config.loading import load_config
from loco_ray.config.sections import Config
from loco_ray.errors import InputError, JobFailed
from loco_ray.io.files import atomic
from loco_ray.io.storage import Location, location
from loco_ray.process.signals import TERMINATED, sigterm_as_interrupt, terminate
from loco_ray.progress import say, warn
from loco_ray.reporting.questions import question_table
from loco_ray.reporting.terminal import metrics_table
from loco_ray.runs import export as exporting
from loco_ray.runs.launch import run_job
from loco_ray.runs.runfolder import RunFolder


@dataclass(frozen=True, repr=False)
class Run:
    """A finished job. It can be given wherever its folder can."""

    results: dict[str, Any]
    """What its results.json holds."""

    @property
    def folder(self) -> Location:
        return location(self.results["output_dir"])

    @property
    def report(self) -> Location:
        return RunFolder(self.folder).report

    @property
    def stages(self) -> dict[str, Metrics]:
        baselines = self.results.get("baselines", {})
        if "constant" in baselines:
            constant = {name: Metrics(each) for name, each in baselines.items()}
            return {name: QuestionMetrics(metrics, constant) for name, metrics in self.results["stages"].items()}
        return {name: Metrics.beside(metrics, baselines) for name, metrics in self.results["stages"].items()}

    @property
    def passed_gate(self) -> bool:
        """True where there is no gate."""
        return self.results.get("gate", {"passed": True})["passed"]

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        table = question_table if "constant" in self.results.get("baselines", {}) else metrics_table
        return f"{table(self.results['stages'] | self.results.get('baselines', {}))}\nReport: {self.report}"


def tune(
    config: str | os.PathLike[str] | Mapping[str, Any] | None = None,
    *,
    rules: Rules | None = None,
    items: Source | None = None,
    validation_items: Source | None = None,
    test_items: Source | None = None,
    facts: Source | None = None,
    test_facts: Source | None = None,
    questions: Source | None = None,
    test_questions: Source | None = None,
    **settings: Any,
) -> Run:
    """Does what `loco-ray run` does, in this process unless the config or `backend` names Ray.

    `settings` are keys of the config, such as `model="..."` or `train={"epochs": 2}`, and override the file's.
    """
    sources: dict[str, Any] = {"items": items, "validation_items": validation_items, "test_items": test_items}
    sources |= {"rules": rules, "facts": facts, "test_facts": test_facts}
    sources |= {"questions": questions, "test_questions": test_questions}
    files = {}
    for key, source in sources.items():
        if source is not None:
            parts = several_rules(source) if key == "rules" else [source]
            files[key] = [as_file(part, key.rpartition("_")[2]) for part in parts]
    names = {key: _one_or_several(list(map(_stored_name, parts))) for key, parts in files.items()}
    path = None if config is None or isinstance(config, Mapping) else location(os.fspath(config))
    layers = [config if isinstance(config, Mapping) else {}, settings, {"data": names}]
    resolved = load_config(path, [], *layers)
    if "backend" not in resolved.model_fields_set:
        resolved = resolved.model_copy(update={"backend": "local"})
    resolved = _with_files_stored(resolved, files)
    if resolved.backend == "ray" and not _has_ray():
        return Run(_run_in_child(resolved))
    return Run(run_job(resolved, "run", backend_for(resolved, owns_output=False)))


def _stored_name(file: Location | InMemory) -> str:
    """Data from memory is named after its content, so that storing it overwrites nothing else."""
    if isinstance(file, InMemory):
        return f"{file.name}-{hashlib.sha256(file.content).hexdigest()[:12]}{file.suffix}"
    return str(file.absolute() if file.exists() else file)  # The caller's own, before one beside the config.


def _one_or_several(names: list[str]) -> str | list[str]:
    return names if names[1:] else names[0]


def _with_files_stored(config: Config, files: Mapping[str, Sequence[Location | InMemory]]) -> Config:
    """Data from memory goes into the run folder, so that the run can be repeated."""
    RunFolder(config.output_dir).require_open()
    places = {}
    for key, parts in files.items():
        names = list(map(_stored_name, parts))
        for number, file in enumerate(parts):
            if isinstance(file, InMemory):
                path = config.output_dir / "data" / names[number]
                names[number] = str(path)
                with atomic(path) as draft:
                    draft.write_bytes(file.content)
        places[key] = _one_or_several(names)
    return config.model_copy(update={"data": config.data and config.data.model_copy(update=places)})


def _has_ray() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@sigterm_as_interrupt()
def _run_in_child(config: Config) -> dict[str, Any]:
    """Starting Ray changes a process's environment, signals and output for good, so it is not done in the caller's."""
    with tempfile.TemporaryDirectory() as scratch:
        path, out = Path(scratch, "config.yaml"), Path(scratch, "results.json")
        path.write_text(config.model_dump_json(exclude_unset=True), encoding="utf-8")
        command = [sys.executable, "-m", "loco_ray", "run", str(path), "--json"]
        with out.open("wb") as results, subprocess.Popen(command, stdout=results, stderr=subprocess.PIPE) as child:
            cause = _relay_messages(child)
        if child.returncode == TERMINATED:
            terminate()
        if child.returncode == 2:
            raise InputError(cause)
        if child.returncode not in (0, 1) or not out.stat().st_size:
            raise JobFailed(cause or f"the job ended with exit code {child.returncode}.")
        return json.loads(out.read_bytes())


def _relay_messages(child: subprocess.Popen[bytes]) -> str:
    """The error that ended the job, if one did. Its other messages are logged as they come."""
    assert child.stderr
    try:
        for raw in child.stderr:
            line = raw.decode(errors="replace").rstrip()
            if line.startswith("error: "):
                return f"{line.removeprefix('error: ')}\n{child.stderr.read().decode(errors='replace')}".rstrip()
            if line.startswith("warning: "):
                warn(line.removeprefix("warning: "))
            else:
                say(line)
    except KeyboardInterrupt:
        child.terminate()
        _relay_messages(child)  # It saves before it ends, and says how to continue.
        child.wait()
        raise
    return ""


def export(
    folder: Folder,
    out: Folder,
    *,
    format: Literal["transformers", "onnx"] = "transformers",
    dtype: Literal["auto", "float32", "bfloat16"] = "auto",
    tolerance: float = 0.05,
    force: bool = False,
) -> dict[str, Any]:
    """The figures of the check on a new folder `out`, which holds the run's model, rules and calibration.

    A failed check or gate raises an error, and nothing is written.
    """
    if format not in ("transformers", "onnx") or dtype not in ("auto", "float32", "bfloat16"):
        raise InputError("the format is transformers or onnx, and the dtype is auto, float32 or bfloat16.")
    return exporting.export(RunFolder(as_location(folder)), as_location(out), dtype, tolerance, force, format == "onnx")
