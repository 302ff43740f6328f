"""`fetch`."""

from argparse import Namespace
from typing import TYPE_CHECKING, Any

from loco_ray.commands.common import add_command
from loco_ray.errors import InputError, suggest
from loco_ray.io.storage import Location, location

if TYPE_CHECKING:
    from loco_ray.io.datasets import DataFile, DataSet


def register(commands: Any) -> None:
    parser = add_command(commands, "fetch", "Download public data sets, or list them.", run)
    parser.add_argument("names", nargs="*", metavar="NAME", help="data sets, or all; with none, they are listed")
    parser.add_argument("--data-dir", type=location, default="data", help="each gets a folder here (default: data)")
    parser.add_argument("--mirror", metavar="URL", help="a server laid out like that folder, in place of the sources")


def run(options: Namespace) -> int:
    from loco_ray.io.datasets import catalogue

    data_sets = catalogue()
    for name in options.names:
        if name not in (known := [*data_sets, "all"]):
            raise InputError(f"unknown data set {name!r}.{suggest(name, known)} Known: {', '.join(known)}.")
    if options.mirror is not None and not options.mirror.startswith(("http://", "https://")):
        raise InputError(f"--mirror is {options.mirror!r}; expected an address that starts with http:// or https://.")
    chosen = {name: each for name, each in data_sets.items() if {name, "all"} & set(options.names)}
    print("\n".join(_description(name, each) for name, each in (chosen or data_sets).items()), flush=True)
    _fetch([file for each in chosen.values() for file in each.files], options.data_dir, options.mirror)
    for name in chosen:
        _convert(name, options.data_dir / name)
    return 0


def _description(name: str, data_set: "DataSet") -> str:
    megabytes = sum(file.size for file in data_set.files) / 1e6
    return f"{name:16}{data_set.about} ({megabytes:.1f} MB)\n{'':16}By {data_set.credit}. Licence: {data_set.licence}."


def _fetch(files: list["DataFile"], folder: Location, mirror: str | None) -> None:
    from loco_ray.io.datasets import DownloadFailed, Unreachable, download
    from loco_ray.progress import say

    missing = []
    unreachable = ""
    for file in files:
        target = folder / file.path
        cause = unreachable
        if file.is_whole_at(target):
            say(f"{target} is already there.")
            continue
        if target.exists():  # Downloads appear only whole, so this is the user's own.
            cause = "another file is there, and is left as it is. Move it away"
        elif not unreachable:
            try:
                download(file, f"{mirror.rstrip('/')}/{file.path}" if mirror else file.url, target)
                say(f"Fetched {target}.")
                continue
            except DownloadFailed as error:
                cause = str(error)
                unreachable = cause if isinstance(error, Unreachable) else ""
        missing.append(f"  {target}: {cause}.\n    from {file.url}")
    if missing:
        advice = "To get them by hand, save each at the path shown. Run this command again to verify them."
        raise InputError("\n".join([f"{len(missing)} of {len(files)} files were not fetched.", *missing, advice]))


def _convert(name: str, folder: Location) -> None:
    from loco_ray.io.conversions import CONVERTERS, convert
    from loco_ray.progress import say

    if name in CONVERTERS:
        for path in convert(name, folder, folder):
            say(f"Wrote {path}.")
