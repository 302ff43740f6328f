"""The `exact` corrector's way with groups: a shared circuit for small ones, and a search for the others."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from loco_ray.correction.parts import Parts
from loco_ray.correction.reasons import would_break
from loco_ray.correction.search import most_probable
from loco_ray.correction.verdicts import MAY_NOT_BE_BEST, Asked, Verdict, evidence, solve
from loco_ray.logic.cache import CircuitCache
from loco_ray.progress import Bar, warn
from loco_ray.records import Belief, GroupCase, RowId
from loco_ray.rules.graph import ABSENT
from loco_ray.rules.grounding import JoinedRules, ground
from loco_ray.rules.groups import MOST_IN_A_CIRCUIT, cases_to_solve, widest_rule
from loco_ray.rules.rulebase import RuleBase
from loco_ray.rules.traits import traits_of, warn_if_absent_pairs_matter
from loco_ray.rules.verdicts import broken

_SECONDS_FOR_A_CIRCUIT = 30  # The search is exact too, so a circuit is not worth a long wait.


class GroupSolver:
    def __init__(self, rule_base: RuleBase, circuits: CircuitCache) -> None:
        self._rule_base, self._limits = rule_base, circuits.limits
        seconds = min(circuits.limits.seconds, _SECONDS_FOR_A_CIRCUIT)
        self._parts = Parts(replace(circuits, limits=circuits.limits._replace(seconds=seconds)))

    def verdicts(self, table: Mapping[RowId, Belief]) -> Iterator[tuple[RowId, Verdict]]:
        """For each belief that a rule bears on."""
        for component in self._rule_base.components:
            small: dict[JoinedRules, list[tuple[GroupCase, list[Belief]]]] = {}
            large = []
            most = _most_in_a_circuit(component)
            for case, rows in cases_to_solve(component, list(table)):
                beliefs = [table[row] for row in rows]
                if len(case.entities) <= most and len({each.group for each in case.entities}) == 1:
                    small.setdefault(ground(component, case), []).append((case, beliefs))
                else:
                    large.append((case, beliefs))
            for rules, cases in small.items():
                if rules.rules and rules.theory.allows({}) and self._parts.of([rules])[0].diagram:
                    yield from self._by_circuit(rules, cases)
                elif rules.rules:
                    large += cases
            yield from self._by_search(component, large)

    def _by_circuit(
        self, rules: JoinedRules, cases: list[tuple[GroupCase, list[Belief]]]
    ) -> Iterator[tuple[RowId, Verdict]]:
        (part,) = self._parts.of([rules])
        atoms = list(rules.atoms)
        asked: list[Asked] = []
        for case, beliefs in cases:
            numbers = rules.graph.locate(case, (belief.row for belief in beliefs)).tolist()
            own = zip(map(atoms.__getitem__, numbers), beliefs, strict=True)
            asked.append({atom: belief for atom, belief in own if atom in part.numbers})
        asked = list(filter(None, asked))
        for start in range(0, len(asked), part.rows_at_once):
            yield from solve(part, asked[start : start + part.rows_at_once])

    def _by_search(
        self, component: RuleBase, cases: list[tuple[GroupCase, list[Belief]]]
    ) -> Iterator[tuple[RowId, Verdict]]:
        warn_if_absent_pairs_matter(component, [case for case, _ in cases])
        unfinished = 0
        with Bar("Correcting by search" if len(cases) > 1 else "", len(cases), "groups") as bar:
            for case, beliefs in cases:
                rules = ground(component, case)
                atoms = rules.graph.locate(case, (belief.row for belief in beliefs))
                assert ABSENT not in atoms
                log_odds = np.zeros(rules.graph.atom_count)
                log_odds[atoms] = list(map(evidence, beliefs))
                values, is_optimal = most_probable(component, rules, log_odds, self._limits)
                unfinished += not is_optimal
                reasons = _reasons(component, rules, values, (log_odds != 0) & (values != (log_odds > 0)))
                for atom, belief in zip(atoms.tolist(), beliefs, strict=True):
                    answer = bool(values[atom])
                    reason = reasons.get(atom, "") if answer != (belief.p > 0.5) else ""
                    if reason and not is_optimal:
                        reason = f"{MAY_NOT_BE_BEST} {reason}"
                    yield belief.row, Verdict(answer, None, reason)
                bar.advance()
        if unfinished:
            warn(
                f"the search reached the time limit of {self._limits.seconds:g} s in {unfinished:,} of {len(cases):,} "
                f"groups, under {component.rules[0].name!r} and the rules connected to it. The answers obey the hard "
                "rules, and may not be the most probable ones. Raise compiler.seconds to search for longer."
            )


def _most_in_a_circuit(component: RuleBase) -> int:
    """A soft rule on triples rules no world out, and adds a variable for each triple."""
    soft = replace(component, rules=[rule for rule in component.rules if rule.weight is not None])
    return MOST_IN_A_CIRCUIT - (widest_rule(soft) > 2)


def _reasons(rule_base: RuleBase, rules: JoinedRules, values: np.ndarray, overruled: np.ndarray) -> dict[int, str]:
    """For each overruled atom, the rules that would break if it alone were put back."""
    names: dict[int, list[str]] = {atom: [] for atom in np.flatnonzero(overruled).tolist()}
    for instances in rules.instances if names else ():
        for column in range(instances.atoms.shape[1]):
            touching = instances.only(overruled[instances.atoms[:, column]])
            touching = touching.only(~broken(touching, values))
            put_back = touching._replace(atoms=touching.atoms.copy())
            put_back.atoms[:, column] += len(values)
            for atom in set(touching.atoms[broken(put_back, np.concatenate([values, 1 - values])), column].tolist()):
                names[atom].append(instances.rule.name)
    # What no join shows runs through a longer chain.
    chains = [rule.name for rule in traits_of(rule_base).transitive.values()]
    return {
        atom: would_break(found or chains or [rule.name for rule in rule_base.rules]) for atom, found in names.items()
    }
