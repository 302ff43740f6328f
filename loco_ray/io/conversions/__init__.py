"""Turns a public data set's own files into items tables and rule files."""

from collections.abc import Callable

import yaml

from loco_ray.io.conversions import commonsenseqa, goemotions, hwu64, pararel, ukpconvarg1, verbphysics
from loco_ray.io.conversions.converted import Converted
from loco_ray.io.files import write_text
from loco_ray.io.storage import Location
from loco_ray.io.tables import write_rows

CONVERTERS: dict[str, Callable[[Location], Converted]] = {
    "hwu64": hwu64.convert,
    "goemotions": goemotions.convert,
    "verbphysics": verbphysics.convert,
    "ukpconvarg1": ukpconvarg1.convert,
    "pararel": pararel.convert,
    "commonsenseqa": commonsenseqa.convert,
}


def convert(name: str, source: Location, target: Location) -> list[Location]:
    """The files that were written. One that is already there may have been edited, and is left as it is."""
    converted = CONVERTERS[name](source)
    written = []
    for file, rules in converted.rule_files.items():
        if not (target / file).exists():
            parts = {key: part for key, part in rules._asdict().items() if part}
            write_text(target / file, yaml.safe_dump(parts, sort_keys=False, width=120))
            written.append(target / file)
    for file, items in converted.tables.items():
        if not (target / file).exists():
            write_rows(target / file, items[0]._fields, (item._asdict() for item in items))
            written.append(target / file)
    return written
