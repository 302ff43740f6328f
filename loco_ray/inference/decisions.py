"""Decides cases under a policy, and asks the model only what can still change a decision."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from loco_ray.data.tables import ABSTAINED, Beliefs
from loco_ray.io.coded import Coded
from loco_ray.logic.formula import FALSE, TRUE, substitute
from loco_ray.records import Belief, Case, Facts, RowId, Unwritten, by_subject
from loco_ray.rules.keys import Keys
from loco_ray.rules.rulebase import RuleBase
from loco_ray.scorers.scored import Request, Scored, as_beliefs

if TYPE_CHECKING:
    from loco_ray.inference.model import Model

_NO_ANSWER, _LEANING = 0.5, 0.001


class Decided(NamedTuple):
    cells: tuple[str, ...]
    """For each of the policy's `columns`."""
    was_cut: bool = False


class Deliberation:
    """Round by round, each open decision's most useful condition is asked, until none is left. Ids may repeat."""

    def __init__(self, model: "Model", cases: Sequence[Case], facts: Facts) -> None:
        self._model, self._cases = model, cases
        self._known = [model.known_of(case, facts) for case in cases]
        self._settled = list(self._known)
        self._scores: list[tuple[int, Scored]] = []
        self._asked: dict[int, list[str]] = {}
        self._cut: set[int] = set()
        waiting = [number for number, case in enumerate(cases) if model.asks and not isinstance(case, Unwritten)]
        while wanted := {number: names for number in waiting if (names := self._wanted(number))}:
            waiting = list(wanted)
            self._ask(wanted)
            self._settle(waiting)

    def decided(self) -> list[Decided]:
        model = self._model
        return [
            Decided(model.decider.cells(settled, case.id if self._is_name(case) else ""), number in self._cut)
            for number, (case, settled) in enumerate(zip(self._cases, self._settled, strict=True))
        ]

    def beliefs(self) -> Beliefs:
        """What was known and what was asked. A condition that stays open is abstained from."""
        return self._solved(dict(enumerate(case.id for case in self._cases)), with_sentences=True)

    def _is_name(self, case: Case) -> bool:
        return not case.text and self._model.asks and not isinstance(case, Unwritten)

    def _wanted(self, number: int) -> list[str]:
        asked, predicates = self._asked.get(number, ()), self._model.rule_base.predicates
        verdicts = self._model.decider.verdicts(self._settled[number]).values()
        needs = [[name for name in each.needs if name in predicates and name not in asked] for each in verdicts]
        if any(needs) and self._model.spec.model.readout == "head":  # One pass answers them all.
            return [name for name in predicates if name not in self._known[number]]
        return list(dict.fromkeys(names[0] for names in needs if names))

    def _ask(self, wanted: Mapping[int, list[str]]) -> None:
        cases, cut = self._model.fitted([self._cases[number] for number in wanted])
        scores = self._model.scorer(cases).score(list(map(Request, cases, wanted.values())))
        for (number, names), scored, was_cut in zip(wanted.items(), scores, cut, strict=True):
            self._scores.append((number, scored))
            self._asked.setdefault(number, []).extend(names)
            self._cut.update([number] * was_cut)

    def _settle(self, numbers: list[int]) -> None:
        solved = self._solved({number: str(number) for number in numbers})
        settled = {number: dict(self._known[number]) for number in numbers}
        answered = np.flatnonzero((solved.answer < ABSTAINED) & ~solved.known)
        for row, answer in zip(solved.keys.rows(answered), solved.answer[answered].tolist(), strict=True):
            settled[int(row.subject)][row.predicate] = bool(answer)
        self._settled = [settled.get(number, own) for number, own in enumerate(self._settled)]

    def _solved(self, ids: Mapping[int, str], with_sentences: bool = False) -> Beliefs:
        """The table of these cases, by number, under these ids."""
        model = self._model
        own = [(ids[number], scored) for number, scored in self._scores if number in ids]
        asked = as_beliefs(model.worded(self._cases) if with_sentences else None, [scored for _, scored in own])
        subjects = Coded.of(name for name, scored in own for _ in scored.predicates)
        asked = replace(asked, keys=replace(asked.keys, subject=subjects))
        known = {
            RowId(subject, name): value
            for number, subject in ids.items()
            for name, value in self._known[number].items()
            if model.rule_base.find(name)
        }
        table = asked.knowing(Keys.of(known), np.array(list(known.values()), float))
        solved = model.solve(table, model.abstain_below, explains=bool(model.abstain_below)) if len(table) else table
        is_open = (table.p == _NO_ANSWER) & ~(np.abs(table.p_negated - _NO_ANSWER) > 0)
        return replace(solved, answer=np.where(is_open, ABSTAINED, solved.answer))


def with_policy(rule_base: RuleBase, beliefs: Beliefs, facts: Facts) -> Beliefs:
    """A model's beliefs, with what each subject's fields settle, and the decisions that its own answers give.

    Those lean only slightly, so that a corrector goes by the conditions.
    """
    policy = rule_base.policy
    if not policy.is_used:
        return beliefs
    answers = by_subject({each.row: each.believed for each in beliefs if not each.abstained})
    more: dict[RowId, float] = {}
    for subject in filter(None, beliefs.keys.subject.values):
        known, own = policy.known_in(facts.get(subject, {})), answers.get(subject, {})
        more |= {RowId(subject, name): value for name, value in known.items()}
        for name, formula in policy.decisions.items():
            if (value := substitute(formula, {**own, **known})) in (TRUE, FALSE):
                more[RowId(subject, name)] = _NO_ANSWER + (_LEANING if value == TRUE else -_LEANING)
    rows = (Belief(row.subject, row.predicate, float(p), text=rule_base.say(*row[:2])) for row, p in more.items())
    return Beliefs.of([*beliefs, *rows]).with_known(policy.comparisons)
