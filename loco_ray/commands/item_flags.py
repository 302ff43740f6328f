"""The flags that say which items to read, and how."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from loco_ray.errors import InputError
from loco_ray.io.storage import location

if TYPE_CHECKING:
    pass


def add_items(parser: ArgumentParser) -> None:
    about = "a table of items, with or without labels, or a text file with a name on each line"
    parser.add_argument("--items", type=location, help=about)
    add_columns(parser)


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
