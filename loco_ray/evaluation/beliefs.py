"""The belief table: what a model thinks of each statement, and what correction made of it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from loco_ray.config.data import ColumnsConfig
from loco_ray.errors import located
from loco_ray.evaluation.belief_columns import ABSTAINED, UNANSWERED, BeliefColumns
from loco_ray.io.cells import is_missing, probability_cell, text_cell, truth_cell
from loco_ray.io.storage import Location
from loco_ray.io.tables import Table, require_holdable, write_rows
from loco_ray.progress import warn
from loco_ray.records import Belief, Key, RowId
from loco_ray.rules.formats.pair_table import read_pair_table
from loco_ray.rules.formats.row_ids import (
    RELATION_COLUMNS,
    described,
    object_and_group,
    relation_columns,
    require_agreeing_scopes,
    row_id,
)
from loco_ray.rules.formats.wide import predicate_columns
from loco_ray.rules.rulebase import RuleBase

_MEASURED = ["subject", "predicate", "p", "p_negated", "text"]
_CORRECTED = ["answer", "posterior", "reason"]
OWN_COLUMNS = frozenset([*_MEASURED, *_CORRECTED, *RELATION_COLUMNS])
_ABSTAIN = "abstain"
_SUBJECT_NAMES = ("subject", "id", "item_id", "sku", "item", "name")


def read_beliefs(
    path: Location, rule_base: RuleBase | None = None, columns: ColumnsConfig | None = None, *, ours: bool = False
) -> list[Belief]:
    """A table that is `ours`, from a run folder, may be of any size. `columns` apply only with relations."""
    if not ours:
        require_holdable(path)
    table = read_pair_table(path, set(_MEASURED[:3]).issubset, rule_base, columns)
    if "predicate" not in table.columns and (wide := _wide_table(path, rule_base, columns)):
        table = wide
        found = _wide_beliefs(table, rule_base)
    elif rule_base and rule_base.relations and table.columns and "predicate" not in table.columns:
        lack = f"no 'subject', 'object' and {rule_base.relations[0]!r} (or 'predicate' and 'p') columns"
        raise table.header_error(lack, " The last holds a probability. --columns can name the first two.")
    else:
        table.require(_MEASURED[:3])
        relating = RELATION_COLUMNS if ours else relation_columns(rule_base)
        found = ((line, _belief(table, line, row, rule_base, relating)) for line, row in table.rows)
    beliefs: dict[RowId, tuple[int, Belief]] = {}
    repeats = []
    for line, belief in found:
        if belief.object and belief.row in beliefs:
            repeats.append(line)
        first_line, earlier = beliefs.setdefault(belief.row, (line, belief))
        if earlier != belief:
            raise located(table.source, line, f"{described(belief.row)} has other values on line {first_line}.")
    if repeats:
        warn(
            f"{table.source}:{repeats[0]}: a verdict that is repeated counts once ({len(repeats):,} left out). "
            "If the rows are votes, give each pair its share of them."
        )
    if not beliefs:
        raise located(table.source, None, "holds no beliefs.")
    require_agreeing_scopes(table.source, {row: line for row, (line, _) in beliefs.items()})
    return [belief for _, belief in beliefs.values()]


def write_beliefs(path: Location, beliefs: Sequence[Belief]) -> None:
    write_rows(path, *belief_rows(beliefs))


def belief_rows(beliefs: Sequence[Belief]) -> tuple[list[str], Iterable[dict[str, Any]]]:
    """The table's columns, and its rows."""
    if isinstance(beliefs, BeliefColumns):
        is_corrected = (beliefs.answer != UNANSWERED).any()
        return [*_MEASURED, *(_CORRECTED if is_corrected else []), *beliefs.extra], beliefs.rows()
    corrected = any(belief.answer is not None or belief.abstained for belief in beliefs)
    extra = dict.fromkeys(column for belief in beliefs for column, _ in belief.extra)
    rows = (vars(belief) | dict(belief.extra) | {"answer": _answer_cell(belief)} for belief in beliefs)
    groups = ["group"] if any(belief.group for belief in beliefs) else []
    objects = ["object"] if any(belief.object for belief in beliefs) else []
    return [*groups, *_MEASURED[:2], *objects, *_MEASURED[2:], *(_CORRECTED if corrected else []), *extra], rows


