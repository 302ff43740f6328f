"""A table with a row for each thing to be labelled: which column holds what, and each row's subject and text."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from math import isnan
from typing import Any, Literal, NamedTuple

from loco_ray.config.base import as_list
from loco_ray.config.data import ColumnsConfig, columns_flag, wildcard_part
from loco_ray.data.exports import export_of, table_from_file
from loco_ray.data.exports.export import Sample, fields_named, fields_of, value_at, with_fields
from loco_ray.data.fields import FieldReader, account_for_absent_fields, field_keys
from loco_ray.data.items.bare_lists import is_long, read_table_or_list
from loco_ray.data.items.column_names import USUAL_NAMES
from loco_ray.errors import InputError, located
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.names import INDEX, key_among
from loco_ray.io.rows import Row
from loco_ray.io.storage import Location
from loco_ray.io.tables import JSON_TABLES, BadRow, Table, read_table
from loco_ray.progress import say, warn
from loco_ray.records import Case, Unwritten
from loco_ray.rules.cases import split_cell
from loco_ray.rules.rulebase import RuleBase

RELATION_ROLES = ("object", "group", "context")
_SINGLE_ROLES = set(USUAL_NAMES) - {"labels"}
_ROLES_OF_LABELS = ("value", "annotator")
_IDS = ("id", "item_id", "sku")
_ROWS_EXAMINED = 1000
_NAME_THE_TEXT = f" Name it with {columns_flag('text=NAME')}."


class ItemRow(NamedTuple):
    """What is needed to predict for a row, and to hand the row back."""

    line: int
    subject: str
    text: str
    cells: dict[str, Any]
    error: InputError | None = None
    known: Mapping[str, bool] = {}
    """What its fields settle."""


class Habits(NamedTuple):
    """What a tuned model was shown in training, and from which columns."""

    told: Literal["texts", "names", "nothing"] | None = None
    """`nothing` where no model is asked."""
    columns: ColumnsConfig = ColumnsConfig()
    """Each is looked for ahead of the usual names."""


def role_of_strings(strings: Iterable[str], habits: Habits) -> str:
    """Whether bare strings are subjects or texts: as the model was tuned, or else by their length in words."""
    if habits.told:
        return "subject" if habits.told == "names" else "text"
    return "text" if any(map(is_long, strings)) else "subject"


class ItemTable:
    """A table of items. It streams the rows, and leaves their labels to `Labels`."""

    def __init__(
        self,
        path: Location,
        rule_base: RuleBase,
        columns: ColumnsConfig | None = None,
        habits: Habits | None = None,
        lenient: bool = False,
    ) -> None:
        """A `lenient` table hands on each unusable row with its error, and reads on."""
        self._policy = rule_base.policy
        self._needs_words = not self._policy or bool(habits and habits.told != "nothing" and rule_base.predicates)
        habits = habits or Habits()
        self.settings = columns or ColumnsConfig()
        self._named: dict[str, str] = self.settings.model_dump(include=_SINGLE_ROLES, exclude_none=True)
        self._habitual: dict[str, str] = habits.columns.model_dump(include=_SINGLE_ROLES, exclude_none=True)
        self._lenient = lenient
        self._open(path, habits)
        self._fields = field_keys(self._policy, self.table.columns)
        account_for_absent_fields(self._policy, self.table, may_omit=path.suffix.lower() in JSON_TABLES)

        def column(key: str) -> Iterator[Any]:
            return (cells.get(key) for _, cells in read_table(path, self._fits, lenient=True).rows)

        self.field_reader = FieldReader(self._policy, self._fields, self.settings, column)
        self._adopt(habits.columns)
        self._text = self.column("text")
        self._subject = self.column("subject")
        self.relation_columns = {role: self.column(role) for role in RELATION_ROLES if rule_base.relates}
        if not self._needs_words:
            pass
        elif habits.told == "names":
            self._read_names()
        elif habits.told == "texts" and not self._text:
            raise self.table.header_error("this model was tuned on texts, and there is no text column", _NAME_THE_TEXT)
        elif not self._text and self._holds_ids(self._subject) and not self._lists_only_pairs(rule_base):
            advice = f"{_NAME_THE_TEXT} If the ids are names, say so with --columns subject={self._subject}."
            raise self.table.header_error("an id tells a model nothing, and there is no text column", advice)
        if self._needs_words and not (self._text or self._subject):
            raise self.table.header_error("no 'text' or 'subject' column", _NAME_THE_TEXT)
        if not self._subject and self.table.index_key and self.settings.first_id is None:
            self._subject = INDEX

    @property
    def has_ids(self) -> bool:
        """Whether a column gives the subjects. Otherwise they are the rows' numbers."""
        return bool(self._subject)

    @property
    def ids_count_rows(self) -> bool:
        """Whether the ids are row numbers, made up or from an index, that the user has not called ids."""
        return self._subject in (None, INDEX) and "subject" not in self._named

    @property
    def keys_with_roles(self) -> set[str | None]:
        """The columns that hold something else than labels."""
        named = (self.table.key_of(name) for name in self._named.values())
        others = (*self.relation_columns.values(), *self._fields.values())
        return {self._text, self._subject, self.table.index_key, "split", *named, *others}

    @property
    def other_columns(self) -> dict[str, str]:
        """The names of the rest by key, less those that the user said to pass over."""
        taken = self.keys_with_roles
        return {key: name for key, name in self.table.columns.items() if not (key in taken or self._ignores(key))}

    def column(self, role: str) -> str | None:
        """The key of the column that has this role, if one has. Labels may have several, which `Labels` finds."""
        keys = self.table.columns
        if role in self._named:
            key = self.table.key_of(self._named[role])
            if key not in keys and not (key == INDEX and self.table.index_key):
                raise self.table.lacking(self._named[role])
            return key
        may_share = "group" if role == "context" else None  # A question can name the group and be its text.
        taken = {self.table.key_of(name) for other, name in self._named.items() if other != may_share}
        taken.update(map(self.table.key_of, as_list(self.settings.labels or [])), self._fields.values())
        own = self.export.roles.get(role, "") if self.export else ""
        names = dict.fromkeys([own, *USUAL_NAMES[role]])
        found = [key for key in names if key in keys and key not in taken and not self._ignores(key)]
        if role == "subject" and not self._text:  # The model is told the subject then, and an id would tell it nothing.
            found.sort(key=self._holds_ids)
        if found[1:] and found[0] not in (role, own) and role != "subject":
            either = " or ".join(repr(keys[key]) for key in found)
            cause = f"the {role} could be in {either}. Name it with {columns_flag(f'{role}=NAME')}."
            raise located(self.table.source, self.table.line, cause)
        return found[0] if found else None

    def __iter__(self) -> Iterator[ItemRow]:
        return self.read(self.table.rows)

    def read(self, rows: Iterable[Row], above: int = 0) -> Iterator[ItemRow]:
        """Some of the table's rows, which have so many `above` them."""
        first_id = 1 if self.settings.first_id is None else self.settings.first_id
        for number, (line, cells) in enumerate(rows, first_id + above):
            subject = text_cell(cells.get(self._subject)) if self._subject else ""
            cell = cells.get(self._text) if self._text else ""
            text = "" if cell is None or (isinstance(cell, float) and isnan(cell)) else str(cell)
            error = cells.error if isinstance(cells, BadRow) else self._lack(line, subject, text)
            if subject and self.cell("object", cells) and not isinstance(cells, BadRow):
                error = None  # A pair's entities have their texts in rows of their own.
            if isinstance(cell, list | tuple | dict):
                error = located(self.table.source, line, f"the text is a {type(cell).__name__}; expected one text.")
            known: Mapping[str, bool] = {}
            try:
                known = self.field_reader.known(cells) if self._fields and not error else known
            except InputError as cause:
                error = located(self.table.source, line, str(cause))
            if error and not self._lenient:
                raise error
            yield ItemRow(line, subject or str(number), text, cells, error, known)

    def case(self, row: ItemRow) -> Case:
        kind = Unwritten if self._text and not row.text.strip() else Case
        return kind.about(row.subject, row.known, row.text)

    def cell(self, role: str, cells: dict[str, Any]) -> str:
        """A row's object, group or context. They mean nothing to a rule base with no relation."""
        key = self.relation_columns.get(role)
        return text_cell(cells.get(key)) if key else ""

    def splits(self, rows: Sequence[ItemRow]) -> list[str | None]:
        """Each row's split. Whatever its name, a column that holds two splits and nothing else is theirs."""

        def cells_of(key: str) -> list[str | None]:
            return [split_cell(self.table.source, row.line, row.cells.get(key)) for row in rows]

        if key := self.column("split"):
            return cells_of(key)
        for key in self.other_columns:
            with suppress(InputError):
                if len(set(splits := cells_of(key)) - {None}) > 1:
                    return splits
        return [None] * len(rows)

    def _open(self, path: Location, habits: Habits) -> None:
        converted = table_from_file(path)
        table, first = _with_first_rows(converted or self._read(path, habits))
        sample = Sample(path, table.columns, [cells for _, cells in first if not isinstance(cells, BadRow)])
        self.export = export_of(sample)
        self.is_plain = not (converted or self.export)
        nested = self.export.nested if self.export else ()
        self.nested_fields = fields_of(sample, nested)
        named = [*self._named.values(), *self._habitual.values(), *as_list(self.settings.labels or [])]
        self.table = with_fields(table, fields_named(sample, named) | self.nested_fields)
        if self.export and nested and not any(key in self.table.columns for key in USUAL_NAMES["text"]):
            fields = {key: place for key, place in self.nested_fields.items() if place[0] == nested[0]}
            texts = [key for key, place in fields.items() if isinstance(value_at(sample.records[0], place), str)]
            if len(texts) == 1 and texts[0] not in USUAL_NAMES["subject"]:
                self.export = self.export._replace(roles={**self.export.roles, "text": texts[0]})

    def _read(self, path: Location, habits: Habits) -> Table:
        if self._named or self.settings.labels:
            return read_table(path, self._fits, self._lenient)
        table, is_bare = read_table_or_list(path, self._fits, self._lenient)
        if not is_bare:
            return table
        ((key, name),) = table.columns.items()
        table, first = _with_first_rows(table)
        if any(isinstance(cells.get(key), dict) for _, cells in first):
            return table
        role = role_of_strings((text_cell(cells.get(key)) for _, cells in first), habits)
        if role == "text" and not habits.told:
            say(f"{table.source}: an entry is long, so all are read as texts. For names, head the list with 'name'.")
        self._named = {role: name}
        return table

    def _adopt(self, habitual: ColumnsConfig) -> None:
        """Takes over the columns of a tuned model's items, where this table has them and the user names no others."""
        named = [*self._named.values(), *as_list(self.settings.labels or [])]
        free = [name for name in self.table.columns.values() if name_key(name) not in map(name_key, named)]

        def is_free(written: str) -> bool:
            return any(wildcard_part(written, name) for name in free)

        self._named = {role: name for role, name in self._habitual.items() if is_free(name)} | self._named
        labels = habitual.labels if all(map(is_free, as_list(habitual.labels or []))) else None
        ignore = [*(self.settings.ignore or ()), *filter(is_free, habitual.ignore or ())]
        self.settings = self.settings.model_copy(update={"labels": self.settings.labels or labels, "ignore": ignore})

    def _ignores(self, key: str) -> bool:
        return self.settings.ignores(self.table.columns[key])

    def _holds_ids(self, key: str | None) -> bool:
        is_tools_own = bool(self.export and key and key == self.export.roles.get("subject"))
        return (key in _IDS or is_tools_own) and "subject" not in self._named

    def _lists_only_pairs(self, rule_base: RuleBase) -> bool:
        """Whether the table has pairs, and no column that could be a text under another name."""
        known = (*USUAL_NAMES["labels"], "predicate", "value")
        others = (key in known or rule_base.candidates(name) for key, name in self.other_columns.items())
        return bool(self.relation_columns.get("object")) and all(others)

    def _read_names(self) -> None:
        text, self._text = self._text, None
        self._subject = self.column("subject")
        if text and (not self._subject or self._holds_ids(self._subject)):
            self._subject = text
        elif text:
            cause = "this model was tuned on names, so it is told each row's subject, and not its text."
            warn(f"{self.table.source}: {cause}")

    def _lack(self, line: int, subject: str, text: str) -> InputError | None:
        if not self._needs_words or (self._text and self._policy.decisions):
            return None
        if self._text and not text.strip():
            return located(self.table.source, line, "the text is empty.")
        if not self._text and not subject:
            return located(self.table.source, line, "the subject is empty.")
        return None

    def _fits(self, keys: Collection[str]) -> bool:
        if named := [name for role, name in self._named.items() if role not in _ROLES_OF_LABELS]:
            return all(key_among(keys, name) for name in named)
        known = (*USUAL_NAMES["subject"], *USUAL_NAMES["text"], *map(name_key, self._habitual.values()))
        return any(key in keys for key in known) or bool(field_keys(self._policy, keys))


def _with_first_rows(table: Table) -> tuple[Table, list[Row]]:
    """The table, still whole, and its first rows. A fault among them waits its turn, behind any in the header."""
    first: list[Row] = []
    rest = table.rows
    try:
        first.extend(islice(rest, _ROWS_EXAMINED))
    except InputError as error:
        rest = _failing(error)
    return table._replace(rows=chain(first, rest)), first


def _failing(error: InputError) -> Iterator[Row]:
    yield from ()
    raise error
