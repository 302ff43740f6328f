"""The flags that say which rules to read, and how."""

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from loco_ray.errors import InputError
from loco_ray.io.storage import location

if TYPE_CHECKING:
    pass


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
