"""Reads and writes belief tables."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from loco_ray.config.data import ColumnsConfig
from loco_ray.data.keyed import Keyed, Values, holds_keys, keyed_in
from loco_ray.data.tables import ABSTAINED, ANSWER_WORDS, UNANSWERED, Beliefs, Scores, pool, with_gaps
from loco_ray.data.wide import probability_columns
from loco_ray.data.winner_columns import verdict_keys
from loco_ray.data.winners import winners_in
from loco_ray.errors import InputError, located
from loco_ray.io.cells import is_missing, number_cell, text_cell, truth_cell, truth_of
from loco_ray.io.coded import Coded
from loco_ray.io.columns import Columns, read_columns
from loco_ray.io.names import INDEX, given_names
from loco_ray.io.storage import Location
from loco_ray.io.tables import require_holdable, write_rows
from loco_ray.progress import warn
from loco_ray.records import Belief
from loco_ray.rules.rulebase import RuleBase

_NAMED = 5
_WORTH_ARROW_ROWS = 50_000
_ROUNDED_UP_ONE = 1.0001  # fastText adds 0.00001 to every probability.


def read_beliefs(
    path: Location, rule_base: RuleBase | None = None, columns: ColumnsConfig | None = None, *, ours: bool = False
) -> Beliefs:
    """The file's beliefs, pooled. A table that is `ours`, from a run folder, may be of any size."""
    return pool(scores_in(open_scores(path, rule_base, columns, ours=ours)))


def open_scores(
    path: Location, rule_base: RuleBase | None, columns: ColumnsConfig | None = None, *, ours: bool = False
) -> Keyed:
    if not ours:
        require_holdable(path)
    columns = columns or ColumnsConfig()

    def fits(keys: Collection[str]) -> bool:
        return bool(verdict_keys(keys, columns)) or holds_keys(keys, rule_base, columns, _PROBABILITIES)

    table = read_columns(path, fits)
    if columns.winner and not table.by_key:
        raise table.header.lacking(columns.winner)
    keyed = winners_in(table, rule_base, columns) or keyed_in(table, rule_base, columns, _PROBABILITIES, ours)
    if np.isnan(keyed.values).all():
        raise located(keyed.table.header.source, None, "holds no beliefs.")
    return keyed


def scores_in(keyed: Keyed) -> Scores:
    """The askings that have an answer. A warning counts the others."""
    scores, failed = askings_in(keyed), np.flatnonzero(np.isnan(keyed.values))
    if not len(failed) or keyed.rows is None:
        return scores
    scores, lacking = scores.take(np.flatnonzero(~np.isnan(keyed.values))), keyed.keys.take(failed)
    judged, unjudged = (
        {(row.group, name) for row in keys.rows() for name in row.arguments} for keys in (scores.keys, lacking)
    )
    names = [f"{name!r} in {group[:40]!r}" if group else repr(name) for group, name in sorted(unjudged - judged)]
    more = f" and {len(names) - _NAMED:,} more" if names[_NAMED:] else ""
    of_entities = f" There is none at all for {', '.join(names[:_NAMED])}{more}." if names else ""
    rows = f"{len(np.unique(keyed.rows[failed])):,} of {keyed.table.size:,} rows have no verdict"
    warn(f"{keyed.table.header.source}: {rows}, the first on line {keyed.line_of(failed[0])}.{of_entities}")
    return scores


def askings_in(keyed: Keyed) -> Scores:
    """Every asking, with NaN as the `p` of a verdict that failed."""
    table, own = keyed.table, {}
    if keyed.rows is None:
        own = {key: read(table, key) for key, read in _OPTIONAL_COLUMNS.items() if key in table.header.columns}
    carried = {key: name for key, name in table.header.all_columns.items() if key not in (*keyed.read, *own)}
    extra = {name: keyed.of_each_key(table.cells(key)) for key, name in carried.items() if name or key == INDEX}
    names = given_names(extra, keyed.added)
    extra = {**keyed.added, **{names[name]: column for name, column in extra.items()}}
    scores = Scores.asked(keyed.keys, keyed.values, **own, extra=extra)
    if "answer" in own:
        keyed.require_alike(scores.answer, "answer")
    if keyed.rule_base and keyed.rule_base.policy.fields:
        scores, (firsts, places) = scores.with_known(keyed.rule_base.policy.comparisons), scores.keys.distinct
        for row in np.flatnonzero(scores.known & (scores.p != scores.p[firsts][places]))[:1].tolist():
            cause = f"{scores.keys.subject.at(row)!r} has other fields on line {keyed.line_of(firsts[places[row]])}."
            raise keyed.error(row, cause)
    return scores


