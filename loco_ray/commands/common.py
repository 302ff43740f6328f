"""Arguments and output that several commands share."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loco_ray.errors import located
from loco_ray.io.files import in_job_upload, lasting_directory, require_place
from loco_ray.io.storage import STORAGE_VARIABLE, Location, location

if TYPE_CHECKING:
    from loco_ray.api.results import BeliefList, Metrics
    from loco_ray.rules.rulebase import RuleBase

_ARRANGEMENTS = {"ranking": "an order", "clusters": "an equivalence", "leaderboard": "asymmetric"}


def add_command(commands: Any, name: str, summary: str, run: Callable[[Namespace], int]) -> ArgumentParser:
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    return parser


def output_location(text: str) -> Location:
    """The place of an output.

    Under `ray job submit`, a relative path goes where the run folders go, since the upload is deleted.
    """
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


def add_model_arguments(parser: ArgumentParser, required: bool = True) -> None:
    parser.add_argument("--model", required=required, help="a Hugging Face model's name or folder")
    parser.add_argument("--adapter", type=location, help="a PEFT adapter's folder")
    parser.add_argument("--prompt", help="a prompt format (default: the one that was tuned, or true-false)")


def add_dtype(parser: ArgumentParser) -> None:
    about = "as model.dtype: fewer bits are faster on some processors, and change a few answers"
    parser.add_argument("--dtype", choices=["auto", "float32", "bfloat16", "int8"], help=about)


def add_known_facts(parser: ArgumentParser) -> None:
    about = "known answers, which are kept, and which the rules reason from"
    parser.add_argument("--facts", type=location, metavar="FILE", help=about)


def add_pairs(parser: ArgumentParser) -> None:
    about = "with relations: a table of the pairs to ask, by subject and object (default: all pairs of each group)"
    parser.add_argument("--pairs", type=location, metavar="FILE", help=about)


def add_arrangements(parser: ArgumentParser, kinds: Iterable[str] = _ARRANGEMENTS) -> None:
    for kind in kinds:
        about = f"also write the {kind}, where a relation is {_ARRANGEMENTS[kind]}"
        parser.add_argument(f"--{kind}", type=output_location, metavar="FILE", help=about)


def arrangements_of(options: Namespace) -> dict[str, Location]:
    return {kind: getattr(options, kind) for kind in _ARRANGEMENTS if getattr(options, kind, None)}


def require_arrangements(options: Namespace, rule_base: "RuleBase | None") -> None:
    """Refuses, before any work, a ranking or clusters that the rules do not make."""
    for kind, path in arrangements_of(options).items():
        from loco_ray.inference.arrangements import relations_for
        from loco_ray.io.tables import require_writable

        require_writable(path)
        relations_for(kind, rule_base)


def write_arrangements(options: Namespace, result: "BeliefList | Metrics") -> None:
    from loco_ray.io.tables import write_rows

    for kind, path in arrangements_of(options).items():
        rows = getattr(result, kind)()
        write_rows(path, list(rows[0]) if rows else ["subject"], rows)


def require_apart(outputs: Sequence[Location | None], inputs: Sequence[Location | None]) -> None:
    """Refuses, before any work, an output that cannot be written or that would replace an input or another output.

    An input may be a folder, such as a run's. All the files in it are then inputs.
    """
    taken = [_identity(path) for path in inputs if path]
    for path in filter(None, outputs):
        require_place(path)
        if _identity(path) in taken:
            raise located(path, None, "this command reads or writes that file already. Name another.")
        if any(str(_identity(path)).startswith(f"{folder}/") for folder in taken) and path.exists():
            raise located(path, None, "is in a folder that this command reads, so it is not replaced. Name another.")
        taken.append(_identity(path))


def is_same(first: Location, second: Location) -> bool:
    return _identity(first) == _identity(second)


def _identity(path: Location) -> Location:
    return path.resolve() if isinstance(path, Path) else path


def show(options: Namespace, document: Any, text: object) -> None:
    """Prints the document under --json, and otherwise the text."""
    if options.json:
        print_json(document)
    else:
        print(text)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))
