"""The inputs of a call under a rule base with relations: items, facts and listed pairs, in any combination."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from loco_ray.api.inputs import Source, as_file, plain_strings
from loco_ray.config.data import ColumnsConfig
from loco_ray.errors import InputError
from loco_ray.records import RowId
from loco_ray.rules.cases import Fact
from loco_ray.rules.formats.facts import read_facts
from loco_ray.rules.formats.item_table import Habits, role_of_strings
from loco_ray.rules.formats.roster import ListedPair, read_pairs, read_roster, require_known
from loco_ray.rules.groups import Roster
from loco_ray.rules.rulebase import RuleBase


class Groups(NamedTuple):
    roster: Roster
    facts: list[Fact]
    listed: list[ListedPair]
    """The rows that name a pair, in order, with their cells."""

    @property
    def truths(self) -> dict[RowId, bool]:
        return {fact.row: fact.value for fact in self.facts}


def read_groups(
    rule_base: RuleBase,
    items: Source | None,
    facts: Source | None = None,
    pairs: Source | None = None,
    columns: ColumnsConfig | None = None,
    habits: Habits | None = None,
    closes: bool = True,
) -> Groups:
    roster, stated, listed = Roster(), list[Fact](), list[ListedPair]()
    if items is not None:
        strings, items = plain_strings(items) if not isinstance(items, str) else (None, items)
        if strings is not None:
            items = {role_of_strings(strings, habits or Habits()): strings}
        roster, stated, listed = read_roster(
            as_file(_with_named_columns(items), "items"), rule_base, columns, habits, closes
        )
    if pairs is not None:
        listed = read_pairs(as_file(_with_named_columns(pairs), "pairs"), rule_base, roster, columns)
        roster.pairs = list(dict.fromkeys(pair.row for pair in listed))
    if facts is not None:
        file = as_file(facts, "facts")
        more = read_facts(file, rule_base, columns)
        require_known(file, ((fact.row, fact.line) for fact in more), roster)
        stated += more
    return Groups(roster, stated, listed)


def require_relations_for(pairs: Source | None, rule_base: RuleBase) -> None:
    if pairs is not None and not rule_base.relates:
        raise InputError(f"pairs are for relations, and {rule_base.source} has no sentence with {{x}} and {{y}}.")


def _with_named_columns(pairs: Any) -> Source:
    """A list may hold pairs as tuples."""
    if isinstance(pairs, list | tuple) and all(_is_a_pair(pair) for pair in pairs):
        return [{"subject": subject, "object": other} for subject, other in pairs]
    return pairs


def _is_a_pair(entry: object) -> bool:
    return isinstance(entry, list | tuple) and not isinstance(entry, Mapping) and len(entry) == 2
