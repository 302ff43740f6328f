"""The one way from beliefs to the most probable answers that obey the hard rules."""

from dataclasses import replace

import numpy as np

from loco_ray.data.tables import Beliefs
from loco_ray.inference.circuits import solve_on_circuit
from loco_ray.inference.parts import Part, Parts
from loco_ray.inference.solution import Solution
from loco_ray.logic.cache import CircuitCache
from loco_ray.rules.blocks import Block, blocks_in, rows_by_component
from loco_ray.rules.exclusions import exclusions_of
from loco_ray.rules.grounding import ANY_SUBJECT, JoinedRules, ground
from loco_ray.rules.groups import MOST_IN_A_CIRCUIT
from loco_ray.rules.rulebase import RuleBase

_SECONDS_FOR_A_GROUPS_CIRCUIT = 30  # The search is exact too, so a circuit is not worth a long wait.
_MOST_SHARED = 10
"""Propositions whose values are tried one by one. With more, their block is solved as one case."""


class Solver:
    """Gives each block the solver that its shape has. It keeps the circuits that it has compiled."""

    def __init__(self, rule_base: RuleBase, circuits: CircuitCache) -> None:
        self._rule_base, self._limits = rule_base, circuits.limits
        self._parts = Parts(circuits)
        seconds = min(circuits.limits.seconds, _SECONDS_FOR_A_GROUPS_CIRCUIT)
        self._group_parts = Parts(replace(circuits, limits=circuits.limits._replace(seconds=seconds)))

    def prepare(self) -> None:
        """Compiles the rules about one subject now. After that, several threads may solve at once."""
        self._parts.of([ground(each, ANY_SUBJECT) for each in self._rule_base.components if not each.relates])

    def solve(self, beliefs: Beliefs, negation_weight: float, explains: bool = True) -> Solution:
        solution = Solution(beliefs, negation_weight, explains)
        of_entities = []
        for component, rows in rows_by_component(self._rule_base, beliefs.keys):
            if exclusions := exclusions_of(component):
                from loco_ray.inference.assignment import solve_by_assignment  # SciPy is slow to import.

                rows = solve_by_assignment(exclusions, beliefs.keys, rows, solution)
            too_large = []
            for block in blocks_in(component, beliefs.keys, rows):
                if not isinstance(block.rules, JoinedRules):
                    of_entities.append(block)
                elif not self._solve_small_groups(block, solution):
                    too_large.append(block)
            if too_large:
                from loco_ray.inference.search import solve_by_search  # SciPy's optimisers are slow to import.

                solve_by_search(too_large, solution, self._limits)
        blocks = [block.as_one_case() if len(block.shared) > _MOST_SHARED else block for block in of_entities]
        for given, block, part in zip(
            of_entities, blocks, self._parts.of([each.rules for each in blocks]), strict=True
        ):
            if block is given:
                solve_on_circuit(block, part, solution)
            else:
                _solve_with_posteriors(block, part, solution)
        return solution

    def _solve_small_groups(self, block: Block, solution: Solution) -> bool:
        """Whether the groups were small enough for a circuit."""
        assert isinstance(block.rules, JoinedRules)
        rules, graph = block.rules, block.rules.graph
        # A soft rule on triples rules no world out, and adds a variable for each triple.
        is_wider = any(rule.weight is not None and len(rule.variables) > 2 for rule in block.component.rules)
        if graph.size > MOST_IN_A_CIRCUIT - is_wider or graph.group_of.any():
            return False
        if not rules.rules:
            return True
        if not rules.theory.allows({}) or not (part := self._group_parts.of([rules])[0]).diagram:
            return False
        is_ruled = np.array([atom in part.numbers for atom in block.atoms])
        _solve_with_posteriors(block.only(is_ruled[block.atom]), part, solution)
        return True


def _solve_with_posteriors(block: Block, part: Part, solution: Solution) -> None:
    """Solves a case that holds several items, and gives each of them a confidence of its own."""
    explains, solution.explains = solution.explains, True
    solve_on_circuit(block, part, solution)
    solution.share_out_one_by_one(block.rows)
    solution.explains = explains
