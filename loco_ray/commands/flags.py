"""The flags that say which rules and items to read, and how."""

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


def add_rules(parser: ArgumentParser, note: str = "", required: bool = False) -> None:
    about = f"a rule base; repeat it to combine several{note and '; '}{note}"
    parser.add_argument("--rules", type=location, action="append", required=required, metavar="FILE", help=about)
    group = parser.add_argument_group("for a taxonomy")
    group.add_argument("--exclusive-siblings", action="store_true", help="at most one child of a class is true")
    group.add_argument("--exactly-one-child", action="store_true", help="exactly one child of a true class is true")
    group.add_argument("--template", metavar="TEXT", help='the sentence of each class, as in "{x} is about {name}."')
    about = "a word that stands for an empty level or parent, such as NA; repeat it for several, or give '' for none"
    group.add_argument("--gap", dest="gaps", action="append", metavar="WORD", help=about)


def taxonomy_of(options: Namespace) -> dict[str, Any]:
    """The settings of a `TaxonomyConfig` that the flags give."""
    flags = {
        "exclusive_siblings": "--exclusive-siblings",
        "exactly_one_child": "--exactly-one-child",
        "template": "--template",
        "gaps": "--gap",
    }
    chosen = {key: getattr(options, key) for key in flags if getattr(options, key)}
    columns = _rule_columns(getattr(options, "columns", None) or [])
    given = [*(flags[key] for key in chosen), *(f"--columns {role}" for role in columns if role != "ignore")]
    if given and not options.rules:
        raise InputError(f"{given[0]} says how to read --rules, and there are none.")
    return chosen | {"columns": columns} if columns and options.rules else chosen


def _rule_columns(flags: list[str]) -> dict[str, Any]:
    """The roles of `--columns` that speak of the rules. A role that takes several columns may be repeated."""
    from loco_ray.config.taxonomy import ROLE_ALIASES, TaxonomyColumns  # pydantic is slow to import.

    columns: dict[str, Any] = {}
    for flag in flags:
        written, _, name = flag.partition("=")
        role = ROLE_ALIASES.get(written, written)
        if role not in TaxonomyColumns.model_fields:
            continue
        if not name:
            raise InputError(f"--columns is {flag!r}; expected a role and a name, such as parent=Broader.")
        if TaxonomyColumns.model_fields[role].default == []:
            columns.setdefault(role, []).extend(name.split(",") if written == "levels" else [name])
        elif columns.setdefault(role, name) != name:
            raise InputError(f"--columns gives {written} twice: {columns[role]!r} and {name!r}.")
    return columns
