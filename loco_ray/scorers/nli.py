"""The scorer that asks an NLI model whether a text bears out each sentence, denies it, or does not say."""

import re
from collections.abc import Sequence

import numpy as np

from loco_ray.data.tables import log_odds_of
from loco_ray.english.templates import SUBJECT, fill
from loco_ray.errors import InputError
from loco_ray.model.engines import ModelPool
from loco_ray.records import Case
from loco_ray.rules.rulebase import RuleBase
from loco_ray.scorers.scored import Request, Scored

_REPORTING = re.compile(rf"^{re.escape(SUBJECT)} (?:says|states|mentions|reports) that ")


class NliScorer:
    """Scores each sentence against its case's text.

    Where "neutral" is the likeliest of its three answers, the log-odds are 0, which leaves a condition open.
    """

    def __init__(self, model: ModelPool, rule_base: RuleBase, title: str = "") -> None:
        self._model, self._rule_base, self._title = model, rule_base, title

    def score(self, requests: Sequence[Request]) -> list[Scored]:
        if not all(request.case.text for request in requests):
            raise InputError("an NLI model reads texts, and these subjects have none.")
        pairs = [[(case.text, self._hypothesis(case, name)) for name in names] for case, names in requests]
        distinct = list(dict.fromkeys(pair for own in pairs for pair in own))
        entails, contradicts = np.array(self._model.map(distinct, self._title)).reshape(-1, 2).T
        neutral = 1 - entails - contradicts
        log_odds = np.where(neutral > np.maximum(entails, contradicts), 0, log_odds_of(entails + neutral / 2))
        found = dict(zip(distinct, log_odds.tolist(), strict=True))
        return [
            Scored(*each, np.array([found[pair] for pair in own])) for each, own in zip(requests, pairs, strict=True)
        ]

    def _hypothesis(self, case: Case, name: str) -> str:
        """The sentence to judge. A lone text is the premise already, so "{x} says that" is left off."""
        predicate, about = self._rule_base.predicates[name], case.arguments
        if predicate.arity == 2:
            return self._rule_base.say(about, name)
        sentence = fill(_REPORTING.sub("", predicate.text), about[0], self._rule_base.wordings.get(about[0]))
        return sentence[0].upper() + sentence[1:]
