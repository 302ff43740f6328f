"""`Scores` and `Beliefs`: what a model said, and what is made of it. Both are columns, which read as `Belief` rows."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from math import isnan
from typing import Any, Self

import numpy as np

from loco_ray.errors import InputError
from loco_ray.io.cells import text_cell
from loco_ray.io.coded import Coded
from loco_ray.records import LEAST_PROBABILITY, Belief
from loco_ray.rules.keys import Keys

ANSWER_WORDS = ("false", "true", "abstain", None)
"""What each number in `answer` stands for."""
ABSTAINED, UNANSWERED = 2, 3
KNOWN = "This is a known fact."
_NO_ANSWER = 0.5
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True, eq=False)
class Scores(Sequence[Belief]):
    """A row for each asking, so a key may repeat: for another wording, or another judge. NaN is an empty cell."""

    keys: Keys
    p: np.ndarray
    p_negated: np.ndarray
    text: Coded
    answer: np.ndarray
    posterior: np.ndarray
    reason: Coded
    known: np.ndarray
    """Which rows are facts, whose `p` is 0 or 1. No corrector changes them."""
    extra: dict[str, Coded] = field(default_factory=dict)
    """The user's other columns, such as `source` and `form`, by name."""

    @classmethod
    def asked(cls, keys: Keys, p: np.ndarray, **columns: Any) -> Self:
        """A table in which the columns that are not given are empty."""
        gaps, blank = np.broadcast_to(np.nan, len(p)), Coded.constant("", len(p))
        empty: dict[str, Any] = {"p_negated": gaps, "text": blank, "posterior": gaps, "reason": blank}
        empty |= {"answer": np.full(len(p), UNANSWERED, np.int8), "known": np.zeros(len(p), bool)}
        return cls(keys, p, **empty | columns)

    @classmethod
    def of(cls, rows: Iterable[Belief]) -> Self:
        if isinstance(rows, cls):
            return rows
        listed = list(rows)
        carried = [dict(row.extra) for row in listed] if any(row.extra for row in listed) else []
        names = dict.fromkeys(name for cells in carried for name in cells)
        answers = [ABSTAINED if row.abstained else UNANSWERED if row.answer is None else row.answer for row in listed]
        return cls(
            keys=Keys.of(row.row for row in listed),
            p=np.array([row.p for row in listed], float),
            p_negated=np.array([row.p_negated for row in listed], float),
            text=Coded.of(row.text for row in listed),
            answer=np.array(answers, np.int8),
            posterior=np.array([row.posterior for row in listed], float),
            reason=Coded.of(row.reason for row in listed),
            known=np.array([row.known for row in listed], bool),
            extra={name: Coded.of(cells.get(name) for cells in carried) for name in names},
        )

    def __len__(self) -> int:
        return len(self.p)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return self.rows(index)
        place = range(len(self))[index]
        return self.rows(slice(place, place + 1))[0]

    def __iter__(self) -> Iterator[Belief]:
        for part in self.parts():
            yield from self.rows(part)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def parts(self) -> Iterator[slice]:
        """Slices that are small enough to turn into Python objects at once."""
        return (slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(self), _ROWS_AT_ONCE))

    def rows(self, part: slice | np.ndarray) -> list[Belief]:
        subjects, predicates, objects, groups = (column.cells(part) for column in self.keys.columns)
        codes = self.answer[part].tolist()
        carried = [[(name, text_cell(cell)) for cell in column.cells(part)] for name, column in self.extra.items()]
        columns = (
            *(subjects, predicates, self.p[part].tolist(), with_gaps(self.p_negated[part]), self.text.cells(part)),
            [bool(code) if code < ABSTAINED else None for code in codes],
            [code == ABSTAINED for code in codes],
            *(with_gaps(self.posterior[part]), self.reason.cells(part)),
            zip(*carried, strict=True) if carried else [()] * len(codes),
            *(objects, groups, self.known[part].tolist()),
        )
        return list(map(Belief, *columns))

    def with_known(self, names: Container[str]) -> Self:
        """The table, in which the bare 0s and 1s of these predicates are facts."""
        is_fact = self.keys.predicate.apply(names.__contains__) & ((self.p == 0) | (self.p == 1)) if names else False
        return replace(self, known=self.known | is_fact)

    def take(self, rows: np.ndarray) -> Self:
        columns = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "extra"}
        taken = {name: column.take(rows) for name, column in columns.items()}
        return type(self)(**taken, extra={name: column.take(rows) for name, column in self.extra.items()})

    @property
    def believed(self) -> np.ndarray:
        return np.where(self.answer < ABSTAINED, self.answer == 1, self.p > 0.5)

    @property
    def negation_believed(self) -> np.ndarray:
        """Whether each row accepts the negated sentence. It means nothing where `p_negated` is empty."""
        return np.where(self.answer < ABSTAINED, self.answer == 0, self.p_negated > 0.5)

    @property
    def changed(self) -> int:
        """How many answers differ from the model's own."""
        return int((self.answer == (self.p <= 0.5)).sum())

    @property
    def abstained(self) -> int:
        return int((self.answer == ABSTAINED).sum())


