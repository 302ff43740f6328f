"""The most probable answers that satisfy the hard rules, read off the compiled rule base."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from loco_ray.correction.choosing import choose
from loco_ray.correction.corrector import Corrector, Resources
from loco_ray.correction.parts import Parts
from loco_ray.correction.reasons import NEGATION_OUTWEIGHS, too_doubtful
from loco_ray.correction.verdicts import SETTLED, Asked, Verdict, evidence, solve
from loco_ray.evaluation.belief_columns import BeliefColumns
from loco_ray.progress import Bar, warn
from loco_ray.records import EVERY_SUBJECT, Belief, Case, Entity, Facts, RowId
from loco_ray.rules.grounding import ANY_SUBJECT, GroundRules, ground, row_of

if TYPE_CHECKING:
    from loco_ray.correction.groups import GroupSolver

_NEGATION_WEIGHTS = (1.0, 0.75, 0.5, 0.25, 0.0)


class _Settled(Belief):
    @property
    def log_odds(self) -> float:
        return SETTLED if self.p else -SETTLED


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
        return self.config.model_dump(include={"abstain_below", "negation_weight"})

    def tune(self, beliefs: Sequence[Belief], facts: Facts) -> None:
        if all(belief.p_negated is None for belief in beliefs):
            return
        given = self.config

        def correct(weight: float) -> list[Belief]:
            self.config = given.model_copy(update={"negation_weight": weight})
            return self(beliefs)

        weights = list(dict.fromkeys([given.negation_weight, *_NEGATION_WEIGHTS]))
        self.config = given.model_copy(update={"negation_weight": choose("exact", weights, correct, beliefs, facts)})

    def prepare(self) -> None:
        """Compile every component for one subject. After that, several threads may call at once."""
        self._parts.of([ground(component, ANY_SUBJECT) for component in self._rule_base.of_one.components])

    def __call__(self, beliefs: Sequence[Belief]) -> list[Belief]:
        table = {belief.row: self._weighed(belief) for belief in beliefs}
        verdicts = self._verdicts(table)
        if self.config.abstain_below and (kept := sum(verdict.posterior is None for verdict in verdicts.values())):
            warn(f"{kept:,} answers were found by a search, and have no posterior to abstain by.")
        return [self._answered(given, *(verdicts.get(given.row) or _unruled(table[given.row]))) for given in beliefs]

    def whole_table(self, beliefs: Sequence[Belief]) -> Sequence[Belief]:
        if not isinstance(beliefs, BeliefColumns):
            return self(beliefs)
        names = beliefs.predicate.values
        numbers = np.array([self._component_of.get(name, -1) for name in names])
        touched = {number: self._rule_base.components[number] for number in sorted(set(numbers.tolist()) - {-1})}
        if any(component.propositions.difference(names) for component in touched.values()):
            return self(list(beliefs))  # Subjects that share a proposition are one case.
        parts = self._parts.of([ground(component, ANY_SUBJECT) for component in touched.values()])
        if not all(part.diagram for part in parts):
            return self(list(beliefs))
        from loco_ray.correction.bulk import BulkCorrection

        correction, by_row = BulkCorrection(beliefs, self.config), numbers[beliefs.predicate.codes]
        order = np.argsort(by_row, kind="stable")
        starts = np.searchsorted(by_row[order], list(touched))
        for part, rows in zip(parts, np.split(order, starts)[1:], strict=True):
            correction.solve(part, rows)
        return correction.corrected()

    def apart_from_others(self, beliefs: Sequence[Belief]) -> list[Belief]:
        """One subject's beliefs, where other subjects' are corrected in calls of their own.

        The plain propositions are settled first and by themselves, so that every subject gets the same.
        """
        are_shared = self._rule_base.propositions.__contains__
        weighed = list(map(self._weighed, beliefs))
        shared = [replace(belief, subject=EVERY_SUBJECT) for belief in weighed if are_shared(belief.predicate)]
        verdicts = self._verdicts({belief.row: belief for belief in shared})
        settled = {belief.predicate: verdicts.get(belief.row) or _unruled(belief) for belief in shared}
        table = {belief.row: belief for belief in weighed if not are_shared(belief.predicate)}
        for name, verdict in settled.items():
            table[RowId(EVERY_SUBJECT, name)] = _Settled(EVERY_SUBJECT, name, float(verdict.answer))
        verdicts = self._verdicts(table)
        return [
            self._answered(given, *(settled.get(belief.predicate) or verdicts.get(belief.row) or _unruled(belief)))
            for given, belief in zip(beliefs, weighed, strict=True)
        ]

    def _weighed(self, belief: Belief) -> Belief:
        return belief.with_negation_weighed(self.config.negation_weight)

    @cached_property
    def _groups(self) -> "GroupSolver":
        from loco_ray.correction.groups import GroupSolver  # SciPy's optimisers are slow to import.

        return GroupSolver(self._rule_base, self.resources.circuits)

    def _verdicts(self, table: dict[RowId, Belief]) -> dict[RowId, Verdict]:
        if self._rule_base.relates:
            return dict(self._groups.verdicts(table))
        touched = list(self._touched(table.values()))
        parts = self._parts.of([rules for rules, _ in touched])
        work = [(part, cases) for part, (_, cases) in zip(parts, touched, strict=True)]
        searches = sum(len(cases) for part, cases in work if not part.diagram)
        verdicts: dict[RowId, Verdict] = {}
        with Bar("Correcting by MaxSAT" if searches > 1 else "", searches, "searches") as bar:
            for part, cases in work:
                for start in range(0, len(cases), part.rows_at_once):
                    verdicts.update(solve(part, cases[start : start + part.rows_at_once]))
                    if not part.diagram:
                        bar.advance()
        return verdicts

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
                reason = too_doubtful(answer, confidence)
                return replace(belief, answer=None, abstained=True, posterior=posterior, reason=reason)
        if answer != (belief.p > 0.5) and not reason:
            reason = NEGATION_OUTWEIGHS
        return replace(belief, answer=answer, abstained=False, posterior=posterior, reason=reason)


def _unruled(belief: Belief) -> Verdict:
    log_odds = evidence(belief)
    return Verdict(log_odds > 0, 1 / (1 + math.exp(-log_odds)))


def _apart(beliefs: list[Belief]) -> list[Asked]:
    cases: dict[str, Asked] = {}
    for belief in beliefs:
        if belief.subject != EVERY_SUBJECT:
            cases.setdefault(belief.subject, {})[belief.predicate] = belief
    return list(cases.values())


def _together(rules: GroundRules, case: Case, beliefs: list[Belief]) -> Asked:
    atoms = {row_of(case, atom): atom for rule in rules.rules for atom in rule.predicates}
    return {atoms[key]: belief for belief in beliefs if (key := (belief.subject, belief.predicate)) in atoms}
