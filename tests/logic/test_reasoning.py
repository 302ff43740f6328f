"""Substitution, clauses, SAT and MaxSAT, each against brute force."""

import random
from itertools import combinations

import numpy as np
import pytest

from loco_ray.logic.bitwise import Verdict, verdict
from loco_ray.logic.cnf import Encoder
from loco_ray.logic.deadline import Undecided
from loco_ray.logic.formula import FALSE, TRUE, Op, components, conjoin, substitute, variables
from loco_ray.logic.maxsat import MaxSat
from loco_ray.logic.parser import parse
from loco_ray.logic.propagation import Propagator
from loco_ray.logic.sat import Theory
from loco_ray.records import Limits
from tests.logic.truth_tables import is_true, models, random_tree, text_of, worlds

NAMES = list("abcde")


def formula_of(tree):
    return parse(text_of(tree))


def some_values(rng, share=0.4):
    return {name: rng.random() < 0.5 for name in NAMES if rng.random() < share}


def test_propagation_refutes_only_what_cannot_hold_and_all_of_it_where_it_says_so():
    rng = random.Random(0)
    for _ in range(600):
        trees = [random_tree(rng, NAMES, depth=rng.randint(1, 2)) for _ in range(rng.randint(1, 4))]
        propagator, known = Propagator(list(map(formula_of, trees))), some_values(rng)
        is_refuted = bool(propagator.refuted({name: Verdict(int(v), int(not v)) for name, v in known.items()}, 1))
        if is_refuted or propagator.is_horn or (propagator.is_binary and models(trees, NAMES)):
            assert is_refuted == (not models(trees, NAMES, known)), (trees, known)


def test_substituting_in_two_steps_gives_the_truth_table():
    rng = random.Random(0)
    for _ in range(200):
        tree, known = random_tree(rng, NAMES), some_values(rng)
        rest = substitute(formula_of(tree), known)
        assert known.keys().isdisjoint(variables(rest))
        for world in models([], NAMES, known):
            assert substitute(rest, world) == (TRUE if is_true(tree, world) else FALSE)


def test_bitwise_verdicts_are_exact_in_whole_worlds_and_sound_in_partial_ones():
    rng = random.Random(1)
    for _ in range(100):
        tree, cases = random_tree(rng, NAMES), worlds(NAMES) + [some_values(rng, 0.7) for _ in range(8)]
        columns = {
            name: Verdict(
                *(sum((case.get(name) is side) << i for i, case in enumerate(cases)) for side in (True, False))
            )
            for name in NAMES
        }
        result = verdict(formula_of(tree), columns)
        for index, case in enumerate(cases):
            decided = {side for side, mask in ((True, result.true), (False, result.false)) if mask >> index & 1}
            if decided or len(case) == len(NAMES):
                assert decided == {is_true(tree, world) for world in models([], NAMES, case)}


def test_clauses_have_the_formulas_models_one_to_one():
    rng, tried = random.Random(2), 0
    while tried < 80:
        tree, encoder = random_tree(rng, NAMES[:3], 2), Encoder()
        clauses = encoder.clauses(formula_of(tree)) + encoder.definitions
        if encoder.count <= 9:
            tried += 1
            found = [
                [world[number] for number in encoder.ids.values()]
                for world in worlds(range(1, encoder.count + 1))
                if all(any(world[abs(number)] == (number > 0) for number in clause) for clause in clauses)
            ]
            assert sorted(found) == [list(world.values()) for world in models([tree], list(encoder.ids))]


def test_forced_values_and_minimal_conflicts():
    rng, conflicts = random.Random(3), 0
    for _ in range(120):
        trees = [random_tree(rng, NAMES, 2) for _ in range(rng.randint(0, 4))]
        theory = Theory([formula_of(tree) for tree in trees])
        for known in (some_values(rng), {}, some_values(rng)):
            allowed, clash = models(trees, NAMES, known), theory.conflict(known)
            assert theory.allows(known) == bool(allowed) == (clash is None)
            if allowed:
                agreed = {name: allowed[0][name] for name in NAMES if len({world[name] for world in allowed}) == 1}
                assert theory.forced(known) == agreed
                continue
            conflicts += 1
            parts = [trees[i] for i in clash.formulas] + [n if known[n] else ("~", n) for n in clash.variables]
            assert not models(parts, NAMES)
            assert all(models(parts[:index] + parts[index + 1 :], NAMES) for index in range(len(parts)))
    assert conflicts > 50


def test_forced_values_come_after_the_known_ones_in_order_of_first_appearance():
    theory = Theory([parse(text) for text in ("d -> c", "at_most_one(e, c, a)", "c -> b")])
    assert list(theory.forced({"z": False, "d": True})) == ["z", "d", "c", "e", "a", "b"]


