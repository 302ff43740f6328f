"""A table with a row for each thing to be labelled: which column holds what, and each row's subject and text."""

from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from math import isnan
from typing import Any, Literal, NamedTuple

from loco_ray.config.data import ColumnsConfig
from loco_ray.errors import InputError, located, suggest
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.storage import Location
from loco_ray.io.tables import BadRow, Table, read_table
from loco_ray.progress import say, warn
from loco_ray.rules.formats.bare_lists import read_table_or_list
from loco_ray.rules.rulebase import RuleBase

USUAL_NAMES = {
    "subject": ("subject", "id", "item_id", "sku", "name", "item"),
    "text": ("text", "description", "document", "content", "body", "sentence", "utterance"),
    "labels": ("labels", "label", "category", "categories", "class", "classes", "tags", "intent"),
    "split": ("split",),
    "object": ("object",),
    "group": ("group",),
    "context": ("context", "question", "prompt", "query"),
}
RELATION_ROLES = ("object", "group", "context")
_IDS = ("id", "item_id", "sku")
_LONGEST_NAME = 4
_ROWS_EXAMINED = 1000
HOW_TO_NAME = "Name it with data.columns.{role}=NAME, or --columns {role}=NAME."
_NAME_THE_TEXT = " " + HOW_TO_NAME.format(role="text")


class ItemRow(NamedTuple):
    """What is needed to predict for a row, and to hand the row back."""

    line: int
    subject: str
    text: str
    cells: dict[str, Any]
    error: InputError | None = None


class Habits(NamedTuple):
    """What a tuned model is used to."""

    told: Literal["texts", "names"] | None = None
    columns: ColumnsConfig = ColumnsConfig()
    """Each is looked for ahead of the usual names."""


def role_of_strings(strings: Iterable[str], habits: Habits) -> str:
    """Whether bare strings are subjects or texts: as the model was tuned, or else by their length in words."""
    if habits.told:
        return "subject" if habits.told == "names" else "text"
    return "subject" if all(len(each.split()) <= _LONGEST_NAME for each in strings) else "text"