class Beliefs(Scores):
    """A row for each key."""

    def that_were_asked(self) -> "Beliefs":
        """The table without the rows that have no `p`."""
        return self.take(np.flatnonzero(~np.isnan(self.p))) if np.isnan(self.p).any() else self

    def without_invalid_replies(self) -> "Beliefs":
        """The table, abstaining where a reply was blocked or names no answer. Such a reply contradicts nothing."""
        p_negated = np.where(self.p_negated == _NO_ANSWER, np.nan, self.p_negated)
        return replace(self, p_negated=p_negated, answer=np.where(self.p == _NO_ANSWER, ABSTAINED, self.answer))

    def knowing(self, keys: Keys, values: np.ndarray) -> "Beliefs":
        """The table with these facts in place of its beliefs about them. Other facts are added at its end."""
        if not len(keys):
            return self
        if any(self.keys.subject.values) and any(keys.subject.values) and self.keys.has_groups != keys.has_groups:
            having, lacking = ("facts", "beliefs") if keys.has_groups else ("beliefs", "facts")
            raise InputError(f"the {having} have groups and the {lacking} have none, so no fact is about any belief.")
        places = self.keys.places_of(keys)
        new = np.flatnonzero(places < 0)
        places[new] = len(self) + np.arange(len(new))
        joined = self.keys + keys.take(new)
        truth = np.pad(np.where(self.known, self.p, np.nan), (0, len(new)))
        for row in np.flatnonzero(keys.for_every_subject & ~keys.group.apply(bool)).tolist():
            truth[joined.predicate.apply(keys.predicate.at(row).__eq__)] = values[row]
        truth[places] = values
        known = ~np.isnan(truth)
        return Beliefs.asked(
            joined,
            np.where(known, truth, np.pad(self.p, (0, len(new)))),
            p_negated=np.where(known, np.nan, np.pad(self.p_negated, (0, len(new)))),
            text=self.text + Coded.constant("", len(new)),
            answer=np.where(known, truth, UNANSWERED).astype(np.int8),
            known=known,
        )


def answered_as(scores: Scores, corrected: Beliefs) -> Scores:
    """The scores' own rows, each with the answer to its key. `corrected` begins with their pooled beliefs."""
    firsts, places = scores.keys.distinct
    if len(firsts) == len(scores) == len(corrected) and not corrected.known.any():
        return replace(scores, answer=corrected.answer, posterior=corrected.posterior, reason=corrected.reason)
    answer, known, reason = corrected.answer[places], corrected.known[places], corrected.reason.take(places)
    overruled = known & (answer == (scores.p <= 0.5))
    reason = Coded([*reason.values, KNOWN], np.where(overruled, len(reason.values), reason.codes))
    posterior = np.where(known, answer, corrected.posterior[places])
    return replace(scores, answer=answer, posterior=posterior, reason=reason, known=known)


def log_odds_of(p: np.ndarray) -> np.ndarray:
    """Certainty is capped, so that two certain beliefs that clash can still be weighed."""
    return np.log(np.maximum(p, LEAST_PROBABILITY)) - np.log(np.maximum(1 - p, LEAST_PROBABILITY))


def probability_of(log_odds: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-np.asarray(log_odds, float)))


def with_gaps(numbers: np.ndarray) -> list[float | None]:
    return [None if isnan(number) else number for number in numbers.tolist()]


def pool(scores: Scores) -> Beliefs:
    """A row for each key, in order of first appearance. Columns that are no probabilities come from its first row."""
    firsts, places = scores.keys.distinct
    if len(firsts) < len(scores):
        scores = replace(scores.take(firsts), p=_pooled(scores.p, places), p_negated=_pooled(scores.p_negated, places))
    return Beliefs(*(getattr(scores, each.name) for each in fields(scores)))


def _pooled(p: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The mean of each key's log-odds; or where an asking is a bare 0 or 1, the share of the votes.

    In log-odds, one bare verdict would outweigh any number of doubtful ones.
    """
    size = int(places.max()) + 1
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]  # So that the order of the rows cannot round a tie.
    p, places = p[order], places[order]
    counts = np.bincount(places, minlength=size)

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(places, values, size) / np.where(counts, counts, np.nan)

    pooled = np.where(mean((p == 0) | (p == 1)) > 0, mean(p), probability_of(mean(log_odds_of(p)).round(12)))
    some = np.full(size, np.nan)
    some[places] = p
    return np.where(mean(p != some[places]) > 0, pooled, some)
