"""What a row's cells of labels say, in any of the ways that tools and people write a list."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from loco_ray.config.data import ColumnsConfig, columns_flag
from loco_ray.data.exports.export import Choice
from loco_ray.data.exports.fasttext import PREFIX
from loco_ray.data.items.class_numbers import UNLABELLED, whole_number
from loco_ray.errors import located
from loco_ray.io.cells import is_missing, text_cell, truth_cell, unpacked
from loco_ray.rules.grounding import ANY_SUBJECT, ground
from loco_ray.rules.rulebase import RuleBase

EMPTY_LIST = "[]"
_GAPS = frozenset(["", "nan", "null", "#n/a", "<na>", "?"])
_UNCLEAR = frozenset(["na", "n/a", "none", "unknown", "-", EMPTY_LIST])
"""Each can mean that nobody has labelled the item, or that no label is true."""
_SEPARATORS = ",|\n#+/"
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_ANY = " "  # A subject that no cell can hold.


class LabelCells:
    def __init__(self, source: object, rule_base: RuleBase, columns: ColumnsConfig, empty_means_nothing: bool) -> None:
        self._source, self.rule_base = source, rule_base
        self._said_unlabelled = {word.lower() for word in columns.unlabelled or ()}
        self._said_nothing = {word.lower() for word in columns.nothing or ()}
        self._empty_means_nothing = empty_means_nothing
        self._split = lru_cache(2**16)(self._split_text)
        self._covers_all = lru_cache(2**10)(self._reaches_all)
        self.implied = lru_cache(2**16)(self._implied)

    def entries(self, cell: Any) -> list[Any]:
        """What a cell lists, as written: names, and paths as lists. Of truths by label, or a choice, all the names."""
        if isinstance(cell, Choice):
            return [*cell.chosen, *cell.offered]
        if isinstance(cell, Mapping | list | tuple | set):
            inner = ([part] if isinstance(part, list | dict) else self._split(text_cell(part)) for part in cell)
            return [entry for entries in inner for entry in entries] if cell else [EMPTY_LIST]
        return self._split(text_cell(cell))

    def is_blank(self, cell: Any) -> bool:
        """Whether a cell names no label, whatever that may mean."""
        return all(isinstance(entry, str) and self._is_no_label(entry) for entry in self.entries(cell))

    def candidates(self, cell: Any) -> list[list[str]]:
        """For each entry that names a predicate, those that it could be. Nothing is an error here."""
        names = (text_cell(entry[-1] if isinstance(entry, list) and entry else entry) for entry in self.entries(cell))
        return list(filter(None, map(self.rule_base.candidates, names)))

    def read(self, line: int, cells: Sequence[Any], other: str) -> tuple[dict[str, bool], bool]:
        """What the cells state, coarsest first, and whether that is all that is true. `other` is the row's object."""
        stated: dict[str, bool] = {}
        is_closed = False
        gaps: list[str] = []
        for cell in map(self._structure, cells):
            if isinstance(cell, Mapping):
                given = {self.name(line, text_cell(name), other): truth for name, truth in cell.items()}
                stated |= {n: truth_cell(self._source, line, n, v) for n, v in given.items() if not is_missing(v)}
                continue
            names, blanks = self._names(line, cell.chosen if isinstance(cell, Choice) else cell, stated, other)
            if isinstance(cell, Choice):
                offered = frozenset(filter(None, map(self.rule_base.resolve, cell.offered)))
                is_closed |= self._covers_all(offered)
                declined = () if is_closed else offered - self.implied(frozenset(names))
                stated = dict.fromkeys(sorted(declined), False) | stated
            else:
                is_closed |= bool(names)
                gaps += blanks
            stated |= dict.fromkeys(names, True)
        return stated, is_closed or any(self._means_nothing(line, word) for word in gaps)

    def name(self, line: int, written: str, other: str) -> str:
        """The predicate's own name. An error if there is none, or if the row's object does not suit it."""
        return self.rule_base.require_row(self._source, line, _ANY, written, other)

    def _names(self, line: int, cell: Any, above: Iterable[str], other: str) -> tuple[list[str], list[str]]:
        """The predicates that a cell names, and its entries that are no labels."""
        names: list[str] = []
        blanks = []
        for entry in self.entries(cell):
            if isinstance(entry, str) and self._is_no_label(entry):
                blanks.append(entry)
            elif isinstance(entry, str):
                names.append(self.name(line, self._below(above, entry), other))
            elif isinstance(entry, list) and entry and all(isinstance(step, str) for step in entry):
                names += self._along(line, entry, other)
            else:
                cause = f"{str(entry)[:60]} is no label. Labels of a whole text are read, and not those of its spans."
                raise located(self._source, line, cause)
        return names, blanks

    def _along(self, line: int, path: list[str], other: str) -> list[str]:
        """The predicates on a path from the top. The rules need only have the last."""
        names: list[str] = []
        for step in map(text_cell, path[:-1]):
            names += filter(None, [self.rule_base.resolve(self._below(names, step))])
        return [*names, self.name(line, self._below(names, text_cell(path[-1])), other)]

    def _below(self, above: Iterable[str], written: str) -> str:
        """The class of this name below one of those `above`, since many may be called `other`. Else the name."""
        under = {
            self.rule_base.resolve(f"{parent} > {written}") for parent in above if parent in self.rule_base.classes
        }
        found = list(filter(None, under))
        return found[0] if len(found) == 1 else written

    def _reaches_all(self, offered: frozenset[str]) -> bool:
        reached = set().union(*(self.implied(frozenset([name])) for name in offered))
        return reached >= self.rule_base.predicates.keys() - self.rule_base.propositions

    def _is_no_label(self, written: str) -> bool:
        word = written.lower()
        if word in self._said_unlabelled or word in self._said_nothing:
            return True
        is_marker = word in _GAPS or word in _UNCLEAR or whole_number(word) == UNLABELLED
        return is_marker and not (word and self.rule_base.candidates(written))

    def _means_nothing(self, line: int, written: str) -> bool:
        word = written.lower()
        if word in self._said_nothing:
            return True
        if word in self._said_unlabelled or word not in _UNCLEAR:
            return False
        if word == EMPTY_LIST and self._empty_means_nothing:
            return True
        what = "no label is chosen ([]), which" if word == EMPTY_LIST else f"the label {written!r} is no predicate, and"
        raise located(
            self._source,
            line,
            f"{what} can mean two things. If such items are not labelled yet, use "
            f"{columns_flag(f'unlabelled={written}')}. If no label is true of them, use "
            f"{columns_flag(f'nothing={written}')}.",
        )

    def _structure(self, cell: Any) -> Any:
        is_object = isinstance(cell, str) and cell.startswith("{") and not self.rule_base.candidates(cell)
        return unpacked(cell) if is_object else cell

    def _split_text(self, cell: str) -> list[Any]:
        if not cell or self.rule_base.candidates(cell) or self._is_no_label(cell):
            return [cell]
        if cell.startswith(PREFIX):
            return [name.strip(" ,;") for name in cell.split(PREFIX)[1:]]
        if not isinstance(value := unpacked(cell), str):
            return self.entries(value)
        if cell[0] + cell[-1] in ("[]", "()"):
            quoted = [single or double for single, double in _QUOTED.findall(cell)]
            return quoted or self._split(cell[1:-1].strip() or EMPTY_LIST)
        for separator in _SEPARATORS if ";" not in cell else ():
            parts = [part.strip() for part in cell.split(separator) if part.strip()]
            if parts and all(map(self.rule_base.resolve, parts)):
                return parts
        if all(whole_number(part) is not None for part in cell.split()):  # NumPy prints no commas.
            return list(cell.split())
        return self.rule_base.split_names(cell) or [""]

    def _implied(self, true: frozenset[str]) -> frozenset[str]:
        """These predicates, and all that the hard rules make true with them."""
        theory = ground(self.rule_base, ANY_SUBJECT).theory
        known = {name: True for name in true if name in self.rule_base.of_one.predicates}
        if not theory.allows(known):
            return true
        return true | {name for name, value in theory.forced(known).items() if value}
