"""A table of rules or classes, held whole, in which each column that the user named has its usual key."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from loco_ray.config.taxonomy import TaxonomyColumns, TaxonomyConfig
from loco_ray.errors import InputError, located
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.names import key_among
from loco_ray.io.rows import Row
from loco_ray.io.storage import Location
from loco_ray.io.tables import Table
from loco_ray.io.text import read_saved_text

ALWAYS_GAPS = frozenset(["", "-", "--", "\u2013", "\u2014", "nan", "NaN", "#N/A", "#n/a", "<NA>", "<na>", "\\N", "[]"])
MAYBE_GAPS = frozenset(["na", "n/a", "n.a.", "none", "(none)", "null", "nil"])
"""In lower case. Each can be a class too: NA is also North America."""

_USUAL_KEYS = {"sentence": "text", "formula": "rule", "antecedent": "if", "consequent": "then", "levels": "level"}
_OPTIONAL = ("text", "sentence", "negated", "wordings", "exclusive", "weight")
_CELL = re.compile(r'"(?:[^"]|"")*+"|[^,;\t|"\n]+')
_NEVER_QUOTED = re.compile(r"[\d\s.e+-]*|TRUE|FALSE")


@dataclass
class Sheet:
    source: str
    line: int | None
    """The header's."""
    columns: dict[str, str]
    """Each header as written, by its key."""
    rows: list[Row]
    named: list[str]
    """The keys of the columns that the user named."""
    ignored: set[str]
    """The keys of the columns that the user says are harmless."""
    gaps: list[str] | None
    """The words that the user says are empty cells."""
    words: set[str] = field(default_factory=set)
    """Those of `MAYBE_GAPS` that the file's own quotes show to be names."""
    _cells: dict[str, list[str]] = field(default_factory=dict, init=False)

    def cells(self, key: str) -> list[str]:
        if key not in self._cells:
            self._cells[key] = [cell_text(row.get(key)) for _, row in self.rows]
        return self._cells[key]

    def pick(self, role: str, usual: Iterable[str]) -> list[str]:
        """The columns that the user named for the role, or else the usual ones that have no other role."""
        chosen = [key for key in self.named if key.rstrip("_0123456789") == role]
        return chosen or [key for key in usual if key in self.columns and key not in self.named]

    def is_gap(self, cell: str) -> bool | None:
        """Whether the cell stands for an empty one. None where only its place can tell."""
        if cell in ALWAYS_GAPS:
            return True
        if self.gaps is not None:
            return cell.lower() in map(str.lower, self.gaps)
        return None if cell.lower() in MAYBE_GAPS and cell not in self.words else False

    def doubt(self, line: int, cell: str) -> InputError:
        cause = f"{cell!r} could be a class or an empty cell. Give --gap {cell!r} if it is empty, or --gap '' if not."
        return located(self.source, line, f"{cause} In a config, that is data.taxonomy.gaps.")


def cell_text(cell: Any) -> str:
    return "|".join(map(text_cell, cell)) if isinstance(cell, list) else text_cell(cell)


def named_keys(columns: TaxonomyColumns, present: Collection[str]) -> dict[str, str]:
    """The usual key of each column that the user gave a role, by its own key, which may not be among the `present`."""
    keys: dict[str, str] = {}
    for role, given in columns.model_dump(exclude_defaults=True, exclude={"ignore", "children"}).items():
        usual = _USUAL_KEYS.get(role, role)
        for number, header in enumerate([given] if isinstance(given, str) else given, 1):
            key = f"{usual}_{number}" if number > 1 or role == "levels" else usual
            if keys.setdefault(key_among(set(present), header) or name_key(header), key) != key:
                raise InputError(f"the column {header!r} is given two roles.")
    return keys


def renamed(keys: Collection[str], columns: TaxonomyColumns) -> dict[str, str]:
    """The new key of each column. One whose key another has taken gets out of its way.

    `ignore` may be meant for a column of the items, so it removes no column that the classes or the rules come from.
    """
    named = {key: usual for key, usual in named_keys(columns, keys).items() if key in keys}
    kept = [key for key in keys if not (key in _OPTIONAL and _is_ignored(key, columns))]
    return {key: named.get(key, f"{key} " if key in named.values() else key) for key in kept}


def _is_ignored(key: str, columns: TaxonomyColumns) -> bool:
    patterns = (name_key(header).replace("[", "[[]") for header in columns.ignore)
    return any(fnmatchcase(name_key(key), pattern) for pattern in patterns)


def as_sheet(path: Location, table: Table, options: TaxonomyConfig) -> Sheet:
    keys = renamed(table.columns, options.columns)
    rows = list(table.rows)
    is_delimited = path.suffix.lower() in (".csv", ".tsv", ".txt")
    words = _empty_bare_gaps(path, table.line or 1, rows) if is_delimited and options.gaps is None else set()
    rows = [(line, {keys[key]: cell for key, cell in row.items() if key in keys}) for line, row in rows]
    rows = [(line, row) for line, row in rows if any(map(cell_text, row.values()))]
    named = [usual for key, usual in named_keys(options.columns, keys).items() if key in keys]
    columns = {usual: table.columns[key] for key, usual in keys.items()}
    ignored = {usual for key, usual in keys.items() if _is_ignored(key, options.columns)}
    return Sheet(table.source, table.line, columns, rows, named, ignored, options.gaps, words)


def _empty_bare_gaps(path: Location, header_line: int, rows: list[Row]) -> set[str]:
    """Empties each NA or NULL that is bare where all text is quoted, as R and databases write a missing value.

    Returns the words that were met bare. Wherever they are left, they were quoted, and so are names.
    """
    if not any(text_cell(cell).lower() in MAYBE_GAPS for cell in {cell for _, row in rows for cell in row.values()}):
        return set()
    lines = re.split(r"\r\n|\r|\n", read_saved_text(path))
    if not all(cell.startswith('"') for cell in _written_cells(lines[header_line - 1 : header_line])):
        return set()
    bare = []
    for (line, row), end in zip(rows, [*(line for line, _ in rows[1:]), len(lines) + 1], strict=True):
        cells = _written_cells(lines[line - 1 : end - 1])
        if not all(cell[0] == '"' or cell.lower() in MAYBE_GAPS or _NEVER_QUOTED.fullmatch(cell) for cell in cells):
            return set()
        written = [cell for cell in cells if cell.strip('" ').lower() in MAYBE_GAPS]
        keys = [key for key, cell in row.items() if text_cell(cell).lower() in MAYBE_GAPS]
        if len(keys) == len(written):
            bare += [(row, key, cell) for key, cell in zip(keys, written, strict=True) if cell[0] != '"']
    for row, key, _ in bare:
        row[key] = ""
    return {word for _, _, word in bare}


def _written_cells(lines: list[str]) -> list[str]:
    """The filled cells of these lines, with their quotes."""
    return list(filter(None, map(str.strip, _CELL.findall("\n".join(lines)))))
