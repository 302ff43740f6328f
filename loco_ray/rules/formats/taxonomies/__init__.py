"""The layouts in which taxonomies are published. A reader gives None for what is not in its layout."""

from collections.abc import Callable, Iterator, Sequence

from loco_ray.errors import located
from loco_ray.io.storage import Location
from loco_ray.io.tables import Fits
from loco_ray.progress import warn
from loco_ray.rules.formats.sheets import Sheet
from loco_ray.rules.formats.taxonomies import children, levels, lists, obo, parents, paths
from loco_ray.rules.formats.taxonomy import Taxonomy

SheetsThatFit = Callable[[Fits], Iterator[Sheet]]
"""The file's tables that have such a header, and are not yet taken for anything else."""

_IN_LINES = (obo.read, paths.read_lines, children.read, lists.read_lines)
_IN_TABLES = ((levels.fits, levels.read), (paths.fits, paths.read_table), (lists.fits, lists.read_table))
"""Tried in this order, after parents. A title or a row of data could pass for the header of any of them."""
_OF_ITEMS = {"name", "title", "item", "product", "split"}


def taxonomy_in_lines(path: Location, lines: Sequence[str]) -> Taxonomy | None:
    return next(filter(None, (read(path, lines) for read in _IN_LINES)), None)


def taxonomies_in_tables(sheets: SheetsThatFit, is_alone: bool) -> list[Taxonomy]:
    """Those of the first layout that any sheet has.

    A sheet of items could pass for a list of labels, so that is read only if it `is_alone`, with no rules beside it.
    """
    found = [parents.read(sheet) for sheet in sheets(parents.fits)]
    for fits, read in _IN_TABLES:
        if not found and (is_alone or fits is not lists.fits):
            found = _of_one_form(list(sheets(fits)), read)
    _refuse_versions(found if found[1:] else [])
    return found


def _refuse_versions(taxonomies: list[Taxonomy]) -> None:
    """Stops where two sheets put a class under different parents. Otherwise they are parts of one taxonomy."""
    places: dict[str, tuple[str, list[str]]] = {}
    for taxonomy in taxonomies:
        for name, each in taxonomy.classes().items():
            source, above = places.get(name, (taxonomy.source, each.parents))
            if each.parents and set(above) != set(each.parents):
                raise located(taxonomy.source, None, f"{source} gives {name!r} another parent. Hide one of the sheets.")
            if each.parents:
                places[name] = (source, above)


def _of_one_form(sheets: list[Sheet], read: Callable[[Sheet], Taxonomy | None]) -> list[Taxonomy]:
    """The sheets' taxonomies. Beside another, a sheet with texts or an item's columns holds labelled items."""
    found: list[Taxonomy] = []
    first = None
    for sheet in sorted(sheets, key=lambda sheet: (lists.has_texts(sheet), len(sheet.columns.keys() & _OF_ITEMS))):
        if first and (lists.has_texts(sheet) or sheet.columns.keys() & _OF_ITEMS - first.columns.keys()):
            warn(f"{sheet.source} is taken for items, and gives no classes.")
        elif taxonomy := read(sheet):
            found.append(taxonomy)
            first = first or sheet
    return found
