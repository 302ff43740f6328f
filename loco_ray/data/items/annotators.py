"""One item's labels from several rows or annotations. Rows add up, but different people's answers must agree."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from loco_ray.config.data import columns_flag
from loco_ray.errors import located

Implied = Callable[[frozenset[str]], frozenset[str]]


class Said(NamedTuple):
    """What a row, or one of its annotations, says of an item."""

    stated: dict[str, bool]
    is_closed: bool
    line: int
    annotator: str = ""
    voice: Hashable = ""
    """What one voice says adds up."""
    lines: Mapping[str, int] = {}
    """The line of each label, once several rows are added."""

    @property
    def true(self) -> frozenset[str]:
        return frozenset(name for name, value in self.stated.items() if value)


def agreed(source: object, subject: str, given: Sequence[Said], implied: Implied, disagreement: str | None) -> Said:
    """The item's labels. Where annotators differ, `disagreement` says what holds, and without it that is an error."""
    if len(given) == 1:
        return given[0]
    by_voice: dict[Hashable, list[Said]] = {}
    for said in given:
        by_voice.setdefault(said.voice, []).append(said)
    voices = [_added(source, subject, own) for own in by_voice.values()]
    distinct: dict[Hashable, Said] = {}
    for said in voices:
        distinct.setdefault((frozenset(said.stated.items()), said.is_closed), said)
    disputes = [(*pair, names) for pair in combinations(distinct.values(), 2) if (names := _disputed(*pair, implied))]
    if not disputes:
        return _added(source, subject, voices)
    if not disagreement:
        first, second, names = disputes[0]
        raise located(
            source,
            second.line,
            f"{_who(second)} and {_who(first)} (line {first.line}) disagree on whether {min(names)!r} is true of "
            f"{subject!r}. Keep one answer, or use {columns_flag('disagreement=majority')}, or "
            "disagreement=unlabelled to leave such items out.",
        )
    nothing = Said({}, False, given[0].line)
    if any(said.is_closed for said in voices):
        winners = _most_given([said for said in voices if said.is_closed], implied)
        return winners if winners and disagreement == "majority" else nothing
    return _added(source, subject, [_undisputed(said, voices, disagreement == "majority") for said in voices])


def _added(source: object, subject: str, parts: Sequence[Said]) -> Said:
    stated: dict[str, bool] = {}
    lines: dict[str, int] = {}
    for said in parts:
        for name, value in said.stated.items():
            line = lines.setdefault(name, said.lines.get(name, said.line))
            if stated.setdefault(name, value) != value:
                raise located(source, said.line, f"{subject!r} has other values on line {line}.")
    return parts[0]._replace(stated=stated, is_closed=any(said.is_closed for said in parts), lines=lines)


def _disputed(one: Said, other: Said, implied: Implied) -> set[str]:
    """The predicates that one takes for true and the other for false, in so many words or by leaving them out."""
    names = {name for name, value in one.stated.items() if other.stated.get(name, value) != value}
    for whole, claim in ((one, other), (other, one)):
        if whole.is_closed and not claim.true <= whole.true:
            names |= claim.true - implied(whole.true)
    return names


def _most_given(lists: Sequence[Said], implied: Implied) -> Said | None:
    """The list that more voices gave than any other. None for a tie."""
    (first, most), *others = Counter(implied(said.true) for said in lists).most_common(2)
    if others and others[0][1] == most:
        return None
    return next(said for said in lists if implied(said.true) == first)


def _undisputed(said: Said, voices: Sequence[Said], by_majority: bool) -> Said:
    def holds(name: str, value: bool) -> bool:
        votes = Counter(voice.stated.get(name) for voice in voices)
        return votes[value] > votes[not value] if by_majority else not votes[not value]

    return said._replace(stated={name: value for name, value in said.stated.items() if holds(name, value)})


def _who(said: Said) -> str:
    return f"the annotator {said.annotator!r}" if said.annotator else "an annotation"
