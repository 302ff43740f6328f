"""Makes one answer of all the askings of a question, which is a block with one true option."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from loco_ray.data.questions.question import Question
from loco_ray.data.tables import Scores, pool
from loco_ray.io.cells import text_cell
from loco_ray.io.coded import Coded
from loco_ray.progress import warn
from loco_ray.records import RowId
from loco_ray.rules.keys import Keys
from loco_ray.scorers.questions import Answered

Judge = Callable[[Sequence[tuple[str, str]]], Sequence[Sequence[float]]]
"""For each premise and hypothesis, the probabilities of entailment and of contradiction."""

CONTRADICTION = 0.9
"""Two free answers clash if the NLI model is surer than this, in either direction."""
_FRAGMENT_WORDS = 5
_JUDGED_BYTES = 700  # Two such texts fit in an NLI model.
# Signs, decimal points and the like are part of an answer: -5 is not 5, nor is C++ C.
_WORD = re.compile(r"(?:(?<!\w)-)?\.?\d+(?:[.,/:]\d+)*|\w+|[^\w\s.,;:!?'\"()*`\u2018\u2019\u201c\u201d-]")


@dataclass(frozen=True)
class Poll:
    question: Question
    answers: Sequence[Answered]
    shares: dict[str, float]
    """The pooled probability of each option. For a free answer, the share of the replies that agree with it."""
    clashes: frozenset[frozenset[str]] = frozenset()
    """The pairs of free answers that contradict each other."""

    @cached_property
    def read(self) -> list[Answered]:
        return [answer for answer in self.answers if answer.said]

    @cached_property
    def predicted(self) -> str | None:
        """The pooled answer. The alphabet settles a draw of options, since a file may list the right one first."""
        listed = sorted(self.shares) if self.question.options else self.shares
        return max(listed, key=self.shares.__getitem__) if self.read else None

    @property
    def confidence(self) -> float | None:
        """The mean probability that the askings give the pooled answer, with 0 from each that answers otherwise."""
        if not self.predicted:
            return None
        agreeing = [each for each in self.read if self.agree(each.said, self.predicted)]
        return sum(each.p.get(self.predicted, 1.0) for each in agreeing) / len(self.read)

    def agree(self, one: str | None, other: str | None) -> bool:
        return one == other if self.question.options else frozenset((one, other)) not in self.clashes


def polls(questions: Sequence[Question], answers: Sequence[Sequence[Answered]], judge: Judge) -> list[Poll]:
    """`judge` is called only if free answers differ."""
    shares, clashes = _option_shares(questions, answers), _clashes(questions, answers, judge)
    found = []
    for number, (question, own) in enumerate(zip(questions, answers, strict=True)):
        poll = Poll(question, own, shares[number], frozenset(clashes[number]))
        found.append(poll if question.options else replace(poll, shares=_support(poll)))
    return found


def normalised(answer: str) -> str:
    """Without case, punctuation and articles. A lone "A" is no article."""
    words = [word.removesuffix(".0") for word in _WORD.findall(text_cell(answer).casefold())]
    kept = [
        word for word, after in zip(words, [*words[1:], ""], strict=False) if not (after and word in ("a", "an", "the"))
    ]
    return " ".join(kept) or answer


def _option_shares(questions: Sequence[Question], answers: Sequence[Sequence[Answered]]) -> list[dict[str, float]]:
    """Each order is pooled first, so that one with more wordings does not favour what it puts first."""
    rows = [
        (RowId(str(number), option, group="\n".join(each.asking.options)), p)
        for number, own in enumerate(answers)
        for each in own
        for option, p in each.p.items()
        if each.said
    ]
    shares = [dict.fromkeys(question.options, 0.0) for question in questions]
    if rows:
        by_order = pool(Scores.asked(Keys.of(key for key, _ in rows), np.array([p for _, p in rows])))
        beliefs = pool(Scores.asked(replace(by_order.keys, group=Coded.constant("", len(by_order))), by_order.p))
        subjects = beliefs.keys.subject.codes
        for key, p in zip(beliefs.keys.rows(), beliefs.p / np.bincount(subjects, beliefs.p)[subjects], strict=True):
            shares[int(key.subject)][key.predicate] = float(p)
    return shares


def _support(poll: Poll) -> dict[str, float]:
    """The answers that were given most often come first, and so win a tie."""
    said = [each.said for each in poll.read if each.said]
    alike = list(map(normalised, said))
    ranked = sorted(said, key=lambda answer: (-alike.count(normalised(answer)), answer))
    return {answer: sum(poll.agree(answer, other) for other in said) / len(said) for answer in ranked}


def _clashes(
    questions: Sequence[Question], answers: Sequence[Sequence[Answered]], judge: Judge
) -> list[set[frozenset[str]]]:
    doubtful = [
        (number, one, other)
        for number, (question, own) in enumerate(zip(questions, answers, strict=True))
        if not question.options
        for one, other in combinations(dict.fromkeys(each.said for each in own if each.said), 2)
        if normalised(one) != normalised(other)
    ]
    clashes: list[set[frozenset[str]]] = [set() for _ in questions]
    if not doubtful:
        return clashes
    if long := {answer for _, *both in doubtful for answer in both if len(answer.encode()) > _JUDGED_BYTES}:
        warn(f"{len(long):,} answers are long, and only their first {_JUDGED_BYTES} bytes are compared.")
    claims = [_claims(questions[number], one, other) for number, one, other in doubtful]
    both_ways = np.array(judge([*claims, *(pair[::-1] for pair in claims)]))[:, 1].reshape(2, -1)
    for (number, *both), contradiction in zip(doubtful, both_ways.max(0), strict=True):
        if contradiction > CONTRADICTION:
            clashes[number].add(frozenset(both))
    return clashes


def _claims(question: Question, one: str, other: str) -> tuple[str, str]:
    """A few words claim nothing by themselves, so the question goes ahead of them."""
    is_fragment = min(len(one.split()), len(other.split())) <= _FRAGMENT_WORDS
    ahead = f"{question.wordings[0].text[-200:]} " if is_fragment else ""
    first, second = ((ahead + each).encode()[:_JUDGED_BYTES].decode(errors="ignore") for each in (one, other))
    return first, second
