"""The best answer to each belief of some cases that share a part, with its posterior and its reason."""

from collections.abc import Iterator
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from loco_ray.correction.parts import Part
from loco_ray.correction.reasons import EQUALLY_PROBABLE
from loco_ray.records import Belief, RowId
from loco_ray.rules.grounding import LocalAtom

Asked = dict[LocalAtom, Belief]
"""One case's beliefs about one component."""

MAY_NOT_BE_BEST = "The search reached its time limit, so this may not be the best answer."

TIE_BREAK = 1e-6
"""The log-odds that keep the model's own answer where its evidence is even."""

SETTLED = 1e6
"""The log-odds of an answer that nothing may overrule."""


class Verdict(NamedTuple):
    answer: bool
    posterior: float | None
    reason: str = ""


def evidence(belief: Belief) -> float:
    return belief.log_odds or (TIE_BREAK if belief.p > 0.5 else -TIE_BREAK)


def solve(part: Part, cases: list[Asked]) -> Iterator[tuple[RowId, Verdict]]:
    atoms = list(dict.fromkeys(chain.from_iterable(cases)))
    places = {atom: place for place, atom in enumerate(atoms)}
    columns = [list(map(places.__getitem__, asked)) for asked in cases]
    log_odds = np.zeros((len(cases), len(atoms)))
    for row, asked in enumerate(cases):
        log_odds[row, columns[row]] = list(map(evidence, asked.values()))
    best, inference, is_optimal = part.solve(*part.evidence(atoms, log_odds))
    marginals = inference.marginals() if inference else np.full(log_odds.shape, None)
    for row, asked in enumerate(cases):
        answers = dict(zip(asked, best[row, columns[row]].tolist(), strict=True))
        against_evidence = compress(asked, best[row, columns[row]] != (log_odds[row, columns[row]] > 0))
        overruled = [atom for atom in against_evidence if answers[atom] != (asked[atom].p > 0.5)]
        kept = dict.fromkeys(compress(part.indicators, best[row, len(atoms) :]), True)
        reasons = dict(zip(overruled, _reasons(part, overruled, answers | kept, is_optimal), strict=True))
        for (atom, belief), posterior in zip(asked.items(), marginals[row, columns[row]].tolist(), strict=True):
            yield belief.row, Verdict(answers[atom], posterior, reasons.get(atom, ""))


def _reasons(part: Part, overruled: list[LocalAtom], fixed: dict[Any, bool], is_optimal: bool) -> Iterator[str]:
    if not overruled:
        return
    for reason in part.explainer.why(overruled, fixed):
        if is_optimal:
            yield reason
        elif reason == EQUALLY_PROBABLE:
            yield MAY_NOT_BE_BEST
        else:
            yield f"{MAY_NOT_BE_BEST} {reason}"
