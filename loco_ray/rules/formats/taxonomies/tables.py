"""Finds the taxonomies among a file's tables. Only a table's columns say which form it has."""

from collections.abc import Callable, Iterator

from loco_ray.errors import located
from loco_ray.io.tables import Fits
from loco_ray.progress import warn
from loco_ray.rules.formats.sheets import Sheet
from loco_ray.rules.formats.taxonomies import levels, lists, parents, paths
from loco_ray.rules.formats.taxonomy import Taxonomy

SheetsThatFit = Callable[[Fits], Iterator[Sheet]]
"""The file's tables that have such a header, and are not yet taken for anything else."""

_OF_ITEMS = {"name", "title", "item", "product", "split"}


def read_taxonomies(sheets: SheetsThatFit, is_alone: bool) -> list[Taxonomy]:
    """All those of the plainest form that the file holds. `is_alone` says that it holds no rules or sentences.

    A title or a row of data could pass for the header of levels or paths, and a sheet of items for a list of labels,
    so those are looked for last.
    """
    found = [parents.read(sheet) for sheet in sheets(parents.fits)]
    found = found or _of_one_form(list(sheets(levels.fits)), levels.read)
    found = found or _of_one_form(list(sheets(paths.fits)), paths.read_table)
    found = found or (_of_one_form(list(sheets(lists.fits)), lists.read_table) if is_alone else [])
    _refuse_versions(found if found[1:] else [])
    return found


def _refuse_versions(taxonomies: list[Taxonomy]) -> None:
    """Sheets are parts of one taxonomy, unless they put a class under different parents."""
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
