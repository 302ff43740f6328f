"""The forms in which taxonomies are published. Each reader gives None for what is not in its form."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from loco_ray.io.storage import Location
from loco_ray.io.tables import Fits, Table
from loco_ray.rules.formats.taxonomies import children, levels, obo, paths
from loco_ray.rules.formats.taxonomy import Taxonomy


class TableForm(NamedTuple):
    fits: Fits
    read: Callable[[Table], Taxonomy | None]


# Besides a table of parents, which is looked for first.
TABLE_FORMS = (
    TableForm(levels.fits, levels.read),
    TableForm(paths.fits, paths.read_table),
)
TEXT_FORMS: tuple[Callable[[Location, Sequence[str]], Taxonomy | None], ...] = (
    obo.read,
    paths.read_lines,
    children.read,
)
