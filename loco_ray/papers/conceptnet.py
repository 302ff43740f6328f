"""Adds to facts that hold only what is true, as a knowledge graph's do."""

import random
from collections.abc import Mapping

from loco_ray.config.data import DataConfig
from loco_ray.data.splits import Splits
from loco_ray.records import EVERY_SUBJECT, Facts
from loco_ray.rules.grounding import ANY_SUBJECT, ground
from loco_ray.rules.rulebase import RuleBase


def spread_over_classes(facts: Facts, most: int | None, seed: int) -> Facts:
    """At most so many subjects of each class, which is those that have the same facts."""
    if not most:
        return facts
    classes: dict[frozenset, list[str]] = {}
    for subject in random.Random(seed).sample(sorted(facts), len(facts)):
        classes.setdefault(frozenset(facts[subject].items()), []).append(subject)
    kept = {subject for members in classes.values() for subject in members[:most]}
    return {subject: known for subject, known in facts.items() if subject in kept}


def completed(rule_base: RuleBase, splits: Splits, data: DataConfig, seed: int) -> Splits:
    """A sampled negative is a guess: a predicate that the rules leave open is taken to be false."""
    has_subjects = len(rule_base.propositions) < len(rule_base.predicates)
    if not (data.negatives and has_subjects) and not data.implied_test_facts:
        return splits
    theory = ground(rule_base, ANY_SUBJECT).theory

    def with_negatives(subject: str, own: Mapping[str, bool]) -> Mapping[str, bool]:
        # A subject's facts in another split are neither guessed at nor contradicted.
        known: dict[str, bool] = {}
        for facts in splits:
            known |= {**facts.get(EVERY_SUBJECT, {}), **facts.get(subject, {})}
        forced = theory.forced(known) | known
        candidates = [name for name, each in rule_base.predicates.items() if name not in forced and each.has_subject]
        random.Random(f"{seed} {subject}").shuffle(candidates)
        wanted, negatives = round(data.negatives * sum(forced.values())), dict[str, bool]()
        for name in candidates:
            if len(negatives) < wanted and theory.allows(known | negatives | {name: False}):
                negatives[name] = False
        return {**own, **negatives}

    def complete(facts: Facts, implied: bool) -> Facts:
        table = {s: with_negatives(s, own) if s != EVERY_SUBJECT else own for s, own in facts.items()}
        return {subject: theory.forced(own) for subject, own in table.items()} if implied else table

    implied = data.implied_test_facts
    return Splits(complete(splits.train, False), complete(splits.validation, implied), complete(splits.test, implied))
