"""`log`."""

from argparse import Namespace
from typing import Any

from loco_ray.commands.common import add_command, add_tracking_flag
from loco_ray.io.storage import location


def register(commands: Any) -> None:
    parser = add_command(commands, "log", "Put a run folder into MLflow, as after a job that could not reach it.", run)
    parser.add_argument("folder", type=location, help="the run folder")
    add_tracking_flag(parser)


def run(options: Namespace) -> int:
    from loco_ray.runs.publish import log_later
    from loco_ray.runs.runfolder import RunFolder

    print(log_later(RunFolder(options.folder), options.tracking_uri))
    return 0