def belief_table(beliefs: Iterable[Belief]) -> dict[str, dict[Key, Belief]]:
    table: dict[str, dict[Key, Belief]] = {}
    for belief in beliefs:
        table.setdefault(belief.subject, {})[belief.key] = belief
    return table


def count_changes(corrected: Iterable[Belief]) -> int:
    if isinstance(corrected, BeliefColumns):
        return int((corrected.answer == (corrected.p <= 0.5)).sum())
    return sum(belief.answer is (belief.p <= 0.5) for belief in corrected)


def count_abstentions(corrected: Iterable[Belief]) -> int:
    if isinstance(corrected, BeliefColumns):
        return int((corrected.answer == ABSTAINED).sum())
    return sum(belief.abstained for belief in corrected)


def _answer_cell(belief: Belief) -> str | None:
    return _ABSTAIN if belief.abstained else None if belief.answer is None else str(belief.answer).lower()


def _wide_table(path: Location, rule_base: RuleBase | None, columns: ColumnsConfig | None) -> Table | None:
    """The table with a column for each predicate, as a classifier writes it, if the file holds one."""

    def fits(keys: Collection[str]) -> bool:
        if not any(key in keys for key in _SUBJECT_NAMES) or len(keys) < 2 or "predicate" in keys:
            return False
        return any(map(rule_base.candidates, keys)) if rule_base else "p" not in keys

    table = read_pair_table(path, fits, rule_base, columns)
    return table if fits(table.columns) else None


def _wide_beliefs(table: Table, rule_base: RuleBase | None) -> Iterator[tuple[int, Belief]]:
    """An empty cell is no belief."""
    subject_column = next(key for key in _SUBJECT_NAMES if key in table.columns)
    others = [key for key in ("text", "split") if not (rule_base and rule_base.candidates(key))]
    columns = predicate_columns(table, rule_base, [subject_column, *relation_columns(rule_base), *others])
    names = {key: (rule_base and rule_base.resolve(name)) or name for key, name in columns.items()}
    for line, row in table.rows:
        subject = text_cell(row.get(subject_column))
        other, group = object_and_group(row, relation_columns(rule_base))
        for key, name in names.items():
            if not is_missing(row.get(key)):
                if rule_base and (problem := rule_base.row_problem(subject, name, other)):
                    raise located(table.source, line, problem)
                p = probability_cell(table.source, line, columns[key], row[key])
                yield line, Belief(subject, name, p, object=other, group=group)


def _belief(
    table: Table, line: int, row: dict[str, Any], rule_base: RuleBase | None, relating: Collection[str]
) -> Belief:
    cells = {column: text_cell(row.get(column)) for column in _MEASURED + _CORRECTED}
    abstained = cells["answer"].lower() == _ABSTAIN
    source = table.source
    about = row_id(source, line, row, rule_base, relating)
    read = (*cells, *relating)

    def optional_probability(column: str) -> float | None:
        return None if is_missing(cells[column]) else probability_cell(source, line, column, cells[column])

    return Belief(
        subject=about.subject,
        predicate=about.predicate,
        object=about.object,
        group=about.group,
        p=probability_cell(source, line, "p", cells["p"]),
        p_negated=optional_probability("p_negated"),
        text=cells["text"],
        answer=truth_cell(source, line, "answer", row["answer"]) if cells["answer"] and not abstained else None,
        abstained=abstained,
        posterior=optional_probability("posterior"),
        reason=cells["reason"],
        extra=tuple((name, text_cell(row.get(key))) for key, name in table.columns.items() if key not in read),
    )
