"""`compare`."""

import re
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from loco_ray.commands.common import add_command, add_json_flag, add_tracking_flag, show
from loco_ray.errors import InputError
from loco_ray.io.storage import Location, location

_WITH_STAGE = re.compile(r"(.+):(\w+)")
_RUN_ID = re.compile(r"[0-9a-f]{32}")


def register(commands: Any) -> None:
    parser = add_command(commands, "compare", "Set runs against the first, with paired bootstrap intervals.", run)
    parser.add_argument("reference", metavar="RUN", help="a folder, MLflow run id or name; RUN:STAGE picks its stage")
    parser.add_argument("others", nargs="+", metavar="RUN", help="the runs to set against it")
    parser.add_argument("--stage", help="for runs that name none (default: tuned, or else base)")
    add_tracking_flag(parser)
    add_json_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.evaluation.comparison.compare import compare_runs
    from loco_ray.evaluation.comparison.runs import read_run
    from loco_ray.progress import warn
    from loco_ray.reporting.comparison_tables import comparison_tables

    with TemporaryDirectory() as downloads:
        runs = [
            read_run(source, stage or options.stage, _fetcher(source, Path(downloads), options.tracking_uri))
            for source, stage in map(_split_stage, [options.reference, *options.others])
        ]
    comparison = compare_runs(runs)
    for warning in comparison["warnings"]:
        warn(warning)
    show(options, comparison, "\n\n".join(comparison_tables(comparison)))
    return 0


def _split_stage(text: str) -> tuple[str, str | None]:
    match = _WITH_STAGE.fullmatch(text)
    return (match[1], match[2]) if match and not location(text).is_dir() else (text, None)


def _fetcher(source: str, downloads: Path, uri: str | None) -> Callable[[str], Location]:
    from loco_ray.tracking import run_named

    if (folder := location(source)).is_dir():
        return lambda name: folder / name
    run_id = source if _RUN_ID.fullmatch(source) else run_named(source, uri)
    if not run_id:
        raise InputError(f"{source} is neither a run folder nor an MLflow run id or name.")

    def download(name: str) -> Path:
        from loco_ray.tracking.mlflow_runs import download_artifacts

        copy, artifact = downloads / run_id, name.partition("/")[0]
        if not (copy / artifact).exists():
            download_artifacts(run_id, [artifact], copy, uri)
        return copy / name

    return download
