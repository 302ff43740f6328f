"""Tables with a value for each key, as beliefs and facts are: long, with a row for each, or wide, with a cell."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from loco_ray.config.data import ColumnsConfig, columns_flag
from loco_ray.data.entity_columns import Entities, described, entities_in, key_for, named_roles, require_one_spelling
from loco_ray.data.fields import compared_columns, field_keys
from loco_ray.data.wide import after_label_prefix, holds_truths
from loco_ray.errors import InputError, located
from loco_ray.io.cells import name_key
from loco_ray.io.coded import Coded, numbered
from loco_ray.io.columns import Columns
from loco_ray.io.names import INDEX, key_among
from loco_ray.records import RowId
from loco_ray.rules.keys import Keys
from loco_ray.rules.policy import Policy
from loco_ray.rules.rulebase import RuleBase

_PREDICATE_NAMES = ("predicate", "label", "class")
_NO_PREDICATES = ("text", "split", "source", "form")
_NEVER_SUBJECTS = ("split", "source", "form", "p_negated", "answer", "posterior", "reason")


class Values(NamedTuple):
    """What kind of value a table holds."""

    names: tuple[str, ...]
    """Of its column in a long table, the usual one first."""
    read: Callable[[Columns, str, bool], np.ndarray]
    """A column as floats. If the last argument allows gaps, those are NaN."""
    find_predicates: Callable[[Columns, dict[str, str], RuleBase], dict[str, str]]
    """Of a wide table's spare columns, whose names are given by key: the predicate of each that has one."""
    of_a_pair: tuple[str, ...]
    """Other names of the column, in a table of pairs that need not name the one relation that there is."""
    are_known: bool
    """Then a pair that is only listed is true. Otherwise a pair with no value is a verdict that failed, as NaN."""


class Keyed(NamedTuple):
    table: Columns
    rule_base: RuleBase | None
    """Without the relations that neither a rule nor this table uses."""
    keys: Keys
    values: np.ndarray
    rows: np.ndarray | None
    """In a wide table, the row of each key."""
    read: list[str]
    """The keys of the columns that `keys` and `values` stand for."""
    added: Mapping[str, Coded] = {}
    """Columns that the reader made, with a cell for each key."""
    names_winners: bool = False

    def of_each_key(self, column: Coded) -> Coded:
        return column if self.rows is None else column.take(self.rows)

    def known_by_fields(self, columns: ColumnsConfig | None) -> dict[RowId, bool]:
        """What the columns of fields in a long table settle. A wide table has that among its keys."""
        policy = self.rule_base.policy if self.rule_base else Policy()
        if self.rows is not None or not field_keys(policy, self.table.header.columns):
            return {}
        compared, names = compared_columns(policy, self.table, columns), list(policy.comparisons)
        known: dict[RowId, bool] = {}
        for row, place in np.argwhere(~np.isnan(compared)).tolist():
            key, holds = RowId(self.keys.subject.at(row), names[place]), bool(compared[row, place])
            if known.setdefault(key, holds) != holds:
                raise self.table.error(row, f"an earlier row of {key.subject!r} differs on {key.predicate!r}.")
        return known

    def require_alike(self, cells: np.ndarray, what: str) -> None:
        """Stops where a key is repeated with other `cells` than it had at first."""
        firsts, places = self.keys.distinct
        for place in np.flatnonzero(cells != cells[firsts][places])[:1].tolist():
            line = self.line_of(firsts[places[place]])
            raise self.error(place, f"{described(self.keys.at(place))} has another {what} on line {line}.")

    def error(self, place: int, cause: str) -> InputError:
        return located(self.table.header.source, self.line_of(place), cause)

    def line_of(self, place: int) -> int:
        return self.table.line_of(place if self.rows is None else int(self.rows[place]))


