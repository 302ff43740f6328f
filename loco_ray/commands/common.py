"""Arguments and output that several commands share."""

import json
import os
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from loco_ray.errors import InputError, located
from loco_ray.io.files import in_job_upload, lasting_directory, require_place
from loco_ray.io.storage import STORAGE_VARIABLE, Location, location

if TYPE_CHECKING:
    from loco_ray.api.results import Beliefs
    from loco_ray.rules.rulebase import RuleBase

_ARRANGEMENTS = {"ranking": "an order", "clusters": "an equivalence"}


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


def add_model_arguments(parser: ArgumentParser, required: bool = True) -> None:
    parser.add_argument("--model", required=required, help="a Hugging Face model's name or folder")
    parser.add_argument("--adapter", type=location, help="a PEFT adapter's folder")
    parser.add_argument("--prompt", help="a prompt format (default: the one that was tuned, or true-false)")


def add_dtype(parser: ArgumentParser) -> None:
    about = "as model.dtype: fewer bits are faster on some processors, and change a few answers"
    parser.add_argument("--dtype", choices=["auto", "float32", "bfloat16", "int8"], help=about)


def add_rules(parser: ArgumentParser, note: str = "", required: bool = False) -> None:
    about = f"a rule base; repeat it to combine several{note and '; '}{note}"
    parser.add_argument("--rules", type=location, action="append", required=required, metavar="FILE", help=about)
    group = parser.add_argument_group("for a taxonomy")
    group.add_argument("--exclusive-siblings", action="store_true", help="at most one child of a class is true")
    group.add_argument("--exactly-one-child", action="store_true", help="exactly one child of a true class is true")
    group.add_argument("--template", metavar="TEXT", help='the sentence of each class, as in "{x} is about {name}."')


def taxonomy_of(options: Namespace) -> dict[str, Any]:
    keys = ("exclusive_siblings", "exactly_one_child", "template")
    chosen = {key: getattr(options, key) for key in keys if getattr(options, key)}
    if chosen and not options.rules:
        raise InputError(f"--{next(iter(chosen)).replace('_', '-')} says how to read --rules, and there are none.")
    return chosen


def add_items(parser: ArgumentParser) -> None:
    about = "a table of items, with or without labels, or a text file with a name on each line"
    parser.add_argument("--items", type=location, help=about)
    add_columns(parser)


def add_pairs(parser: ArgumentParser) -> None:
    about = "with relations: a table of the pairs to ask, by subject and object (default: all pairs of each group)"
    parser.add_argument("--pairs", type=location, metavar="FILE", help=about)


def add_arrangements(parser: ArgumentParser) -> None:
    for kind, relation in _ARRANGEMENTS.items():
        about = f"also write the {kind}, where a relation is {relation}"
        parser.add_argument(f"--{kind}", type=output_location, metavar="FILE", help=about)


def arrangements_of(options: Namespace) -> dict[str, Location]:
    return {kind: getattr(options, kind) for kind in _ARRANGEMENTS if getattr(options, kind)}


def require_arrangements(options: Namespace, rule_base: "RuleBase | None") -> None:
    """Refuses, before any work, a ranking or clusters that the rules do not make."""
    for kind, path in arrangements_of(options).items():
        from loco_ray.correction.arrangements import relations_for
        from loco_ray.io.tables import require_writable

        require_writable(path)
        relations_for(kind, rule_base)


def write_arrangements(options: Namespace, corrected: "Beliefs") -> None:
    from loco_ray.io.tables import write_rows

    for kind, path in arrangements_of(options).items():
        rows = corrected.arranged(kind)
        write_rows(path, list(rows[0]) if rows else ["subject"], rows)


def add_unlisted(parser: ArgumentParser) -> None:
    about = "what an item's labels and the rules omit (default: false)"
    parser.add_argument("--unlisted", choices=["false", "unknown"], default="false", help=about)


def add_columns(parser: ArgumentParser) -> None:
    about = "names the items' subject, text, labels, split, object, group or context column; repeat it for several"
    parser.add_argument("--columns", action="append", metavar="ROLE=NAME", help=about)


def columns_of(options: Namespace) -> dict[str, str]:
    columns = {}
    for written in options.columns or ():
        role, _, name = written.partition("=")
        columns[role] = name
        if not name:
            raise InputError(f"--columns is {written!r}; expected a role and a name, such as text=Description.")
    return columns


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


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))
