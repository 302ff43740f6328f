"""Arguments and output that several commands share."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from loco_ray.io.files import in_job_upload, lasting_directory
from loco_ray.io.storage import STORAGE_VARIABLE, Location, location


def add_command(commands: Any, name: str, summary: str, run: Callable[[Namespace], int]) -> ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser


def output_location(text: str) -> Location:
    """Under `ray job submit`, a relative path goes where the run folders go, since the upload is deleted."""
    path = location(text)
    if in_job_upload() and isinstance(path, Path) and not path.is_absolute():
        return location(os.environ.get(STORAGE_VARIABLE) or lasting_directory()) / path
    return path


def add_json_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document and nothing else")


def add_tracking_flag(parser: ArgumentParser) -> None:
    parser.add_argument("--tracking-uri", help="MLflow's store (default: MLFLOW_TRACKING_URI, or mlflow.db here)")


def add_overrides(parser: ArgumentParser, example: str) -> None:
    parser.add_argument("overrides", nargs="*", default=[], metavar="key=value", help=f"such as {example}")


def add_model_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--model", required=True, help="a Hugging Face model's name or folder")
    parser.add_argument("--adapter", type=location, help="a PEFT adapter's folder")
    parser.add_argument("--prompt", help="a prompt format (default: the one that was tuned, or true-false)")


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))
