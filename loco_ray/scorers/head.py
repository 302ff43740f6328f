"""The scorer that reads every predicate from one pass over a case's text."""

from collections.abc import Sequence

import numpy as np

from loco_ray.model.engines import ModelPool
from loco_ray.rules.rulebase import RuleBase
from loco_ray.scorers.scored import Request, Scored


class HeadScorer:
    def __init__(self, model: ModelPool, rule_base: RuleBase, title: str = "") -> None:
        self._model, self._title = model, title
        self._columns = {name: number for number, name in enumerate(rule_base.predicates)}

    def score(self, requests: Sequence[Request]) -> list[Scored]:
        rows = self._model.map([request.case.document for request in requests], self._title, "texts")
        scores = []
        asked, columns = None, np.arange(0)
        for (case, predicates), row in zip(requests, rows, strict=True):
            if predicates is not asked:  # Most often, one list serves every request.
                asked, columns = predicates, np.array([self._columns[name] for name in predicates], int)
            scores.append(Scored(case, predicates, row[columns]))
        return scores