def holds_keys(
    keys: Collection[str], rule_base: RuleBase | None, columns: ColumnsConfig | None, values: Values
) -> bool:
    """Whether a row of these keys is the header of such a table."""
    if rule_base and "predicate" not in keys and field_keys(rule_base.policy, keys):
        return True
    if not key_for("subject", keys, named_roles(columns)):
        return False
    if "predicate" in keys:
        return bool(_long_columns(keys, values, columns))
    if rule_base and len(rule_base.relations) == 1 and key_for("object", keys, named_roles(columns)):
        return True
    return bool(_long_columns(keys, values, columns) or _predicate_keys(keys, rule_base, values)) and len(keys) > 1


def keyed_in(
    table: Columns, rule_base: RuleBase | None, columns: ColumnsConfig | None, values: Values, ours: bool = False
) -> Keyed:
    """The table's keys and values. With no rule base, it has objects and groups only if it is `ours`."""
    header, named = table.header, named_roles(columns)
    has_objects = bool(key_for("object", header.columns, named))
    rule_base = rule_base and rule_base.in_use(has_objects)
    if not table.by_key:
        _refuse_header(table, rule_base, named, values)
    relates = rule_base.relates if rule_base else ours
    policy = rule_base.policy if rule_base else Policy()
    fields = field_keys(policy, header.columns).values()
    if fields and "subject" not in named and not key_for("subject", table.by_key.keys() - fields, named):
        nobody = Coded.constant("", table.size)  # Each row of a wide table is an item, and goes by its number.
        subject, other, group, read = Entities(Coded.of(map(str, range(1, table.size + 1))), nobody, nobody, [])
    else:
        subject, other, group, read = entities_in(table, named, relates, rule_base)
    settings = columns or ColumnsConfig()
    split = key_among(header.columns, settings.split) if values.are_known else ""
    spare = {
        key: name
        for key, name in header.columns.items()
        if key not in (*read, *fields, header.index_key, split) and not settings.ignores(name)
    }
    is_wide = "predicate" not in header.columns and (fields or _predicate_keys(spare, rule_base, values))
    long = [] if is_wide else _long_columns(header.columns, values, columns)
    sole = rule_base.relations[0] if rule_base and has_objects and len(rule_base.relations) == 1 else None
    if long and sole and long[0] != "predicate" and holds_truths(table.text(long[0]).values):
        long = []
    if long:
        keys = Keys(subject, table.text(long[0]), other, group)
        keyed = Keyed(table, rule_base, keys, values.read(table, long[1], False), None, [*read, *long])
    else:
        if sole and not is_wide:
            wide = {_value_key(table, spare, columns, values): sole}
        else:
            wide = _wide_columns(table, rule_base, spare, values)
        names = [*wide.values(), *(policy.comparisons if fields else ())]
        compared = [compared_columns(policy, table, columns)] if fields else []
        cells = np.column_stack(
            [values.read(table, key, True) if key else np.ones(table.size) for key in wide] + compared
        )
        is_kept = ~np.isnan(cells)
        if rule_base and relates and not values.are_known:
            has_failed = ~is_kept.any(1) & subject.apply(bool) & other.apply(bool)
            is_kept[has_failed] = [name in rule_base.relations for name in wide.values()]
        rows, places = np.nonzero(is_kept)
        predicate = Coded(names, np.arange(len(names))).take(places)
        if len(names) > 1 or len(rows) < table.size:
            subject, other, group = subject.take(rows), other.take(rows), group.take(rows)
        keyed = Keyed(
            table, rule_base, Keys(subject, predicate, other, group), cells[rows, places], rows, [*read, *wide]
        )
    keyed = checked(keyed, columns, ours)
    if long and read[0] not in ("subject", *map(name_key, named.values())):
        _require_subjects_to_be_no_row_numbers(keyed, spare)
    if not relates:
        roles = ("object",) if values.are_known else ("object", "group", "split")
        _require_repeats_to_be_alike(keyed, {role: key for role in roles if (key := key_for(role, spare, named))})
    return keyed


