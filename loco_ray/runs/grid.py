"""Runs a grid of configs and seeds, one after another in one session, as MLflow runs nested under one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from loco_ray.config.loading import load_config, settings_hash
from loco_ray.config.sections import Config, GridConfig
from loco_ray.errors import InputError
from loco_ray.io.files import folder_signature, hash_file, read_json, require_format, write_json, write_text
from loco_ray.io.storage import Location, location
from loco_ray.io.tables import write_rows
from loco_ray.progress import say
from loco_ray.records import RUN_FORMAT
from loco_ray.reporting.grid_table import as_markdown, grid_lines
from loco_ray.runs.backend import Backend
from loco_ray.runs.job import data_files
from loco_ray.runs.launch import run_job
from loco_ray.runs.plan import make_plan
from loco_ray.runs.runfolder import RunFolder
from loco_ray.runs.settings import check_settings
from loco_ray.tracking import tracked


class Cell(NamedTuple):
    row: str
    command: str
    config: Config

    @property
    def key(self) -> str:
        return f"{self.row}/seed-{self.config.seed}"


def plan_grid(grid: GridConfig, path: Location, out: str, overrides: Sequence[str]) -> list[Cell]:
    """A job for each row and seed.

    Later settings win: the config's, the grid's, the row's, then the command line's.
    """
    cells = []
    for name, row in grid.rows.items():
        for seed in grid.seeds:
            own = [f"name={name}", f"seed={seed}", f"output_dir={out}"]
            config = load_config(
                path.parent / row.config if row.config else path, [*grid.set, *row.set, *overrides, *own]
            )
            root = config.output_dir
            changes: dict[str, Any] = {"output_dir": root / name / f"seed-{seed}"}
            if row.adapter_of:
                changes["evaluation"] = config.evaluation.model_copy(
                    update={"adapter": _weights(row.adapter_of, config)}
                )
            if row.after:
                changes["train"] = config.train.model_copy(update={"start_from": _weights(row.after, config)})
            cells.append(Cell(name, "evaluate" if row.adapter_of else row.command, config.model_copy(update=changes)))
    for cell in cells:
        check_settings(cell.config, make_plan(cell.config, cell.command, bool(cell.config.evaluation.adapter)))
    return cells


def _weights(row: str, config: Config) -> str:
    """The folder of a row's tuned weights. GRID/ROW names a row of a grid beside this one."""
    root = config.output_dir.parent if "/" in row else config.output_dir
    return str(RunFolder(root / row / f"seed-{config.seed}").tuned(config.train.method))


def run_grid(
    grid: GridConfig, cells: list[Cell], chosen: Sequence[str], backend_for: Callable[[Config], Backend]
) -> tuple[list[dict[str, Any]], Location]:
    """Runs the chosen rows. The table has all that are finished."""
    root = cells[0].config.output_dir.parent.parent
    path = root / "grid.json"
    state: dict[str, Any] = {"format_version": RUN_FORMAT, "mlflow_run_id": None, "inputs": {}}
    state |= require_format(path, read_json(path), RUN_FORMAT) if path.exists() else {}
    for cell in cells:
        inputs = _inputs(cell.config)
        if _is_finished(cell) and state["inputs"].get(cell.key, inputs) != inputs:
            raise InputError(
                f"{cell.config.output_dir} had other settings, data or weights. Remove it, or choose another --out."
            )
    waiting = [cell for cell in cells if cell.row in chosen and not _is_finished(cell)]
    with tracked(cells[0].config.tracking, root.name, state["mlflow_run_id"]) as parent:
        write_json(path, state := state | {"mlflow_run_id": parent.run_id})
        if waiting:
            with backend_for(waiting[0].config).session(root / "ray.log"):
                for number, cell in enumerate(waiting, 1):
                    say(f"Job {number} of {len(waiting)}: {cell.key}")
                    state["inputs"][cell.key] = _inputs(cell.config)
                    write_json(path, state)
                    run_job(cell.config, cell.command, backend_for(cell.config), parent.run_id)
        results: dict[str, list[dict[str, Any]]] = {}
        for cell in filter(_is_finished, cells):
            results.setdefault(cell.row, []).append(RunFolder(cell.config.output_dir).results())
        lines = grid_lines(grid, results)
        write_rows(root / "table.csv", list(lines[0]), lines)
        write_text(root / "table.md", as_markdown(lines, grid.columns))
        for name in ("table.csv", "table.md"):
            parent.artifact(root / name)
    return lines, root


def _inputs(config: Config) -> dict[str, str]:
    inputs = {"settings": settings_hash(config), **{key: hash_file(path) for key, path in data_files(config).items()}}
    adapter = config.evaluation.adapter or config.train.start_from
    return inputs | ({"adapter": folder_signature(location(adapter))} if adapter else {})


def _is_finished(cell: Cell) -> bool:
    return RunFolder(cell.config.output_dir).results_file.exists()
