"""The depth of EntailmentBank's trees: which are kept, and consistency by how far a step lies from the hypothesis."""

from collections.abc import Sequence

from loco_ray.evaluation.metrics import Metrics, baseline_beliefs
from loco_ray.evaluation.rates import Rate
from loco_ray.logic.formula import holds
from loco_ray.records import Belief, Facts
from loco_ray.rules.cases import Fact
from loco_ray.rules.formats.entailmentbank import Step
from loco_ray.rules.rulebase import RuleBase


def within_depth(rule_base: RuleBase, facts: list[Fact], depth: int | None) -> list[Fact]:
    """Without the facts of any tree that is deeper."""
    too_deep = {rule.tree for rule in rule_base.rules if depth and isinstance(rule, Step) and rule.tree_depth > depth}
    return [fact for fact in facts if fact.subject not in too_deep]


def depth_metrics(rule_base: RuleBase, beliefs: Sequence[Belief]) -> Metrics:
    """Each depth counts the steps down to it. Nothing for a rule base that has no trees."""
    believed = {belief.predicate: belief.believed for belief in beliefs if not belief.abstained}
    steps = [rule for rule in rule_base.rules if isinstance(rule, Step) and believed.keys() >= set(rule.predicates)]
    by_depth = {}
    for depth in sorted({step.depth for step in steps}):
        broken = [not holds(step.formula, believed) for step in steps if step.depth <= depth]
        by_depth[str(depth)] = Rate.of(broken).as_violations()
    return {"by_depth": by_depth} if steps else {}


def baseline_depths(rule_base: RuleBase, facts: Facts, beliefs: Sequence[Belief]) -> dict[str, Metrics]:
    if not any(isinstance(rule, Step) for rule in rule_base.rules):
        return {}
    return {name: depth_metrics(rule_base, table) for name, table in baseline_beliefs(facts, beliefs).items()}
