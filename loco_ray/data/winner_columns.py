"""Finds the columns of a table that names the winner of each pair, and reads its verdicts."""

import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np

from loco_ray.config.data import ColumnsConfig
from loco_ray.data.entity_columns import key_for, named_roles
from loco_ray.io.cells import is_missing, name_key, number_cell
from loco_ray.io.coded import Coded
from loco_ray.io.columns import Columns
from loco_ray.io.names import key_among

BOTH_ORDERS = ("g1_winner", "g2_winner")
"""MT-Bench's verdicts: as the pair is listed, and with the second shown first."""
_ONE_HOT = ("winner_model_a", "winner_model_b", "winner_tie")
_VERDICTS = ("winner", "preference", "verdict")
_SIDES = (("a", "b"), ("1", "2"), ("left", "right"), ("first", "second"), ("x", "y"), ("subject", "object"))
_ENTITIES = ("", "model", "generator", "system", "player", "item", "name", "id")
_TEXTS = ("output", "response", "answer", "conversation", "completion", "text")
_SIDE_WORD = re.compile(r"\[*(?:(?:model|response|answer|assistant|output|option|candidate)_?)?(\w+?)\]*")
_TIE = re.compile(r"\[*(?:tie(?:d|[_(].*)?|draw|equal|same|neither|both(?:_?bad|_?good)?|a=b)\]*|\[\[c\]\]")
_COMPARED = re.compile(r"\[*(?:(a)>>?b|(b)>>?a)\]*")
_FAILED = ("error", "failed", "failure", "invalid", "refused", "timeout", "skip", "skipped")
_UNREAD = -1.0


class Pair(NamedTuple):
    """The keys of the two columns."""

    first: str
    second: str


def verdict_keys(keys: Collection[str], columns: ColumnsConfig) -> tuple[str, ...]:
    """The keys of the columns that hold verdicts. Empty unless a header of these keys may be a winner table's."""
    if "predicate" in keys:
        return ()
    if columns.winner:
        return (key,) if (key := key_among(keys, columns.winner)) else ()
    for usual in (BOTH_ORDERS, *((name,) for name in _VERDICTS), _ONE_HOT):
        if all(key in keys and not columns.ignores(key) for key in usual):
            return usual if len(keys) > 2 or "loser" in keys else ()
    return ()


def pair_of(table: Columns, verdicts: tuple[str, ...], columns: ColumnsConfig) -> Pair | None:
    """The columns that the user names, or else those that the verdicts name, or else the likeliest two."""
    keys = [key for key, name in table.header.columns.items() if key not in verdicts and not columns.ignores(name)]
    named = named_roles(columns)
    if "subject" in named or "object" in named:
        found = [key_for(role, keys, named) for role in ("subject", "object")]
        for role, key in zip(("subject", "object"), found, strict=True):
            if not key:
                raise table.header.lacking(named.get(role, role), keys)
        return Pair(*found)
    if "loser" in keys and verdicts == ("winner",) and not _twins(keys):
        return Pair("winner", "loser")
    said, twins = table.text(verdicts[0]), _twins(keys)
    words = set(map(name_key, said.values))
    if pair := next((pair for pair in twins if words.intersection(pair)), None):
        return pair
    may_be_names = said.apply(lambda word: _share(word) == _UNREAD and np.isnan(number_cell(word)))
    hits = {key: int((_same(said, table.text(key)) & may_be_names).sum()) + table.size * (key in words) for key in keys}
    if any(hits.values()):
        best, other = [*sorted(keys, key=lambda key: -hits[key]), ""][:2]
        if pair := next((pair for pair in twins if best in pair), None):
            return pair
        return Pair(*sorted((best, other), key=keys.index)) if hits.get(other) else None
    for stem in (*_ENTITIES, *_TEXTS):
        if pair := next((pair for pair, own in twins.items() if own.removesuffix("_id") == stem), None):
            return pair
    return next(iter(twins)) if len(twins) == 1 else None


def texts_of(table: Columns, pair: Pair) -> Pair | None:
    """The columns of the two texts that were judged."""
    twins = _twins(table.header.columns)
    for own in (pair, Pair(*pair[::-1])):
        for texts, stem in twins.items():
            if stem in _TEXTS and own in twins and _parts(texts.first)[1] == _parts(own.first)[1]:
                return texts if own == pair else Pair(*texts[::-1])
    return None


def is_alpaca_eval(verdicts: tuple[str, ...], pair: Pair) -> bool:
    return verdicts == ("preference",) and set(pair) == {"generator_1", "generator_2"}


