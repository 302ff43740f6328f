"""Tables with a column for each predicate."""

from collections.abc import Collection

from loco_ray.errors import located, suggest
from loco_ray.io.tables import Table
from loco_ray.progress import warn
from loco_ray.rules.rulebase import RuleBase


def predicate_columns(table: Table, rule_base: RuleBase | None, others: Collection[str]) -> dict[str, str]:
    """The names of the predicates' columns as written, by key. Any more, besides the `others`, are warned of."""
    names = {key: name for key, name in table.columns.items() if key not in others}
    predicates = {key: name for key, name in names.items() if not rule_base or rule_base.candidates(name)}
    if not predicates:
        raise table.header_error("no 'predicate' column, nor a column named after a predicate,")
    for name in predicates.values():
        if rule_base and not rule_base.resolve(name):
            raise located(table.source, table.line, rule_base.ambiguity(name))
    ignored = [name for key, name in names.items() if key not in predicates]
    for name in ignored[:10]:
        hint = suggest(name, rule_base.predicates) if rule_base else ""
        warn(f"{table.source}: the column {name!r} is no predicate, and is ignored.{hint}")
    if ignored[10:]:
        warn(f"{table.source}: {len(ignored) - 10:,} more columns are no predicates, and are ignored.")
    return predicates
