"""Rules that are broken through statements with no answer, in a group of any size."""

import random
from itertools import pairwise

import numpy as np
import pytest

import loco_ray
from loco_ray import InputError
from loco_ray.rules import absent_pairs
from tests.correction.test_exact import NAMES, BruteForce
from tests.logic.truth_tables import models
from tests.relations.brute_force import RULE_BASES, random_group, row, worlds, written
from tests.rules.rule_bases import rule_base_of

BETTER = {"better": "{x} beats {y}."}
ORDER = {
    "predicates": BETTER,
    "rules": [{"name": "one winner", "rule": "better(x, y) ^ better(y, x)"}, "transitive(better)"],
}
WITH_TIES = {
    "predicates": BETTER | {"level": "{x} is level with {y}."},
    "rules": [
        "exactly_one(better(x, y), better(y, x), level(x, y))",
        *("symmetric(level)", "transitive(better)", "transitive(level)"),
        "level(x, y) & better(y, z) -> better(x, z)",
    ],
}


def ring(size):
    names = [f"n{number}" for number in range(size)]
    return list(pairwise([*names, names[0]]))


@pytest.mark.parametrize("size", [4, 9, 60])
def test_a_cycle_of_any_length_lowers_a_score(size):
    verdicts = [{"subject": a, "object": b, "better": 0.9} for a, b in ring(size)]
    assert loco_ray.metrics(verdicts, ORDER).subjects_consistent == 0
    assert loco_ray.metrics(verdicts[1:], ORDER).subjects_consistent == 1


@pytest.mark.parametrize("size", [4, 20, 21, 400])
def test_a_cycle_of_wins_and_ties_is_found_and_mended(size):
    kinds = [("better", "level")[number % 2] for number in range(size)]
    rows = [{"subject": a, "object": b, "predicate": kind} for (a, b), kind in zip(ring(size), kinds, strict=True)]
    (conflict,) = loco_ray.check(WITH_TIES, [each | {"value": True} for each in rows]).conflicts
    assert len(conflict.facts) == size
    beliefs = [each | {"p": 0.6 if number == 1 else 0.9} for number, each in enumerate(rows)]
    assert loco_ray.metrics(beliefs, WITH_TIES).subjects_consistent == 0
    assert [belief.answer for belief in loco_ray.correct(beliefs, WITH_TIES)] == [number != 1 for number in range(size)]


def test_a_soft_cycle_in_a_large_group_is_mended():
    rules = ORDER | {"rules": [ORDER["rules"][0], {"rule": "transitive(better)", "weight": 5}]}
    pairs = ring(4) + [(f"n{number}", f"n{number + 1}") for number in range(3, 30)]
    beliefs = [{"subject": a, "object": b, "better": 0.55 if b == "n2" else 0.95} for a, b in pairs]
    assert [belief.object for belief in loco_ray.correct(beliefs, rules) if not belief.answer] == ["n2"]


@pytest.mark.parametrize("name", ["total order", "partial order", "inverse", "equivalence", "mixed and soft"])
def test_the_pairs_of_a_large_group_are_enough_for_the_hard_rules(name, monkeypatch):
    monkeypatch.setattr(absent_pairs, "MOST_WITH_ALL_PAIRS", 0)
    laws = RULE_BASES[name]
    for seed in range(25):
        names, p = random_group(laws, seed, size=4)
        rng = random.Random(seed)
        left_out = [set(rng.sample(names, 2)) for _ in range(2)]
        facts = {atom: each > 0.5 for atom, each in p.items() if set(atom[1:]) not in left_out and rng.random() < 0.5}
        columns, _ = worlds(laws, names)
        can_hold = np.all([columns[atom] == value for atom, value in facts.items()], axis=0).any()
        assert can_hold == (
            not loco_ray.check(written(laws), [row(atom, value=v) for atom, v in facts.items()]).conflicts
        )


def test_rules_that_cannot_be_made_sure_of_are_refused():
    rules = {
        "predicates": {"r": "{x} knows {y}."},
        "rules": ["symmetric(r)", "~(r(x, y) <-> r(y, z)) | ~(r(x, y) <-> r(x, z))"],
    }
    with pytest.raises(InputError, match="cannot be made sure of among 500 entities"):
        loco_ray.correct([{"subject": a, "object": b, "r": 0.9} for a, b in ring(500)], rules)


def test_a_turned_pair_names_the_rule_that_turned_it():
    for size in (4, 7):
        there = [{"subject": a, "object": b, "better": 0.8 if b == "n0" else 0.9} for a, b in ring(size)]
        back = [{"subject": each["object"], "object": each["subject"], "better": 1 - each["better"]} for each in there]
        reasons = [belief.reason for belief in loco_ray.correct(there + back, ORDER) if belief.reason]
        assert len(reasons) == 2 and all("transitive(better)" in reason for reason in reasons)


def test_a_subject_is_consistent_just_where_some_world_has_its_answers():
    rng = random.Random(0)
    for _ in range(60):
        case = BruteForce(rng)
        allowed = models(case.hard, NAMES)
        answers = [{name: rng.random() < 0.5 for name in rng.sample(NAMES, 3)} for _ in range(20)]
        beliefs = [
            {"subject": n, "predicate": name, "p": p} for n, own in enumerate(answers) for name, p in own.items()
        ]
        broken = sum(not any(own.items() <= world.items() for world in allowed) for own in answers)
        assert loco_ray.metrics(beliefs, rule_base_of(NAMES, case.rules))["subjects_consistent"]["violated"] == broken
