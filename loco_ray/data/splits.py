"""Divides facts into training, validation and test sets."""

import random
from typing import NamedTuple

from loco_ray.config.data import DataConfig
from loco_ray.errors import InputError, suggest
from loco_ray.records import EVERY_SUBJECT, Facts
from loco_ray.rules.cases import Fact, fact_table
from loco_ray.rules.rulebase import RuleBase


class Splits(NamedTuple):
    train: Facts
    validation: Facts
    test: Facts


def split_facts(
    rule_base: RuleBase, facts: list[Fact], test_facts: list[Fact] | None, data: DataConfig, seed: int
) -> Splits:
    """Three disjoint splits. `test_facts` decides first, then a fact's own `split`, then the choice by subject."""
    rng = random.Random(seed)
    subjects = sorted({fact.subject for fact in facts if fact.split is None} - {EVERY_SUBJECT})
    has_test = test_facts is not None or any(fact.split == "test" for fact in facts)
    held_out = hold_out(subjects, has_test, data, rng)
    parts: dict[str, list[Fact]] = {"train": [], "validation": [], "test": list(test_facts or [])}
    in_test_file = {(fact.subject, fact.predicate) for fact in parts["test"]}
    for fact in facts:
        if (fact.subject, fact.predicate) not in in_test_file:
            parts[fact.split or held_out.get(fact.subject, "train")].append(fact)
    eligible = [f for f in parts["train"] if data.train_on == "all" or f.predicate not in rule_base.t2_predicates]
    chosen = set(rng.sample(eligible, round(data.train_share * len(eligible))))
    # With no subject held out, the test is what training does not see: the paper's T1/T2 split.
    unseen = [fact for fact in parts["train"] if fact not in chosen]
    train = [fact for fact in eligible if fact in chosen]
    validating = set(rng.sample(train, round(data.validation_share * len(train))))
    validation = parts["validation"] + [fact for fact in train if fact in validating]
    train = [fact for fact in train if fact not in validating]
    return Splits(fact_table(train), fact_table(validation), fact_table(parts["test"] or unseen))


def hold_out(subjects: list[str], has_test: bool, data: DataConfig, rng: random.Random) -> dict[str, str]:
    """The split of each subject that is not for training. A test share counts only where the files give no test."""
    pool = [name for name in subjects if not _listed(name, data.validation_subjects)]
    test_choice = [] if has_test and not isinstance(data.test_subjects, list) else data.test_subjects
    held_out = dict.fromkeys(_choose("test", test_choice, pool, len(subjects), rng), "test")
    pool = [name for name in subjects if name not in held_out]
    validation = _choose("validation", data.validation_subjects, pool, len(subjects), rng)
    return held_out | dict.fromkeys(validation, "validation")


def sample_facts(facts: Facts, subjects: int | None, per_subject: int | None, seed: int) -> Facts:
    rng = random.Random(seed)

    def some(names: list[str], count: int | None) -> list[str]:
        kept = set(rng.sample(sorted(names), min(count or len(names), len(names))))
        return [name for name in names if name in kept]

    return {
        subject: {name: facts[subject][name] for name in some(list(facts[subject]), per_subject)}
        for subject in some(list(facts), subjects)
    }


def _listed(name: str, choice: float | list[str]) -> bool:
    return isinstance(choice, list) and name in choice


def _choose(split: str, choice: float | list[str], pool: list[str], total: int, rng: random.Random) -> list[str]:
    if not isinstance(choice, list):
        return rng.sample(pool, min(len(pool), max(1, round(choice * total)))) if choice else []
    for name in choice:
        if name not in pool:
            cause = f"{name!r} is not a subject of the facts, or is in another split already."
            raise InputError(f"data.{split}_subjects: {cause}{suggest(name, pool)}")
    return choice
