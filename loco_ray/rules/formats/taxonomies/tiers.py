"""Compares a table's parents with its levels or paths, where it gives each class's place in both ways."""

from collections.abc import Sequence

from loco_ray.errors import located
from loco_ray.io.cells import name_key
from loco_ray.progress import warn
from loco_ray.rules.formats.sheets import Sheet
from loco_ray.rules.formats.taxonomy import TOP, Key, Taxonomy
from loco_ray.rules.formats.unread_columns import flag

Steps = tuple[str, ...]


def reconciled(
    sheet: Sheet, taxonomy: Taxonomy, keys: Sequence[Key], parents: list[list[Key]], paths: list[list[str]], column: str
) -> list[list[Key]]:
    """Each row's parents. Where the tiers only add steps below the parent, both hold. Any other difference stops.

    `column` holds the parents. If the user named it, and no tiers, it settles every disagreement.
    """
    tiers = _Tiers(taxonomy, keys, paths)
    is_settled = column in sheet.named and not {"level_1", "path"} & set(sheet.named)
    all_parents: dict[Key, list[Key]] = {}
    for key, given in zip(keys, parents, strict=True):
        all_parents.setdefault(key, []).extend(given)
    result = []
    for (line, _), key, given, labels in zip(sheet.rows, keys, parents, paths, strict=True):
        places = tiers.places_above(key, labels)
        if not places or any(tiers.is_at(parent, place) for parent in all_parents[key] for place in places):
            result.append(given)
            continue
        place, label = places[0], taxonomy.nodes[key].label
        by_parent = "at the top" if given[0] is TOP else f"under {taxonomy.nodes[given[0]].label!r}"
        by_tiers = f"under {' > '.join(labels[: len(place)])!r}" if place else "at the top"
        cause = f"{label!r} is {by_parent} by its {sheet.columns[column]!r}, and {by_tiers} by its tiers."
        lower = tiers.only_class_at(place) if given[0] is not TOP and tiers.is_above(given[0], place) else TOP
        if lower is not TOP and not is_settled:
            warn(f"{sheet.source}:{line}: {cause} Both hold, so it goes under {taxonomy.nodes[lower].label!r}.")
            given = [lower, *given[1:]]
        elif is_settled:
            warn(f"{sheet.source}:{line}: {cause} The column that you named is followed.")
        else:
            ways = [flag(role, sheet.columns[column]) for role in ("parent", "ignore")]
            remedy = f"Mend the row, or give {ways[0]} to follow the parents, or {ways[1]} to follow the tiers."
            raise located(sheet.source, line, f"{cause} {remedy}")
        result.append(given)
    return result


class _Tiers:
    def __init__(self, taxonomy: Taxonomy, keys: Sequence[Key], paths: list[list[str]]) -> None:
        self._nodes = taxonomy.nodes
        self._at: dict[Steps, set[Key]] = {}
        self._with_tiers: dict[Steps, set[Key]] = {}
        for key, labels in zip(keys, paths, strict=True):
            self._with_tiers.setdefault(tuple(map(name_key, labels)), set()).add(key)
            for place in self.places_above(key, labels)[-1:]:
                self._at.setdefault((*place, name_key(self._nodes[key].label)), set()).add(key)

    def places_above(self, key: Key, labels: list[str]) -> list[Steps]:
        """The paths that the row's parent may have. A last tier that is not the row's name may be the parent's."""
        steps = tuple(map(name_key, labels))
        if not steps:
            return []
        return [steps[:-1]] if steps[-1] == name_key(self._nodes[key].label) else [steps[:-1], steps]

    def is_at(self, key: Key, place: Steps) -> bool:
        if key is TOP or not place:
            return key is TOP and not place
        if place in self._at:
            return key in self._at[place]
        return key in self._with_tiers.get(place, ()) or name_key(self._nodes[key].label) == place[-1]

    def is_above(self, key: Key, place: Steps) -> bool:
        return any(self.is_at(key, place[:depth]) for depth in range(1, len(place)))

    def only_class_at(self, place: Steps) -> Key:
        found = self._at.get(place, set())
        return next(iter(found)) if len(found) == 1 else TOP