def keeping_earlier_answers(corrected: Scores, given: Scores) -> Scores:
    """The corrected table, with a copy of any column of the given one whose cells correction wrote over."""
    copies = {}
    if ((given.answer != UNANSWERED) & (given.answer != corrected.answer)).any():
        copies["answer"] = Coded(list(ANSWER_WORDS), given.answer)
    if any(given.reason.values):
        codes = (given.reason + corrected.reason).codes
        if (given.reason.apply(bool) & (codes[: len(given)] != codes[len(given) :])).any():
            copies["reason"] = given.reason
    names = given_names(copies, [*copies, *corrected.extra], "earlier")
    return replace(corrected, extra=corrected.extra | {names[name]: column for name, column in copies.items()})


def write_beliefs(path: Location, beliefs: Sequence[Belief]) -> None:
    if len(beliefs) >= _WORTH_ARROW_ROWS and path.suffix.lower() in (".csv", ".tsv"):
        from loco_ray.io.arrow_columns import write_delimited_columns

        write_delimited_columns(path, _belief_columns(Scores.of(beliefs)))
    else:
        write_rows(path, *belief_rows(beliefs))


def belief_rows(beliefs: Sequence[Belief]) -> tuple[list[str], Iterator[dict[str, Any]]]:
    """The table's columns, and its rows."""
    table = Scores.of(beliefs)
    columns = _belief_columns(table)

    def rows() -> Iterator[dict[str, Any]]:
        for part in table.parts():
            cells = (
                each.cells(part) if isinstance(each, Coded) else with_gaps(each[part]) for each in columns.values()
            )
            yield from (dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True))

    return list(columns), rows()


def _belief_columns(table: Scores) -> dict[str, Coded | np.ndarray]:
    keys = table.keys
    coded = {"group": keys.group} if keys.has_groups else {}
    coded |= {"subject": keys.subject, "predicate": keys.predicate} | (
        {"object": keys.object} if keys.has_pairs else {}
    )
    columns: dict[str, Any] = {**coded, "p": table.p, "p_negated": table.p_negated, "text": table.text}
    if (table.answer != UNANSWERED).any():
        columns |= {
            "answer": Coded(list(ANSWER_WORDS), table.answer),
            "posterior": table.posterior,
            "reason": table.reason,
        }
    if "text" in table.extra and not any(table.text.values):  # A wide table's own.
        del columns["text"]
    names = given_names(table.extra, columns)
    columns |= {names[name]: column for name, column in table.extra.items()}
    return {"": columns[""]} | columns if "" in columns else columns


def _probabilities(table: Columns, key: str, allows_gaps: bool = True) -> np.ndarray:
    """The column as floats. A verdict such as `true` or `no` counts as 1 or 0."""

    def parse(line: int | None, cell: Any) -> float:
        if allows_gaps and is_missing(cell):
            return np.nan
        if (truth := truth_of(cell)) is not None:
            return truth
        if not 0 <= (number := number_cell(cell)) <= _ROUNDED_UP_ONE:
            cause = f"{table.header.columns[key]} is {text_cell(cell)!r}; expected a probability from 0 to 1."
            raise located(table.header.source, line, cause)
        return min(number, 1)

    numbers = table.by_key[key].numbers()
    if (
        numbers is None
        or not (((numbers >= 0) & (numbers <= _ROUNDED_UP_ONE)) | (allows_gaps & np.isnan(numbers))).all()
    ):
        return table.parsed(key, parse, float)
    return numbers.clip(max=1)


def _answers(table: Columns, key: str) -> np.ndarray:
    def parse(line: int | None, cell: Any) -> int:
        if not (word := text_cell(cell).lower()):
            return UNANSWERED
        return ABSTAINED if word == ANSWER_WORDS[ABSTAINED] else truth_cell(table.header.source, line, key, cell)

    return table.parsed(key, parse, np.int8)


def _probability_columns(table: Columns, names: dict[str, str], rule_base: RuleBase) -> dict[str, str]:
    def hold_numbers(key: str) -> bool:
        try:
            return not np.isnan(_probabilities(table, key)).all()
        except InputError:
            return False

    return probability_columns(table.header, names, hold_numbers, rule_base)


_VALUE_NAMES = ("p", "score", "probability", "prob", "confidence")
_PROBABILITIES = Values(_VALUE_NAMES, _probabilities, _probability_columns, ("match_probability",), are_known=False)
_OPTIONAL_COLUMNS: dict[str, Any] = {
    "p_negated": _probabilities,
    "text": Columns.text,
    "answer": _answers,
    "posterior": _probabilities,
    "reason": Columns.text,
}
