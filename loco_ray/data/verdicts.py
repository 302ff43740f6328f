"""`Verdicts`: the askings of a relation that has winners, each as the share of the win that went to the first."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from loco_ray.data.tables import ABSTAINED, Beliefs, Scores, log_odds_of, probability_of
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
OUTVOTED = "The pair's votes say so, counted both ways round."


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


def by_number_of_votes(table: Beliefs, scores: Scores, rule_base: RuleBase) -> Beliefs:
    """The pooled `scores` of a winner table, each pair's `p` from all its votes, whichever way round it was shown.

    Half a vote is added to each side, or one vote of one would outweigh 99 of 100.
    """
    keys, traits = table.keys, traits_of(rule_base, with_soft=True)
    is_opposite = keys.predicate.apply(lambda name: name in traits.asymmetric and name in traits.total)
    turned = _turned(keys)
    has_twin = (turned >= 0) & (is_opposite | keys.predicate.apply(traits.symmetric.__contains__))

    def of_pair(values: np.ndarray, sign: np.ndarray | int = 1) -> np.ndarray:
        own = np.bincount(scores.keys.distinct[1], np.nan_to_num(values), len(table))
        return own + has_twin * sign * own[turned]

    margin = of_pair(scores.p - 0.5, np.where(is_opposite, -1, 1)).round(9)
    votes = of_pair(~np.isnan(scores.p)) + (of_pair(np.isin(scores.p, (0, 0.5, 1))) > 0)
    # Twins share their pair's evidence, so that it counts once.
    p = probability_of(log_odds_of(0.5 + margin / votes.clip(min=1)) / (1 + has_twin))
    return replace(table, p=np.where(table.known, table.p, p))


def corrected_votes(
    table: Beliefs, scores: Scores, rule_base: RuleBase, correct: Callable[[Beliefs], Sequence[Belief]]
) -> Beliefs:
    """The corrected winner table. An even pair with no fact abstains, so that no winner is made up for it."""
    weighed, keys = by_number_of_votes(table, scores, rule_base), table.keys
    turned = _turned(keys)
    is_even = (weighed.p == 0.5) & ~((turned >= 0) & table.known[turned])
    rows = np.lexsort([*map(_by_name, keys.columns)])  # So that the order of the file settles no draw.
    rows = rows[~is_even[rows]]
    answer, posterior, codes = np.full(len(table), ABSTAINED, np.int8), np.full(len(table), np.nan), is_even - 1
    solved = Beliefs.of(correct(weighed.take(rows))) if len(rows) else table.take(rows)
    answer[rows], posterior[rows], codes[rows] = solved.answer, solved.posterior, solved.reason.codes + 1
    reasons = [TIED, *solved.reason.values, OUTVOTED]
    is_outvoted = (answer == (table.p <= 0.5)) & (answer == (weighed.p > 0.5))
    codes[is_outvoted] = len(reasons) - 1
    return replace(table, answer=answer, posterior=posterior, reason=Coded(reasons, codes))


def _turned(keys: Keys) -> np.ndarray:
    """For each key, the row of its pair turned round, or -1."""
    return keys.places_of(Keys(keys.object, keys.predicate, keys.subject, keys.group))


def _by_name(column: Coded) -> np.ndarray:
    """Each row's place among the column's values, once they are sorted."""
    return np.unique(np.array(column.values, object), return_inverse=True)[1][column.codes]


def _repeats(codes: np.ndarray) -> np.ndarray:
    """For each entry, how many before it have the same code."""
    order = np.argsort(codes, kind="stable")
    counts = np.empty(len(codes), int)
    counts[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return counts
