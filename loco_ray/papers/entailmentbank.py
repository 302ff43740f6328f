"""EntailmentBank's trees: which are kept, false statements for them, and consistency by a step's depth."""

import random
import re
from dataclasses import replace

from loco_ray.data.splits import Splits
from loco_ray.english.templates import denial
from loco_ray.evaluation.answers import NEITHER, YES, Answers
from loco_ray.evaluation.metrics import Metrics
from loco_ray.evaluation.rates import Rate
from loco_ray.logic.formula import holds
from loco_ray.records import Facts
from loco_ray.rules.cases import Fact
from loco_ray.rules.formats.entailmentbank import Step
from loco_ray.rules.rulebase import Predicate, RuleBase

_AROUND_THE_VERB = re.compile(
    r"(.+?)( (?:(?:is|are)(?: a kind of| made of| a part of)?|causes?|requires?|contains?) )(.+)"
)


def within_depth(rule_base: RuleBase, facts: list[Fact], depth: int | None) -> list[Fact]:
    """Without the facts of any tree that is deeper."""
    too_deep = {rule.tree for rule in rule_base.rules if depth and isinstance(rule, Step) and rule.tree_depth > depth}
    return [fact for fact in facts if fact.subject not in too_deep]


def with_false_statements(rule_base: RuleBase, splits: Splits, share: float, seed: int) -> tuple[RuleBase, Splits]:
    """Each is a guess: the start of a statement of the tree, and what another has after the same verb."""
    if not share or not any(isinstance(rule, Step) for rule in rule_base.rules):
        return rule_base, splits
    true = {predicate.text for predicate in rule_base.predicates.values()}
    endings: dict[str, list[str]] = {}
    for parts in filter(None, map(_AROUND_THE_VERB.fullmatch, sorted(true))):
        endings.setdefault(parts[2], []).append(parts[3])
    added: dict[str, Predicate] = {}

    def false_facts(tree: str, names: list[str]) -> dict[str, bool]:
        starts = filter(None, (_AROUND_THE_VERB.fullmatch(rule_base.predicates[name].text) for name in names))
        spliced = sorted({parts[1] + parts[2] + ending for parts in starts for ending in endings[parts[2]]} - true)
        drawn = random.Random(f"{seed} {tree}").sample(spliced, min(len(spliced), round(share * len(names))))
        # Named after a fact, since a tree's facts may lie in several splits.
        new = {f"{names[0]}/false{number}": Predicate(text, denial(text)) for number, text in enumerate(drawn, 1)}
        added.update(new)
        return dict.fromkeys(new, False)

    def with_false_facts(facts: Facts) -> Facts:
        return {tree: {**known, **false_facts(tree, list(known))} for tree, known in facts.items()}

    extended = Splits(*map(with_false_facts, splits))
    return replace(rule_base, predicates=rule_base.predicates | added), extended


def depth_metrics(answers: Answers) -> Metrics:
    """Each depth counts the steps down to it. Nothing for a rule base that has no trees."""
    if not (steps := [rule for rule in answers.layout.rule_base.rules if isinstance(rule, Step)]):
        return {}
    rows = zip(answers.layout.keys.predicate.cells(), answers.believed.tolist(), strict=True)
    believed = {name: answer == YES for name, answer in rows if answer != NEITHER}
    steps = [step for step in steps if believed.keys() >= set(step.predicates)]
    by_depth = {}
    for depth in sorted({step.depth for step in steps}):
        broken = [not holds(step.formula, believed) for step in steps if step.depth <= depth]
        by_depth[str(depth)] = Rate.of(broken).as_violations()
    return {"by_depth": by_depth} if steps else {}