def shares_in(table: Columns, verdicts: tuple[str, ...], pair: Pair, columns: ColumnsConfig) -> list[np.ndarray]:
    """For each column of verdicts, the first entity's share of each win: 0.5 for a tie, and NaN for a failure."""
    if verdicts != _ONE_HOT:
        return [_shares(table, key, pair, columns) for key in verdicts]
    first, second, tie = (table.text(key).apply(number_cell, float) for key in verdicts)
    for row in np.flatnonzero(~(np.isclose(first + second + tie, 1) & (np.min([first, second, tie], 0) >= 0)))[:1]:
        raise table.error(int(row), f"expected a 1 in just one of {', '.join(verdicts)}.")
    return [(second if _is_turned(pair) else first) + tie / 2]


def _shares(table: Columns, key: str, pair: Pair, columns: ColumnsConfig) -> np.ndarray:
    said, is_alpaca = table.text(key), is_alpaca_eval((key,), pair)
    failures = set(map(name_key, columns.unlabelled or ()))

    def read(word: str) -> float:
        if name_key(word) in pair:
            return float(name_key(word) == pair.first)
        share, number = np.nan if name_key(word) in failures else _share(word), number_cell(word)
        if is_alpaca and not np.isnan(number):  # From 1 to 2. Its first release wrote a draw as 0.
            share = 2 - number if 1 <= number <= 2 else 0.5 if number == 0 else np.nan
        return 1 - share if _is_turned(pair) and share != _UNREAD else share

    by_word = said.apply(read, float)
    is_first, is_second = (_same(said, table.text(side)) & said.apply(bool) for side in pair)
    by_name = np.where(is_first, 1.0, np.where(is_second, 0.0, _UNREAD))
    if pair.first == key:
        return by_name
    is_side, is_name = (by_word == 0) | (by_word == 1), by_name != _UNREAD
    # An entity may be called `A` or `1`. Then the rows that can be read in only one way decide for all.
    shows_names, shows_sides = (is_name & (by_word == _UNREAD)).any(), (is_side & ~is_name).any()
    if shows_names == shows_sides:
        for row in np.flatnonzero(is_side & is_name & (by_word != by_name) & (is_first != is_second))[:1]:
            cause = f"the winner {said.at(row)!r} could be a name or a side. Write {pair.first!r} or {pair.second!r}."
            raise table.error(int(row), cause)
    shares = np.where(is_name & ~(is_side & (shows_sides and not shows_names)), by_name, by_word)
    for row in np.flatnonzero(shares == _UNREAD)[:1]:
        raise table.error(
            int(row),
            f"the winner is {said.at(row)!r}; expected {table.text(pair.first).at(row)!r}, "
            f"{table.text(pair.second).at(row)!r}, 'first', 'second' or 'tie'. "
            "To count such a cell as a failed verdict, name it in --columns unlabelled=WORD.",
        )
    return shares


def _share(word: str) -> float:
    """The first side's share of the win that a word such as `left` or `tie` gives, or `_UNREAD`."""
    key = name_key(word).removesuffix(".0")
    if is_missing(word) or key in _FAILED:
        return np.nan
    if _TIE.fullmatch(key):
        return 0.5
    found = _COMPARED.fullmatch(key) or _SIDE_WORD.fullmatch(key)
    side = found and found[found.lastindex or 0]
    return next((float(side == first) for first, second in _SIDES if side in (first, second)), _UNREAD)


def _same(one: Coded, other: Coded) -> np.ndarray:
    """Which rows hold one name in both columns. pandas writes the id 2 as 2.0 in a column with an empty cell."""
    codes = (one + other).map(lambda name: name.removesuffix(".0") if name[:-2].isdecimal() else name).codes
    return codes[: len(one)] == codes[len(one) :]


def _parts(key: str) -> tuple[str, str]:
    """A column's name without its side, and the side: `model` and `a`, for `model_a`."""
    words = re.findall(r"[^\W\d_]+|\d+", key)
    sides = [word for word in words if any(word in both for both in _SIDES)]
    return "_".join(word for word in words if word not in sides[-1:]), "".join(sides[-1:])


def _twins(keys: Collection[str]) -> Mapping[Pair, str]:
    """The pairs of columns that differ only in their side, each with the rest of its name."""
    by_parts = {_parts(key): key for key in keys}
    return {
        Pair(key, by_parts[stem, second]): stem
        for first, second in _SIDES
        for (stem, side), key in by_parts.items()
        if side == first and (stem, second) in by_parts
    }


def _is_turned(pair: Pair) -> bool:
    """Whether the user named the second side's column as the subject."""
    return Pair(*pair[::-1]) in _twins(pair)