class ItemTable:
    def __init__(
        self,
        path: Location,
        rule_base: RuleBase,
        columns: ColumnsConfig | None = None,
        habits: Habits | None = None,
        lenient: bool = False,
    ) -> None:
        """A `lenient` table hands on each unusable row with its error, and reads on."""
        habits = habits or Habits()
        self._named = (columns or ColumnsConfig()).model_dump(exclude_none=True)
        self._habitual = habits.columns.model_dump(exclude_none=True)
        self._lenient = lenient
        self.table = self._read(path, habits)
        self._named = self._habits_that_apply() | self._named
        self._text = self.column("text")
        self._subject = self.column("subject")
        claimed = {self._text, self._subject, *map(name_key, self._named.values()), *USUAL_NAMES["labels"], "split"}
        self.relation_columns = {role: self.column(role) for role in RELATION_ROLES if rule_base.relates}
        claimed.update(self.relation_columns.values())
        others = {key: name for key, name in self.table.columns.items() if key not in claimed}
        self.predicate_columns = {key: name for key, name in others.items() if rule_base.candidates(name)}
        understood = {*self.predicate_columns, *USUAL_NAMES["subject"]}
        self.spare_columns = {key: name for key, name in others.items() if key not in understood}
        if habits.told == "names":
            self._read_names()
        elif habits.told == "texts" and not self._text:
            raise self.table.header_error("this model was tuned on texts, and there is no text column", _NAME_THE_TEXT)
        elif not self._text and self._holds_ids(self._subject) and self.spare_columns:
            advice = f"{_NAME_THE_TEXT} If the ids are names, name their column as the subject."
            raise self.table.header_error("an id tells a model nothing, and there is no text column", advice)
        if not (self._text or self._subject):
            raise self.table.header_error("no 'text' or 'subject' column", _NAME_THE_TEXT)

    def column(self, role: str) -> str | None:
        """The key of the column that has this role, if one has."""
        keys = self.table.columns
        if role in self._named:
            key = name_key(self._named[role])
            if key not in keys:
                raise self.table.header_error(f"no {self._named[role]!r} column", suggest(key, keys))
            return key
        may_share = "group" if role == "context" else None  # A question can name the group and be its text.
        taken = {name_key(name) for other, name in self._named.items() if other != may_share}
        found = [key for key in USUAL_NAMES[role] if key in keys and key not in taken]
        if role == "subject" and not self._text:  # The model is told the subject then, and an id would tell it nothing.
            found.sort(key=_IDS.__contains__)
        if found[1:] and found[0] != role and role != "subject":
            either = " or ".join(repr(keys[key]) for key in found)
            cause = f"the {role} could be in {either}. {HOW_TO_NAME.format(role=role)}"
            raise located(self.table.source, self.table.line, cause)
        return found[0] if found else None

    def __iter__(self) -> Iterator[ItemRow]:
        for number, (line, cells) in enumerate(self.table.rows, 1):
            subject = text_cell(cells.get(self._subject)) if self._subject else ""
            cell = cells.get(self._text) if self._text else ""
            text = "" if cell is None or (isinstance(cell, float) and isnan(cell)) else str(cell)
            error = cells.error if isinstance(cells, BadRow) else self._lack(line, subject, text)
            if subject and self.cell("object", cells) and not isinstance(cells, BadRow):
                error = None  # A pair's entities have their texts in rows of their own.
            if isinstance(cell, list | tuple | dict):
                error = located(self.table.source, line, f"the text is a {type(cell).__name__}; expected one text.")
            if error and not self._lenient:
                raise error
            yield ItemRow(line, subject or str(number), text, cells, error)

    def _read(self, path: Location, habits: Habits) -> Table:
        if self._named:
            return read_table(path, self._fits, self._lenient)
        table, is_bare = read_table_or_list(path, self._fits, self._lenient)
        if not is_bare:
            return table
        ((key, name),) = table.columns.items()
        first = list(islice(table.rows, _ROWS_EXAMINED))
        role = role_of_strings((text_cell(cells.get(key)) for _, cells in first), habits)
        if role == "text" and not habits.told:
            say(f"{table.source}: an entry is long, so all are read as texts. For names, head the list with 'name'.")
        self._named = {role: name}
        return table._replace(rows=chain(first, table.rows))

    def cell(self, role: str, cells: dict[str, Any]) -> str:
        """A row's object, group or context. They mean nothing to a rule base with no relation."""
        key = self.relation_columns.get(role)
        return text_cell(cells.get(key)) if key else ""

    def _habits_that_apply(self) -> dict[str, str]:
        free = self.table.columns.keys() - set(map(name_key, self._named.values()))
        return {role: name for role, name in self._habitual.items() if name_key(name) in free}

    def _holds_ids(self, key: str | None) -> bool:
        return key in _IDS and "subject" not in self._named

    def _read_names(self) -> None:
        text, self._text = self._text, None
        self._subject = self.column("subject")
        if text and (not self._subject or self._holds_ids(self._subject)):
            self._subject = text
        elif text:
            cause = "this model was tuned on names, so it is told each row's subject, and not its text."
            warn(f"{self.table.source}: {cause}")

    def _lack(self, line: int, subject: str, text: str) -> InputError | None:
        if self._text and not text.strip():
            return located(self.table.source, line, "the text is empty.")
        if not self._text and not subject:
            return located(self.table.source, line, "the subject is empty.")
        return None

    def _fits(self, keys: Collection[str]) -> bool:
        if self._named:
            return all(name_key(name) in keys for name in self._named.values())
        known = (*USUAL_NAMES["subject"], *USUAL_NAMES["text"], *map(name_key, self._habitual.values()))
        return any(key in keys for key in known)
