"""Lines that each hold a parent and then its children, between tabs."""

from collections.abc import Sequence

from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.storage import Location
from loco_ray.rules.formats.taxonomy import Link, Taxonomy


def read(path: Location, lines: Sequence[str]) -> Taxonomy | None:
    families = {}
    for line, text in enumerate(lines, 1):
        labels = list(filter(None, map(text_cell, text.split("\t"))))
        if labels and not labels[0].startswith("#"):
            families[line] = labels
    if not _is_this_form(path, list(families.values())):
        return None
    taxonomy = Taxonomy(path)
    for line, (parent, *children) in families.items():
        taxonomy.add(name_key(parent), parent, line)
        for child in children:
            taxonomy.add(name_key(child), child, line)
            taxonomy.link(name_key(child), name_key(parent), Link(line))
    return taxonomy.checked()


def _is_this_form(path: Location, families: list[list[str]]) -> bool:
    """Whether the ending or a first `Root` says so. Pairs alone could as well be children and their parents."""
    if all(len(family) < 2 for family in families):
        return False
    return path.suffix.lower() == ".taxonomy" or families[0][0].lower() == "root"