def test_forced_values_under_groups_that_overlap_and_repeat_members():
    rng = random.Random(5)
    names = list("abcdefg")
    for _ in range(300):
        operators = rng.choices(["at_most_one", "exactly_one", "->", "<->"], k=rng.randint(2, 5))
        trees = [random_tree(rng, names, rng.choice([1, 1, 2]), operator) for operator in operators]
        theory = Theory([formula_of(tree) for tree in trees])
        for known in ({}, some_values(rng, 0.2)):
            if allowed := models(trees, names, known):
                agreed = {name: allowed[0][name] for name in names if len({world[name] for world in allowed}) == 1}
                assert theory.forced(known) == agreed


@pytest.mark.parametrize(
    "family", ["at_most_one({children})", "at_most_one({children}) & ({parent} -> at_least_one({children}))"]
)
def test_a_taxonomy_takes_one_solve_and_not_one_for_each_leaf(family, monkeypatch):
    rules = [f"c{child} -> c{(child - 1) // 4}" for child in range(1, 341)]
    for parent in range(85):
        children = ", ".join(f"c{4 * parent + place}" for place in range(1, 5))
        rules.append(family.format(parent=f"c{parent}", children=children))
    theory = Theory([parse(rule) for rule in rules])
    solves = []
    solve = Theory._solve
    monkeypatch.setattr(Theory, "_solve", lambda *args: solves.append(args) or solve(*args))
    assert theory.forced({}) == {}
    forced = theory.forced({"c5": True})
    assert [name for name, value in forced.items() if value] == ["c5", "c1", "c0"]
    assert len(forced) == 341 - 4 - 16
    assert len(solves) == 2


def test_a_clash_is_a_minimal_part_of_what_is_assumed():
    rng = random.Random(6)
    clashes = 0
    for _ in range(300):
        trees = [random_tree(rng, NAMES, 2) for _ in range(rng.randint(1, 3))]
        known = some_values(rng, 0.2)
        mentioned = variables(parse(" & ".join(map(text_of, trees))))
        assumed = {name: value for name, value in some_values(rng, 0.8).items() if name in mentioned}

        def can_hold(names, trees=trees, known=known, assumed=assumed):
            return bool(models(trees + [name if assumed[name] else ("~", name) for name in names], NAMES, known))

        clash = Theory([formula_of(tree) for tree in trees]).clash(known, assumed)
        assert (clash is None) == can_hold(assumed)
        if clash is not None:
            clashes += len(clash) > 1
            assert not can_hold(clash)
            assert all(can_hold(set(clash) - {name}) for name in clash)
    assert clashes > 20


def test_an_easy_question_is_answered_under_any_limit():
    assert Theory([parse("a -> b")], Limits(seconds=1e-9)).forced({"a": True}) == {"a": True, "b": True}


def test_a_question_that_is_too_hard_ends_at_the_limit():
    pigeons = range(16)
    holes = range(15)
    rules = [" | ".join(f"p{pigeon}_{hole}" for hole in holes) for pigeon in pigeons]
    rules += [f"~p{one}_{hole} | ~p{other}_{hole}" for hole in holes for one, other in combinations(pigeons, 2)]
    with pytest.raises(Undecided, match=r"within 0\.2 s .* raise compiler\.seconds"):
        Theory([parse(rule) for rule in rules], Limits(seconds=0.2)).allows({})


def test_maxsat_finds_the_optimum():
    rng = random.Random(4)
    for _ in range(300):
        hard = [random_tree(rng, NAMES, 2) for _ in range(rng.randint(0, 2))]
        soft = [
            (random_tree(rng, NAMES, 2), rng.choice([0, 1, 1, rng.uniform(0, 9)])) for _ in range(rng.randint(0, 5))
        ]
        log_odds = {name: rng.choice([0, 1, -1, rng.gauss(0, 3)]) for name in NAMES}
        indicators = [Op("<->", (number, formula_of(tree))) for number, (tree, _) in enumerate(soft)]
        solver = MaxSat(conjoin([*map(formula_of, hard), *indicators]), [*NAMES, *range(len(soft))], Limits())
        gains = np.array([*log_odds.values(), *(weight for _, weight in soft)])

        def worth(world, log_odds=log_odds, soft=soft):
            return sum(log_odds[n] for n in NAMES if world[n]) + sum(w for tree, w in soft if is_true(tree, world))

        if allowed := models(hard, NAMES):
            values, is_optimal = solver.best(np.arange(len(gains)), gains)
            best = dict(zip(NAMES, values.tolist(), strict=False))
            assert is_optimal
            assert best in allowed
            assert worth(best) == pytest.approx(max(map(worth, allowed)), abs=1e-5)
        else:
            with pytest.raises(ValueError, match="cannot all hold"):
                solver.best(np.arange(len(gains)), gains)


def test_components_join_through_shared_variables():
    formulas = [parse(text) for text in ("a -> b", "c -> d", "e", "f | g", "b ^ d")]
    assert components(formulas) == [[0, 1, 4], [2], [3]]
