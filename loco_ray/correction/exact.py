"""The most probable answers that satisfy the hard rules, read off the compiled rule base."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np

from loco_ray.correction.corrector import Corrector, Resources
from loco_ray.correction.parts import Part, Parts
from loco_ray.correction.reasons import EQUALLY_PROBABLE, NEGATION_OUTWEIGHS
from loco_ray.progress import Bar
from loco_ray.records import EVERY_SUBJECT, Belief, Case, Entity
from loco_ray.rules.grounding import ANY_SUBJECT, GroundRules, LocalAtom, ground, row_of

Key = tuple[str, str]
"""A subject and a predicate."""

Asked = dict[LocalAtom, Belief]
"""One case's beliefs about one component."""

MAY_NOT_BE_BEST = "The search reached its time limit, so this may not be the best answer."

TIE_BREAK = 1e-6
"""The log-odds that keep the model's own answer where its evidence is even."""


class _Verdict(NamedTuple):
    answer: bool
    posterior: float | None
    reason: str = ""


class ExactCorrector(Corrector):
    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        assert resources.rule_base
        self._rule_base = resources.rule_base
        self._parts = Parts(resources.circuits)
        self._component_of: dict[str, int] = {}
        for number, component in enumerate(self._rule_base.components):
            self._component_of |= dict.fromkeys(component.predicates, number)

    @property
    def settings(self) -> dict[str, Any]:
        return {"abstain_below": self.config.abstain_below}

    def prepare(self) -> None:
        """Compile every component for one subject. After that, several threads may call at once."""
        self._parts.of([ground(component, ANY_SUBJECT) for component in self._rule_base.components])

    def __call__(self, beliefs: Sequence[Belief]) -> list[Belief]:
        table = {(belief.subject, belief.predicate): belief for belief in beliefs}
        touched = list(self._touched(table.values()))
        parts = self._parts.of([rules for rules, _ in touched])
        work = [(part, cases) for part, (_, cases) in zip(parts, touched, strict=True)]
        searches = sum(len(cases) for part, cases in work if not part.diagram)
        verdicts: dict[Key, _Verdict] = {}
        with Bar("Correcting by MaxSAT" if searches > 1 else "", searches, "searches") as bar:
            for part, cases in work:
                for start in range(0, len(cases), part.rows_at_once):
                    verdicts.update(_solve(part, cases[start : start + part.rows_at_once]))
                    if not part.diagram:
                        bar.advance()
        return [self._answered(belief, *(verdicts.get(key) or _unruled(belief))) for key, belief in table.items()]

    def _touched(self, beliefs: Collection[Belief]) -> Iterator[tuple[GroundRules, list[Asked]]]:
        """Each component that the beliefs touch, with its cases. Subjects that share a proposition are one case."""
        named = [belief for belief in beliefs if belief.subject != EVERY_SUBJECT]
        subjects = list(dict.fromkeys(belief.subject for belief in named)) or [EVERY_SUBJECT]
        given_by_subject = {belief.predicate for belief in named}
        by_component: dict[int, list[Belief]] = {}
        for belief in beliefs:
            if (number := self._component_of.get(belief.predicate)) is not None:
                by_component.setdefault(number, []).append(belief)
        for number, own in sorted(by_component.items()):
            component = self._rule_base.components[number]
            if shared := component.propositions - given_by_subject:
                case = Case("", tuple(map(Entity, subjects)), shared=shared)
                rules = ground(component, case)
                yield rules, [_together(rules, case, own)]
            else:
                yield ground(component, ANY_SUBJECT), _apart(own)

    def _answered(self, belief: Belief, answer: bool, posterior: float | None, reason: str) -> Belief:
        if posterior is not None:
            confidence = posterior if answer else 1 - posterior
            if confidence < self.config.abstain_below:
                reason = f"The best answer, {str(answer).lower()}, has a probability of only {confidence:.3f}."
                return replace(belief, answer=None, abstained=True, posterior=posterior, reason=reason)
        if answer != (belief.p > 0.5) and not reason:
            reason = NEGATION_OUTWEIGHS
        return replace(belief, answer=answer, abstained=False, posterior=posterior, reason=reason)


def _evidence(belief: Belief) -> float:
    return belief.log_odds or (TIE_BREAK if belief.p > 0.5 else -TIE_BREAK)


def _unruled(belief: Belief) -> _Verdict:
    log_odds = _evidence(belief)
    return _Verdict(log_odds > 0, 1 / (1 + math.exp(-log_odds)))


def _apart(beliefs: list[Belief]) -> list[Asked]:
    cases: dict[str, Asked] = {}
    for belief in beliefs:
        if belief.subject != EVERY_SUBJECT:
            cases.setdefault(belief.subject, {})[belief.predicate] = belief
    return list(cases.values())


def _together(rules: GroundRules, case: Case, beliefs: list[Belief]) -> Asked:
    atoms = {row_of(case, atom): atom for rule in rules.rules for atom in rule.predicates}
    return {atoms[key]: belief for belief in beliefs if (key := (belief.subject, belief.predicate)) in atoms}


def _solve(part: Part, cases: list[Asked]) -> Iterator[tuple[Key, _Verdict]]:
    atoms = list(dict.fromkeys(chain.from_iterable(cases)))
    places = {atom: place for place, atom in enumerate(atoms)}
    columns = [list(map(places.__getitem__, asked)) for asked in cases]
    log_odds = np.zeros((len(cases), len(atoms)))
    for row, asked in enumerate(cases):
        log_odds[row, columns[row]] = list(map(_evidence, asked.values()))
    best, inference, is_optimal = part.solve(*part.evidence(atoms, log_odds))
    marginals = inference.marginals() if inference else np.full(log_odds.shape, None)
    for row, asked in enumerate(cases):
        answers = dict(zip(asked, best[row, columns[row]].tolist(), strict=True))
        against_evidence = compress(asked, best[row, columns[row]] != (log_odds[row, columns[row]] > 0))
        overruled = [atom for atom in against_evidence if answers[atom] != (asked[atom].p > 0.5)]
        kept = dict.fromkeys(compress(part.indicators, best[row, len(atoms) :]), True)
        reasons = dict(zip(overruled, _reasons(part, overruled, answers | kept, is_optimal), strict=True))
        for (atom, belief), posterior in zip(asked.items(), marginals[row, columns[row]].tolist(), strict=True):
            yield (belief.subject, belief.predicate), _Verdict(answers[atom], posterior, reasons.get(atom, ""))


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
