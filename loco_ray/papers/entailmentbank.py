"""The consistency of entailment trees, by how far a step lies from the hypothesis."""

from collections.abc import Sequence

from loco_ray.evaluation.metrics import Metric, Metrics
from loco_ray.logic.formula import holds
from loco_ray.records import Belief
from loco_ray.rules.formats.entailmentbank import Step
from loco_ray.rules.rulebase import RuleBase


def depth_metrics(rule_base: RuleBase, beliefs: Sequence[Belief]) -> Metrics:
    """Each depth counts the steps down to it. Nothing for a rule base that has no trees."""
    believed = {belief.predicate: belief.believed for belief in beliefs if not belief.abstained}
    steps = [rule for rule in rule_base.rules if isinstance(rule, Step) and believed.keys() >= set(rule.predicates)]
    by_depth = {}
    for depth in sorted({step.depth for step in steps}):
        broken = [not holds(step.formula, believed) for step in steps if step.depth <= depth]
        by_depth[str(depth)] = Metric(sum(broken), len(broken)).as_json()
    return {"by_depth": by_depth} if steps else {}
