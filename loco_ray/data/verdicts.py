"""`Verdicts`: the askings of a relation that has winners, each as the share of the win that went to the first."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loco_ray.data.tables import ABSTAINED, Beliefs, Scores
from loco_ray.io.cells import name_key, text_cell
from loco_ray.io.coded import Coded, numbered
from loco_ray.records import Belief
from loco_ray.rules.groups import EntityId
from loco_ray.rules.keys import Keys
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.traits import traits_of

JUDGE_NAMES = ("judge", "annotator", "worker", "voter", "rater", "evaluator", "source")
IMPLIED = "implied"
"""The `form` of a row that nobody was asked: it says what a verdict means for the pair turned round."""
ANY_ORDER = "any order"
"""The `form` of a verdict whose table does not say which entity was shown first."""
TIED = "The verdicts are even."


@dataclass(frozen=True)
class Verdicts:
    keys: Keys
    share: np.ndarray
    """0.5 for a tie, and NaN for a verdict that failed."""
    judge: Coded
    is_ordered: np.ndarray
    """Whether the subject is known to have been shown first."""
    longer: np.ndarray
    """1 where the subject's text is the longer, -1 where the object's is, and otherwise 0."""

    @classmethod
    def of(cls, scores: Scores, rule_base: RuleBase, relation: str, texts: Mapping[EntityId, str] = {}) -> "Verdicts":
        extra = {name_key(name): column for name, column in scores.extra.items()}

        def column(*names: str) -> Coded:
            found = next((extra[name] for name in names if name in extra), Coded.constant("", len(scores)))
            return found.map(text_cell)

        keys, form, judge = scores.keys, column("form"), column("source", *JUDGE_NAMES)
        is_asked = keys.object.apply(bool) & ~form.apply(IMPLIED.__eq__)
        rows, share = np.flatnonzero(is_asked & keys.predicate.apply(relation.__eq__)), scores.p.copy()
        if tie := traits_of(rule_base, with_soft=True).tie_of(relation):
            ties = np.flatnonzero(is_asked & keys.predicate.apply(tie.__eq__))
            pair = numbered(judge.codes, keys.group.codes, keys.subject.codes, keys.object.codes)[1]
            asking = np.zeros(len(scores), int)  # The nth row of a pair goes with its nth row about a tie.
            asking[rows], asking[ties] = _repeats(pair[rows]), _repeats(pair[ties])
            asking = numbered(pair, asking)[1]
            share += np.bincount(asking[ties], np.nan_to_num(scores.p[ties]), len(scores))[asking] / 2
        keys = keys.take(rows)
        longer = column("longer").apply(lambda side: (side == "subject") - (side == "object"), int)[rows]
        if any(texts.values()):
            sides = (zip(keys.group.cells(), side.cells(), strict=True) for side in (keys.subject, keys.object))
            first, second = (np.array([len(texts.get(entity, "")) for entity in side], int) for side in sides)
            longer = np.sign(first - second) * (first * second > 0)
        return cls(keys, share[rows].clip(0, 1), judge.take(rows), ~form.apply(ANY_ORDER.__eq__)[rows], longer)

    def given(self) -> "Verdicts":
        """The verdicts that did not fail."""
        rows = np.flatnonzero(~np.isnan(self.share))
        keys, judge = self.keys.take(rows), self.judge.take(rows)
        return Verdicts(keys, self.share[rows], judge, self.is_ordered[rows], self.longer[rows])

    @cached_property
    def names(self) -> Coded:
        """Every subject, and then every object."""
        return self.keys.subject + self.keys.object

    @cached_property
    def entities(self) -> np.ndarray:
        """[2, verdicts]: a number for each subject and object. One name in two groups is two entities."""
        return numbered(np.tile(self.keys.group.codes, 2), self.names.codes)[1].reshape(2, -1)


def by_number_of_votes(table: Beliefs, scores: Scores) -> Beliefs:
    """The pooled `scores`, with half a vote added to each side. Or one vote of one would outweigh 99 of 100."""
    votes = np.bincount(scores.keys.distinct[1], np.isin(scores.p, (0, 0.5, 1)), len(table))
    return replace(table, p=np.where(table.known | (votes == 0), table.p, (votes * table.p + 0.5) / (votes + 1)))


def keeping_ties(table: Beliefs, correct: Callable[[Beliefs], Sequence[Belief]]) -> Beliefs:
    """The corrected table, in which even verdicts abstain, so that no winner is made up for them."""
    is_even = table.p == 0.5
    rows = np.flatnonzero(~is_even)
    answer, posterior, codes = np.full(len(table), ABSTAINED, np.int8), np.full(len(table), np.nan), is_even - 1
    solved = Beliefs.of(correct(table.take(rows))) if len(rows) else table.take(rows)
    answer[rows], posterior[rows], codes[rows] = solved.answer, solved.posterior, solved.reason.codes + 1
    return replace(table, answer=answer, posterior=posterior, reason=Coded([TIED, *solved.reason.values], codes))


def _repeats(codes: np.ndarray) -> np.ndarray:
    """For each entry, how many before it have the same code."""
    order = np.argsort(codes, kind="stable")
    counts = np.empty(len(codes), int)
    counts[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return counts
