"""Facts: a table with a row for each fact or a column for each predicate, or BeliefBank's JSON."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from loco_ray.config.data import ColumnsConfig
from loco_ray.errors import located
from loco_ray.io.cells import is_missing, truth_cell
from loco_ray.io.storage import Location
from loco_ray.io.tables import Table, require_holdable
from loco_ray.io.text import read_saved_text
from loco_ray.progress import warn
from loco_ray.records import RowId
from loco_ray.rules.cases import Fact, split_cell
from loco_ray.rules.closure import listed_facts
from loco_ray.rules.formats.beliefbank import beliefbank_fact_rows
from loco_ray.rules.formats.entailmentbank import entailmentbank_fact_rows, is_entailmentbank
from loco_ray.rules.formats.item_table import USUAL_NAMES
from loco_ray.rules.formats.items import read_items
from loco_ray.rules.formats.pair_table import PAIR_ROLES, read_pair_table
from loco_ray.rules.formats.roster import read_roster
from loco_ray.rules.formats.row_ids import described, relation_columns, require_agreeing_scopes, row_id
from loco_ray.rules.formats.wide import predicate_columns
from loco_ray.rules.rulebase import RuleBase

_COLUMNS = ["subject", "predicate", "value"]

_Rows = Iterable[tuple[int | None, dict[str, Any]]]


def read_facts(path: Location, rule_base: RuleBase | None, columns: ColumnsConfig | None = None) -> list[Fact]:
    """`columns` apply only with relations."""
    require_holdable(path)
    if path.suffix.lower() == ".json" and not read_saved_text(path).lstrip().startswith("["):
        return _facts(path, beliefbank_fact_rows(path), rule_base)
    if is_entailmentbank(path):
        return _facts(path, entailmentbank_fact_rows(path), rule_base)

    def fits(keys: Collection[str]) -> bool:
        if "predicate" in keys:
            return set(_COLUMNS).issubset(keys)
        is_wide = "subject" in keys and len(keys) > 1 and (not rule_base or any(map(rule_base.candidates, keys)))
        return is_wide or _lists_labels(keys, rule_base)

    table = read_pair_table(path, fits, rule_base, columns)
    texts = [name for key, name in table.columns.items() if key in USUAL_NAMES["text"]]
    if texts and not (rule_base and rule_base.resolve(texts[0])):
        warn(
            f"{table.source}: the column {texts[0]!r} is ignored in facts. For a model to read it, give them as items."
        )
    if rule_base and _lists_labels(table.columns, rule_base):
        if rule_base.relates:
            found = {role: name for role, name in table.columns.items() if role in PAIR_ROLES}
            return read_roster(path, rule_base, ColumnsConfig(**found))[1]
        return listed_facts(rule_base, read_items(path, rule_base))
    table.require(_COLUMNS if "predicate" in table.columns else ["subject"])
    return _facts(table.source, table.rows if "predicate" in table.columns else _wide_rows(table, rule_base), rule_base)


def _lists_labels(keys: Collection[str], rule_base: RuleBase | None) -> bool:
    """Whether a header is that of items: it has a column of labels, and none for a predicate."""
    if not rule_base or "predicate" in keys or any(map(rule_base.candidates, keys)):
        return False
    return all(any(key in keys for key in USUAL_NAMES[role]) for role in ("subject", "labels"))


def _wide_rows(table: Table, rule_base: RuleBase | None) -> Iterator[tuple[int, dict[str, Any]]]:
    texts = [key for key in USUAL_NAMES["text"] if rule_base and not rule_base.candidates(key)]
    predicates = predicate_columns(table, rule_base, ("subject", "split", *relation_columns(rule_base), *texts))
    for line, row in table.rows:
        about = {key: row.get(key) for key in ("subject", "split", *relation_columns(rule_base))}
        for key, name in predicates.items():
            if not is_missing(row.get(key)):
                yield line, about | {"predicate": name, "value": truth_cell(table.source, line, name, row[key])}


def _facts(source: object, rows: _Rows, rule_base: RuleBase | None) -> list[Fact]:
    facts: dict[RowId, Fact] = {}
    for line, row in rows:
        about = row_id(source, line, row, rule_base, relation_columns(rule_base))
        value = truth_cell(source, line, "value", row.get("value"))
        split = split_cell(source, line, row.get("split"))
        fact = Fact(about.subject, about.predicate, value, split, line, about.object, about.group)
        earlier = facts.setdefault(about, fact)
        if (earlier.value, earlier.split) != (fact.value, fact.split):
            what = "value" if earlier.value != fact.value else "split"
            raise located(source, line, f"{described(about)} has another {what} on line {earlier.line}.")
    if not facts:
        raise located(source, None, "holds no facts.")
    require_agreeing_scopes(source, {about: fact.line for about, fact in facts.items()})
    return list(facts.values())
