"""The flags that say which items to read, and how."""

from argparse import ArgumentParser, Namespace
from typing import Any

from loco_ray.errors import InputError
from loco_ray.io.storage import location

_REPEATABLE = ("labels", "ignore", "unlabelled", "nothing")


def add_items(parser: ArgumentParser) -> None:
    about = "a table of items, with or without labels, an annotation tool's export, or a file with a name on each line"
    parser.add_argument("--items", type=location, help=about)
    add_columns(parser)


def add_unlisted(parser: ArgumentParser) -> None:
    about = "what an item's labels and the rules omit (default: false)"
    parser.add_argument("--unlisted", choices=["false", "unknown"], default="false", help=about)


def add_columns(parser: ArgumentParser) -> None:
    about = (
        "names the items' subject, text, labels, split, object, group or context column, or a taxonomy's name, id, "
        "parent, level or path column; ignore=NAME passes over one; repeat it for several"
    )
    parser.add_argument("--columns", action="append", metavar="ROLE=NAME", help=about)


def columns_of(options: Namespace) -> dict[str, Any]:
    """The `columns` argument that the flags spell, without the roles that only a taxonomy has."""
    from loco_ray.config.data import ColumnsConfig
    from loco_ray.config.taxonomy import TAXONOMY_ROLES

    given: dict[str, list[str]] = {}
    for written in options.columns or ():
        role, _, name = written.partition("=")
        if not name:
            raise InputError(f"--columns is {written!r}; expected a role and a name, such as text=Description.")
        if role in ColumnsConfig.model_fields or role not in TAXONOMY_ROLES:
            given.setdefault(role, []).append(name)
    return {role: names if names[1:] and role in _REPEATABLE else names[-1] for role, names in given.items()}