def checked(keyed: Keyed, columns: ColumnsConfig | None, ours: bool = False) -> Keyed:
    """The table with each predicate under its own name. It stops at a row that does not suit the rule base."""
    keyed = _with_own_names(keyed)
    _require_agreeing_scopes(keyed)
    names = set(keyed.keys.subject.values).union(keyed.keys.object.values)
    if not ours and len(set(map(str.lower, names))) < len(names):
        rows = zip(keyed.keys.rows(), map(keyed.line_of, range(len(keyed.keys))), strict=True)
        require_one_spelling(keyed.table.header.source, rows, columns)
    return keyed


def _value_key(table: Columns, spare: dict[str, str], columns: ColumnsConfig | None, values: Values) -> str:
    """The key of the column that holds each pair's value. It is empty for a plain list of true pairs."""
    names = [table.header.key_of(columns.value)] if columns and columns.value else [*values.names, *values.of_a_pair]
    key = key_among(spare, *names)
    if not key and (not values.are_known or spare.keys() - {"split"} or len(names) == 1):
        hint = " Name the one that holds each pair's value with --columns value=NAME."
        raise table.header.header_error(f"no {names[0]!r} column, nor one named after the relation,", hint)
    return key


def _long_columns(keys: Collection[str], values: Values, columns: ColumnsConfig | None = None) -> list[str]:
    """The keys of a long table's predicates and values, or none.

    What the user names or ignores may be meant for another table, so it only chooses among this one's columns.
    """
    columns = columns or ColumnsConfig()
    is_ours = name_key(columns.value or "") == "answer" and not values.are_known  # `correct` writes that column.
    roles = ((None, _PREDICATE_NAMES), (None if is_ours else columns.value, values.names))
    found = [key_among(keys, named, *sorted(usual, key=columns.ignores)) for named, usual in roles]
    return found if all(found) else []


def _predicate_keys(keys: Collection[str], rule_base: RuleBase | None, values: Values) -> list[str]:
    """The keys of the columns that name predicates. With no rule base any may, unless the table looks long."""
    if rule_base:
        return [
            key
            for key in keys
            if key != INDEX and (rule_base.candidates(key.replace("_>_", ">")) or after_label_prefix(key, rule_base))
        ]
    looks_long = values.names[0] in keys or _long_columns(keys, values)
    return [] if looks_long else [key for key in keys if key not in _NO_PREDICATES]


def _refuse_header(table: Columns, rule_base: RuleBase | None, named: dict[str, str], values: Values) -> None:
    header, value = table.header, values.names[0]
    if "subject" in named and not key_for("subject", header.columns, named):
        raise header.lacking(named["subject"])
    if "predicate" in header.columns:
        header.require([*([] if key_for("subject", header.columns, named) else ["subject"]), value])
    if rule_base and rule_base.relations and header.columns:
        lack = f"no 'subject', 'object' and {rule_base.relations[0]!r} (or 'predicate' and {value!r}) columns"
        raise header.header_error(lack, " --columns can name the first two.")
    if not key_for("subject", header.all_columns, named):
        header.require(["subject"])
    raise header.header_error("no 'predicate' column, nor a column named after a predicate,")


def _wide_columns(table: Columns, rule_base: RuleBase | None, spare: dict[str, str], values: Values) -> dict[str, str]:
    """The predicate of each column that has one, by key."""
    header = table.header
    if rule_base:
        wide = values.find_predicates(table, {key: name for key, name in spare.items() if key != "split"}, rule_base)
    else:
        wide = {key: spare[key] for key in _predicate_keys(spare, None, values)}
    if not (wide or (rule_base and field_keys(rule_base.policy, header.columns))):
        raise header.header_error("no 'predicate' column, nor a column named after a predicate,")
    taken: dict[str, str] = {}
    for key, predicate in wide.items():
        if taken.setdefault(predicate, key) != key:
            cause = f"{spare[taken[predicate]]!r} and {spare[key]!r} both name {predicate!r}."
            raise located(header.source, header.line, cause)
    return wide


