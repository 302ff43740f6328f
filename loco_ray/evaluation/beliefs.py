"""The belief table: what a model thinks of each statement, and what correction made of it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from loco_ray.errors import located
from loco_ray.io.cells import is_missing, probability_cell, text_cell, truth_cell
from loco_ray.io.storage import Location
from loco_ray.io.tables import Table, read_table, write_rows
from loco_ray.io.text import MAX_TABLE_BYTES, require_size
from loco_ray.records import EVERY_SUBJECT, Belief
from loco_ray.rules.formats.wide import predicate_columns
from loco_ray.rules.rulebase import RuleBase

_MEASURED = ["subject", "predicate", "p", "p_negated", "text"]
_CORRECTED = ["answer", "posterior", "reason"]
_ABSTAIN = "abstain"
_SUBJECT_NAMES = ("subject", "id", "item_id", "sku", "item", "name")


def read_beliefs(path: Location, rule_base: RuleBase | None = None, *, ours: bool = False) -> list[Belief]:
    """A table that is `ours`, from a run folder, may be of any size."""
    if not ours:
        require_size(path, MAX_TABLE_BYTES)
    table = read_table(path, set(_MEASURED[:3]).issubset)
    if "predicate" not in table.columns and (wide := _wide_table(path, rule_base)):
        table = wide
        found = _wide_beliefs(table, rule_base)
    else:
        table.require(_MEASURED[:3])
        found = ((line, _belief(table, line, row, rule_base)) for line, row in table.rows)
    beliefs: dict[tuple[str, str], tuple[int, Belief]] = {}
    for line, belief in found:
        first_line, earlier = beliefs.setdefault((belief.subject, belief.predicate), (line, belief))
        if earlier != belief:
            raise located(
                table.source, line, f"{belief.predicate!r} of {belief.subject!r} has other values on line {first_line}."
            )
    if not beliefs:
        raise located(table.source, None, "holds no beliefs.")
    for (subject, predicate), (line, _) in beliefs.items():
        if subject != EVERY_SUBJECT and (shared := beliefs.get((EVERY_SUBJECT, predicate))):
            raise located(table.source, line, f"{predicate!r} is already given for every subject on line {shared[0]}.")
    return [belief for _, belief in beliefs.values()]


def write_beliefs(path: Location, beliefs: Sequence[Belief]) -> None:
    write_rows(path, *belief_rows(beliefs))


def belief_rows(beliefs: Sequence[Belief]) -> tuple[list[str], Iterable[dict[str, Any]]]:
    """The table's columns, and its rows."""
    corrected = any(belief.answer is not None or belief.abstained for belief in beliefs)
    extra = dict.fromkeys(column for belief in beliefs for column, _ in belief.extra)
    rows = (vars(belief) | dict(belief.extra) | {"answer": _answer_cell(belief)} for belief in beliefs)
    return [*_MEASURED, *(_CORRECTED if corrected else []), *extra], rows


def belief_table(beliefs: Iterable[Belief]) -> dict[str, dict[str, Belief]]:
    table: dict[str, dict[str, Belief]] = {}
    for belief in beliefs:
        table.setdefault(belief.subject, {})[belief.predicate] = belief
    return table


def count_changes(corrected: Iterable[Belief]) -> int:
    return sum(belief.answer is (belief.p <= 0.5) for belief in corrected)


def _answer_cell(belief: Belief) -> str | None:
    return _ABSTAIN if belief.abstained else None if belief.answer is None else str(belief.answer).lower()


def _wide_table(path: Location, rule_base: RuleBase | None) -> Table | None:
    """The table with a column for each predicate, as a classifier writes it, if the file holds one."""

    def fits(keys: Collection[str]) -> bool:
        if not any(key in keys for key in _SUBJECT_NAMES) or len(keys) < 2 or "predicate" in keys:
            return False
        return any(map(rule_base.candidates, keys)) if rule_base else "p" not in keys

    table = read_table(path, fits)
    return table if fits(table.columns) else None


def _wide_beliefs(table: Table, rule_base: RuleBase | None) -> Iterator[tuple[int, Belief]]:
    """An empty cell is no belief."""
    subject_column = next(key for key in _SUBJECT_NAMES if key in table.columns)
    others = [key for key in ("text", "split") if not (rule_base and rule_base.candidates(key))]
    columns = predicate_columns(table, rule_base, [subject_column, *others])
    names = {key: (rule_base and rule_base.resolve(name)) or name for key, name in columns.items()}
    for line, row in table.rows:
        subject = text_cell(row.get(subject_column))
        for key, name in names.items():
            if not is_missing(row.get(key)):
                if rule_base and (problem := rule_base.row_problem(subject, name)):
                    raise located(table.source, line, problem)
                yield line, Belief(subject, name, probability_cell(table.source, line, columns[key], row[key]))


def _belief(table: Table, line: int, row: dict[str, Any], rule_base: RuleBase | None) -> Belief:
    cells = {column: text_cell(row.get(column)) for column in _MEASURED + _CORRECTED}
    abstained = cells["answer"].lower() == _ABSTAIN
    source, subject, predicate = table.source, cells["subject"], cells["predicate"]
    if not predicate:
        raise located(source, line, "the predicate is empty.")

    def optional_probability(column: str) -> float | None:
        return None if is_missing(cells[column]) else probability_cell(source, line, column, cells[column])

    return Belief(
        subject=subject,
        predicate=rule_base.require_row(source, line, subject, predicate) if rule_base else predicate,
        p=probability_cell(source, line, "p", cells["p"]),
        p_negated=optional_probability("p_negated"),
        text=cells["text"],
        answer=truth_cell(source, line, "answer", row["answer"]) if cells["answer"] and not abstained else None,
        abstained=abstained,
        posterior=optional_probability("posterior"),
        reason=cells["reason"],
        extra=tuple((name, text_cell(row.get(key))) for key, name in table.columns.items() if key not in cells),
    )
