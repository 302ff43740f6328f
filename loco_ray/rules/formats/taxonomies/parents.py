"""A table of classes and their parents, which are given by name or by id."""

import re
from collections import Counter
from collections.abc import Collection
from difflib import SequenceMatcher, get_close_matches

from loco_ray.errors import located
from loco_ray.io.cells import name_key
from loco_ray.progress import warn
from loco_ray.rules.formats.sheets import Sheet
from loco_ray.rules.formats.taxonomies import levels, paths
from loco_ray.rules.formats.taxonomies.columns import (
    NAME_COLUMNS,
    exclusive_cell,
    finished,
    id_columns,
    is_whole_number,
    name_column,
    plain_id,
)
from loco_ray.rules.formats.taxonomies.tiers import reconciled
from loco_ray.rules.formats.taxonomy import TOP, Key, Link, Taxonomy
from loco_ray.rules.formats.unread_columns import flag

_PARENT_NAME = (
    *("parent", "superclass", "broader", "parent_class", "parent_category", "parent_name", "parents"),
    *("subclassof", "subclass_of", "subtypeof", "is_a", "supercategory", "parent_label"),
)
_PARENT_ID = re.compile(r"(?:parent|broader)_?(?:unique_|category_|class_)?(?:ids?|codes?|key|uri)|pid")
_NO_PARENT_ID = ("0", "-1", "root", "top", "total")


def fits(keys: Collection[str]) -> bool:
    is_named = any(key in keys for key in NAME_COLUMNS)
    return bool(_parent_columns(keys)) and (is_named or ("subject" not in keys and bool(id_columns(keys))))


def read(sheet: Sheet) -> Taxonomy:
    """The table's taxonomy. Where the user ignores the parents, levels or paths may give the links."""
    columns = sheet.pick("parent", _parent_columns(sheet.columns))
    heeded = [column for column in columns if column not in sheet.ignored]
    by_tiers = None if heeded else levels.read(sheet) or paths.read_table(sheet)
    return by_tiers or _Reader(sheet, heeded or columns).taxonomy()