def _with_own_names(keyed: Keyed) -> Keyed:
    """The keys with each predicate under its own name, once each kind of row is known to suit the rule base."""
    rule_base, keys = keyed.rule_base, keyed.keys
    if (place := keys.predicate.first_row(lambda name: not name)) is not None:
        raise keyed.error(place, "the predicate is empty.")
    if not rule_base:
        return keyed
    keys = replace(keys, predicate=keys.predicate.map(lambda name: rule_base.resolve(name) or name))
    kinds = keys.predicate.codes.astype(np.int64) * 2 + keys.for_every_subject
    if keys.has_pairs:
        names = (keys.subject + keys.object).codes
        kinds = kinds * 4 + keys.object.apply(bool) * 2 + (names[: len(keys)] == names[len(keys) :])
    firsts = np.full(kinds.max(initial=0) + 1, len(keys))
    np.minimum.at(firsts, kinds, np.arange(len(keys)))
    for place in np.sort(firsts[firsts < len(keys)]).tolist():
        subject, name, other, _ = keys.at(place)
        problem = rule_base.row_problem(subject, name, other)
        if subject and name in rule_base.propositions and rule_base.is_related(name):
            problem = f"{name!r} speaks of no subject, and the rules tie it to relations. Leave its subject empty."
        if problem:
            raise keyed.error(place, problem)
    return keyed._replace(keys=keys)


def _require_agreeing_scopes(keyed: Keyed) -> None:
    """Stops where a proposition is given both for all and for one subject, or only some rows have a group."""
    keys, has_group = keyed.keys, keyed.keys.group.apply(bool)
    for_all = keys.for_every_subject & ~has_group
    for place in np.flatnonzero(np.isin(keys.predicate.codes, keys.predicate.codes[for_all]) & ~for_all)[:1].tolist():
        given = int((for_all & (keys.predicate.codes == keys.predicate.codes[place])).argmax())
        cause = f"{keys.predicate.at(place)!r} is already given for every subject on line {keyed.line_of(given)}."
        raise keyed.error(place, cause)
    if keys.has_groups and (lacking := ~has_group & ~keys.for_every_subject).any():
        raise keyed.error(int(lacking.argmax()), "the group is empty, and other rows have one.")


def _require_subjects_to_be_no_row_numbers(keyed: Keyed, spare: dict[str, str]) -> None:
    """Stops where a long table's ids only number its rows, since no rule would then join two of them."""
    table, keys, header = keyed.table, keyed.keys, keyed.table.header
    if len(keys.subject.values) < len(keys):
        return
    for key in [key for key in spare if key not in (*keyed.read, *_NEVER_SUBJECTS)]:
        names = table.text(key)
        repeats = all(names.values) and len(names.values) < len(keys)
        if repeats and len(numbered(names.codes, keys.predicate.codes)[0]) == len(keys):
            cause = (
                f"each row has an id of its own, and the column {spare[key]!r} seems to hold the subjects. If it does, "
                f"use {columns_flag(f'subject={spare[key]}')}. If not, use ignore={spare[key]} in its place."
            )
            raise located(header.source, header.line, cause)


def _require_repeats_to_be_alike(keyed: Keyed, columns: dict[str, str]) -> None:
    """Stops where rows of one key differ in one of these columns, by role: they are about different things."""
    for role, key in columns.items():
        firsts, places = keyed.keys.distinct
        codes, name = keyed.of_each_key(keyed.table.text(key)).codes, keyed.table.header.columns[key]
        for place in np.flatnonzero(codes != codes[firsts][places])[:1].tolist():
            why = "" if role == "split" else ", which needs --rules with a relation"
            cause = (
                f"this row differs from another in its {role}{why}. If the two are about different things, give them "
                f"different subjects. If not, use {columns_flag(f'ignore={name}')}."
            )
            raise keyed.error(place, cause)
