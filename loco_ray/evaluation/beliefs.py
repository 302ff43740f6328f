"""The belief table: what a model thinks of each statement, and what correction made of it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from loco_ray.corpus.readers.tables import probability_cell, read_rows, text_cell, truth_cell, write_rows
from loco_ray.corpus.rulebase import RuleBase
from loco_ray.errors import located
from loco_ray.records import EVERY_SUBJECT, Belief

_MEASURED = ["subject", "predicate", "p", "p_negated", "text"]
_CORRECTED = ["answer", "posterior", "reason"]
_ABSTAIN = "abstain"


def read_beliefs(path: Path, rule_base: RuleBase | None = None) -> list[Belief]:
    beliefs: dict[tuple[str, str], tuple[int, Belief]] = {}
    for line, row in read_rows(path, _MEASURED[:3]):
        belief = _belief(path, line, row)
        if rule_base:
            rule_base.require_row(path, line, belief.subject, belief.predicate)
        first_line, earlier = beliefs.setdefault((belief.subject, belief.predicate), (line, belief))
        if earlier != belief:
            raise located(
                path, line, f"{belief.predicate!r} of {belief.subject!r} has other values on line {first_line}."
            )
    if not beliefs:
        raise located(path, None, "holds no beliefs.")
    for (subject, predicate), (line, _) in beliefs.items():
        if subject != EVERY_SUBJECT and (shared := beliefs.get((EVERY_SUBJECT, predicate))):
            raise located(path, line, f"{predicate!r} is already given for every subject on line {shared[0]}.")
    return [belief for _, belief in beliefs.values()]


def write_beliefs(path: Path, beliefs: Sequence[Belief]) -> None:
    corrected = any(belief.answer is not None or belief.abstained for belief in beliefs)
    extra = dict.fromkeys(column for belief in beliefs for column, _ in belief.extra)
    rows = (vars(belief) | dict(belief.extra) | {"answer": _answer_cell(belief)} for belief in beliefs)
    write_rows(path, [*_MEASURED, *(_CORRECTED if corrected else []), *extra], rows)


def belief_table(beliefs: Iterable[Belief]) -> dict[str, dict[str, Belief]]:
    table: dict[str, dict[str, Belief]] = {}
    for belief in beliefs:
        table.setdefault(belief.subject, {})[belief.predicate] = belief
    return table


def count_changes(corrected: Iterable[Belief]) -> int:
    return sum(belief.answer is (belief.p <= 0.5) for belief in corrected)


def _answer_cell(belief: Belief) -> str | None:
    return _ABSTAIN if belief.abstained else None if belief.answer is None else str(belief.answer).lower()


def _belief(path: Path, line: int, row: dict[str, Any]) -> Belief:
    cells = {column: text_cell(row.get(column)) for column in _MEASURED + _CORRECTED}
    abstained = cells["answer"].lower() == _ABSTAIN

    def optional_probability(column: str) -> float | None:
        return probability_cell(path, line, column, row[column]) if cells[column] else None

    return Belief(
        subject=cells["subject"],
        predicate=cells["predicate"],
        p=probability_cell(path, line, "p", row["p"]),
        p_negated=optional_probability("p_negated"),
        text=cells["text"],
        answer=truth_cell(path, line, "answer", row["answer"]) if cells["answer"] and not abstained else None,
        abstained=abstained,
        posterior=optional_probability("posterior"),
        reason=cells["reason"],
        extra=tuple((column, text_cell(value)) for column, value in row.items() if column not in cells),
    )