class _Reader:
    def __init__(self, sheet: Sheet, parent_columns: list[str]) -> None:
        self._sheet = sheet
        self._lines = [line for line, _ in sheet.rows]
        self._parent_columns = parent_columns
        self._name_column = name_column(sheet)
        self._tier_columns, self._paths = self._tiers()
        labels = self._labels()
        self._id_column = self._find_id_column(labels)
        if not self._id_column:
            self._parent_columns.sort(key=lambda key: key not in _PARENT_NAME)
        self._taxonomy = Taxonomy(sheet.source)
        self._by_id: dict[str, list[Key]] = {}
        self._by_number: dict[str, list[Key]] = {}
        self._by_name: dict[str, list[Key]] = {}
        self._unlisted: dict[Key, int] = {}
        self._keys = list(map(self._add, self._lines, labels, sheet.cells(self._id_column)))
        self._id_shapes = set(map(_shape, self._by_id))
        written = set(sheet.cells(self._parent_columns[0]))
        self._refers_by_id = any(self._with_id(cell) and name_key(cell) not in self._by_name for cell in written)
        self._gaps = self._gap_words()

    def taxonomy(self) -> Taxonomy:
        sheet, taxonomy = self._sheet, self._taxonomy
        cells = zip(*map(sheet.cells, self._parent_columns), strict=True)
        parents = list(map(self._row_parents, self._keys, self._lines, cells))
        if self._paths:
            parents = reconciled(sheet, taxonomy, self._keys, parents, self._paths, self._parent_columns[0])
        for key, given, (line, row) in zip(self._keys, parents, sheet.rows, strict=True):
            for parent in given:
                taxonomy.link(key, parent, Link(line, exclusive_cell(sheet.source, line, row)))
        order = [key for link in taxonomy.links for key in reversed(link) if key is not TOP]
        taxonomy.nodes = {key: taxonomy.nodes[key] for key in order}
        self._warn_of_shared_ids()
        self._refuse_misspelt_parents()
        used = [self._name_column or "", self._id_column, *self._parent_columns, *self._tier_columns]
        return finished(sheet, taxonomy, self._keys, used)

    def _tiers(self) -> tuple[list[str], list[list[str]]]:
        """The columns that give each row's place once more, as levels or as a path, and those places."""
        if columns := levels.level_columns(self._sheet):
            if self._name_column in columns:
                self._name_column = None
            return columns, levels.row_paths(self._sheet, columns)
        column, found = paths.path_column(self._sheet, besides=[self._name_column or "", *self._parent_columns])
        is_of_names = self._name_column is None or any(
            labels[1:] and name_key(labels[-1]) == name_key(name)
            for labels, name in zip(found, self._sheet.cells(self._name_column), strict=False)
        )
        return ([column], found) if column and is_of_names else ([], [])  # A path may also be of ids, or an address.

    def _labels(self) -> list[str]:
        """Each row's name. Where there is no column of names, it is the row's last tier."""
        if self._paths and not self._name_column:
            return [labels[-1] if labels else "" for labels in self._paths]
        self._name_column = self._name_column or next(iter(self._sheet.pick("name", ["description"])), None)
        if not self._name_column:
            headers = ", ".join(self._sheet.columns.values())[:200]
            remedy = "Give --columns name=HEADER for the column of the classes' names, even if those are the ids."
            raise located(self._sheet.source, self._sheet.line, f"no 'name' column among: {headers}. {remedy}")
        return self._sheet.cells(self._name_column)

    def _find_id_column(self, labels: list[str]) -> str:
        """The column whose values the parents are, whatever it is called; else one that is called an id; else none."""
        sheet = self._sheet
        usual = sheet.pick("id", id_columns(sheet.columns))
        if "id" in sheet.named:
            return "id"
        parents = {plain_id(cell) for key in self._parent_columns for cell in sheet.cells(key)} - {"", *labels}
        matches: Counter[str] = Counter(dict.fromkeys(usual, 0))
        for key in sheet.columns:
            if key not in (self._name_column, *self._parent_columns, *self._tier_columns):
                values = set(map(plain_id, sheet.cells(key)))
                is_distinct = len(values) == len(sheet.rows)
                if key in usual or (is_distinct and len(values & parents) * 2 >= len(parents) and values & parents):
                    matches[key] = len(values & parents)
        return matches.most_common(1)[0][0] if matches else ""

    def _add(self, line: int, label: str, identifier: str) -> Key:
        if not label:
            raise located(self._sheet.source, line, f"the {self._name_column or 'last tier'} is empty.")
        key = (identifier, name_key(label))  # "Bird" and "bird" are one class, unless their ids differ.
        if key not in self._taxonomy.nodes:
            self._by_name.setdefault(key[1], []).append(key)
            if identifier:
                self._by_id.setdefault(identifier, []).append(key)
                self._by_number.setdefault(plain_id(identifier), []).append(key)
        self._taxonomy.add(key, label, line, identifier)
        return key

    def _with_id(self, written: str) -> list[Key]:
        return self._by_id.get(written) or self._by_number.get(plain_id(written), [])

    def _listed(self, written: str) -> list[Key]:
        return self._with_id(written) or self._by_name.get(name_key(written), [])

    def _gap_words(self) -> set[str]:
        """The parent cells that mean "no parent".

        A doubtful word is a gap where it names no row, and every real parent has one. It is a class where it names a
        row that has another parent, or an empty one.
        """
        sheet = self._sheet
        cells = [each for key in self._parent_columns for each in zip(self._lines, sheet.cells(key), strict=True)]
        lines = {cell: line for line, cell in reversed(cells)}
        gaps = {cell for cell in lines if sheet.is_gap(cell) and not self._with_id(cell)}
        real = [cell for cell in lines if sheet.is_gap(cell) is False]
        all_have_rows = self._refers_by_id or all(self._listed(cell) or self._entries(cell) for cell in real)
        own_parents = dict(zip(self._keys, sheet.cells(self._parent_columns[0]), strict=True))
        for word in sorted((cell for cell in lines if sheet.is_gap(cell) is None), key=lines.__getitem__):
            named = self._with_id(word) if self._refers_by_id else self._listed(word)
            if not named and all_have_rows:
                gaps.add(word)
            elif not named or any(own_parents[key] == word for key in named):
                raise sheet.doubt(lines[word], word)
        return gaps

    def _row_parents(self, key: Key, line: int, cells: tuple[str, ...]) -> list[Key]:
        """The row's parents. Each named column gives its own, and the usual ones give one parent by id and by name."""
        filled = [cell for cell in cells if cell not in self._gaps]
        if not filled:
            return [TOP]
        if "parent" in self._sheet.named:
            return [parent for cell in filled for parent in self._parents(key, line, cell)]
        listed = [cell for cell in filled if self._listed(cell)]
        if listed[1:] and set(self._listed(listed[0])).isdisjoint(self._listed(listed[1])):
            remedy = flag("ignore", self._sheet.columns[self._parent_columns[cells.index(listed[1])]])
            cause = f"the parents {listed[0]!r} and {listed[1]!r} are two classes. Mend the row, or give {remedy}."
            raise located(self._sheet.source, line, cause)
        return self._parents(key, line, filled[0] if filled[0] in listed else filled[-1])

    def _entries(self, cell: str) -> list[str]:
        """The parents in a cell that lists several, or none if no entry has a row."""
        between = r"""[,;|]|(?<=['"])\s+(?=['"])"""  # NumPy prints a list with no commas.
        parts = [part.strip("'\" ") for part in re.split(between, cell.strip("[]"))]
        return list(filter(None, parts)) if any(map(self._listed, parts)) else []

    def _parents(self, key: Key, line: int, cell: str) -> list[Key]:
        if self._listed(cell):
            return [self._parent(key, line, cell)]
        if not (parts := self._entries(cell)):
            return [self._unlisted_parent(line, cell)]
        lacking = [part for part in parts if not self._listed(part) and "://" not in part]
        if lacking and len(parts) > 1:
            cause = f"the parent {cell!r} names several classes, and {lacking[0]!r} has no row. Give it one."
            raise located(self._sheet.source, line, cause)
        return [self._parent(key, line, part) for part in parts if self._listed(part)]

    def _parent(self, key: Key, line: int, written: str) -> Key:
        """The class that a parent cell names. A class that is its own parent is at the top."""
        others = [other for other in self._listed(written) if other != key]
        if len(others) > 1:
            nodes = [self._taxonomy.nodes[other] for other in others]
            choices = " or ".join(f"{node.label!r} (line {node.line})" for node in nodes[:10])
            cause = f"the parent {written!r} could be {choices}. Give it by an id that only it has."
            raise located(self._sheet.source, line, cause)
        if not others and not self._with_id(written) and self._keys.count(key) > 1:
            return key  # It has another parent, so this is a cycle or a second class of its name.
        return others[0] if others else TOP

    def _unlisted_parent(self, line: int, written: str) -> Key:
        """A new class for a parent that has no row. An id with no row is an error, unless it means "no parent"."""
        is_like_an_id = bool(re.search(r"\d", written)) and _shape(written) in self._id_shapes
        if not (is_whole_number(written) or is_like_an_id or self._refers_by_id):
            key = ("", name_key(written))
            self._taxonomy.add(key, written, line)
            self._unlisted.setdefault(key, line)
            return key
        if "://" in written:
            warn(f"{self._sheet.source}:{line}: the parent {written!r} is not in this file, and is left out.")
        elif plain_id(written).lower() not in _NO_PARENT_ID:
            cause = f"the parent {written!r} is not a class's name, nor in an 'id' column."
            remedy = "" if self._id_column else " Name the column of ids with --columns id=HEADER."
            raise located(self._sheet.source, line, cause + remedy)
        return TOP

    def _warn_of_shared_ids(self) -> None:
        """Warns of ids that two classes have. A fact or a parent that gives such an id is refused."""
        shared = [(identifier, keys) for identifier, keys in self._by_id.items() if len(keys) > 1]
        for identifier, keys in shared[:10]:
            first, second = (self._taxonomy.nodes[key] for key in keys[:2])
            warn(
                f"{self._sheet.source}:{second.line}: {second.label!r} has the id {identifier!r}, "
                f"as {first.label!r} has on line {first.line}. They stay two classes."
            )

    def _refuse_misspelt_parents(self) -> None:
        """A misspelt parent would start a second tree. Of two spellings, the rarer is pointed out.

        Where no top class has a row, near names are usual ("Men's wear", "Women's wear"), so only one slip counts.
        """
        nodes, links = self._taxonomy.nodes, self._taxonomy.links
        uses = Counter(parent for _, parent in links)
        rarest_first = sorted(self._unlisted, key=lambda key: (uses[key], -self._unlisted[key]))
        others = {node.label for node in nodes.values()}
        for key in rarest_first[:20]:
            label = nodes[key].label
            others.discard(label)
            children = {nodes[child].label for child, parent in links if parent == key}
            near = get_close_matches(label, others - children, n=1, cutoff=0.8)
            if near and _shape(near[0]) != _shape(label) and _is_a_slip(label, near[0], 2 if uses[TOP] else 1):
                cause = f"the parent {label!r} has no row. Did you mean {near[0]!r}? If it is a top class, give it one."
                raise located(self._sheet.source, self._unlisted[key], cause)


def _is_a_slip(one: str, other: str, most_letters: int) -> bool:
    """Whether so few letters differ, inside a word too long to be a mark such as the B of "Type B"."""
    differing = set(one.lower().split()) ^ set(other.lower().split())
    shared = sum(block.size for block in SequenceMatcher(None, one.lower(), other.lower()).get_matching_blocks())
    return max(len(one), len(other)) - shared <= most_letters and max(map(len, differing), default=0) > 3


def _parent_columns(keys: Collection[str]) -> list[str]:
    return [*filter(_PARENT_ID.fullmatch, keys), *(key for key in _PARENT_NAME if key in keys)]


def _shape(written: str) -> str:
    return re.sub(r"\d+", "0", written)
