"""`init`."""

import os
import shlex
from argparse import Namespace
from pathlib import Path
from typing import Any

from loco_ray.commands.common import add_command
from loco_ray.errors import located
from loco_ray.io.files import write_text
from loco_ray.io.text import read_saved_text

_TEMPLATE = Path(__file__).parents[1] / "template"
_FILES = ("config.yaml", "rules.yaml", "facts.csv")


def register(commands: Any) -> None:
    parser = add_command(commands, "init", "Write a small commented project: a config, rules and facts.", run)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(), metavar="DIR", help="default: this folder")


def run(options: Namespace) -> int:
    folder = options.folder.expanduser()
    if taken := [name for name in _FILES if os.path.lexists(folder / name)]:
        raise located(folder, None, f"already holds {', '.join(taken)}. Nothing was written: name another folder.")
    for name in _FILES:
        write_text(folder / name, read_saved_text(_TEMPLATE / name))
    config, rules, facts = (shlex.quote(str(folder / name)) for name in _FILES)
    print(f"Wrote {config}, {rules} and {facts}. Next:\n")
    print(f"    loco-ray check --rules {rules} --facts {facts}\n    loco-ray run {config}")
    return 0
